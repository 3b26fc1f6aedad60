"""Runs `reprise check` on many cases."""

import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.paths import PROGRAM


def check_cases(cases: Sequence[Path], device: str, *options: str) -> dict[Path, str]:
    """Returns the error of each case that does not pass. A skip counts as a failure. A crash fails only its case."""
    faults = {}
    while cases:
        command: list[str | Path] = [PROGRAM, "check", "--device", device, *options, "--", *cases]
        run = subprocess.run(command, check=False, capture_output=True, text=True, errors="replace")
        lines = [line for line in run.stdout.splitlines() if line.startswith(("PASS ", "FAIL ", "SKIP "))]
        for case, line in zip(cases, lines, strict=False):
            if not line.startswith("PASS "):
                faults[case] = line.partition(" ")[2].removeprefix(f"{case}: ")
        ending = f"reprise ended with status {run.returncode}: {run.stderr.strip()}"
        if len(lines) < len(cases):
            faults[cases[len(lines)]] = ending
        elif run.returncode not in (0, 1):
            faults.setdefault(cases[-1], ending)
        cases = cases[len(lines) + 1 :]
    return faults


def check_in_parallel(cases: Sequence[Path], device: str, jobs: int, *options: str) -> dict[Path, str]:
    """Like check_cases. Neighbouring cases stay in one process, because they often share kernels."""
    size = max(len(cases) // (4 * jobs), 1)
    parts = [cases[start : start + size] for start in range(0, len(cases), size)]
    with ThreadPoolExecutor(jobs) as pool:
        found = pool.map(lambda part: check_cases(part, device, *options), parts)
        return {case: fault for faults in found for case, fault in faults.items()}
