"""A run of reprise-growth-bench, which compiles at once and then waits for its turn to time."""

import json
import select
import subprocess
from pathlib import Path

from benchmarks.report.results import Json
from tests.support.paths import BUILD


class GrowthBench:
    def __init__(self, arguments: list[str], device: str, runs: int | None, stem: Path, timeout: float) -> None:
        self.figures, self.log, self.timeout = stem.with_suffix(".json"), stem.with_suffix(".log"), timeout
        command = [str(BUILD / "bin/reprise-growth-bench"), *arguments, f"--json={self.figures}", "--wait"]
        command += [f"--device={device}", *([f"--runs={runs}"] if runs else [])]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def failure(self) -> RuntimeError:
        self.process.kill()
        self.process.communicate()
        return RuntimeError(f"reprise-growth-bench ended with status {self.process.returncode}: {self.log.read_text()}")

    def wait_until_ready(self) -> None:
        assert self.process.stdout is not None
        if not select.select([self.process.stdout], [], [], self.timeout)[0] or not self.process.stdout.readline():
            raise self.failure()

    def time(self) -> Json:
        try:
            self.process.communicate(b"\n", self.timeout)
        finally:
            self.process.kill()
        if self.process.wait() != 0:
            raise RuntimeError(self.log.read_text() or f"reprise-growth-bench ended with {self.process.returncode}")
        return dict(json.loads(self.figures.read_bytes()))
