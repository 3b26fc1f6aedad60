"""Cases in ONNX's test-data layout, checked against their stored results and timed."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.part import Job, Part
from benchmarks.report.results import Json
from tests.support.command import first_input_options

RUNS = 200


@dataclass
class ThirdPartyPart(Part):
    cases: list[Path]

    def check(self, case: Path) -> str:
        self.reprise("check", case)
        return "passed"

    def checks(self) -> list[Job]:
        attempt = self.results.attempt
        return [partial(attempt, f"third_party/{case.name}/check", self.check, case) for case in self.cases]

    def time_ours(self, case: Path) -> Json:
        report = self.bench(case / "model.onnx", self.runs or RUNS, *first_input_options(case))
        return {"kernels": report["kernels"], **report["replay"]}

    def measure(self) -> None:
        for case in self.cases:
            self.results.attempt(f"third_party/{case.name}/reprise", self.time_ours, case)
