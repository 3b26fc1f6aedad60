"""Runs `reprise check` on those of ONNX's node cases that tests/node_cases/required.txt names."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.support.case_runner import check_in_parallel
from tests.support.paths import CORES, ROOT

LISTS = ROOT / "tests/node_cases"
# Where the exact result is zero, these cases expect the rounding noise of one particular float32 FFT.
NOISY = ("test_dft", "test_stft")


def excuses() -> dict[str, str]:
    lines = [line for line in (LISTS / "excused.txt").read_text().splitlines() if line and not line.startswith("#")]
    return {name.strip(): reason.strip() for name, _, reason in (line.partition(":") for line in lines)}


def required_cases() -> list[str]:
    excused = excuses()
    return [name for name in (LISTS / "required.txt").read_text().split() if name not in excused]


def check_node_cases(folder: Path, names: Sequence[str], device: str, jobs: int = 1) -> dict[str, str]:
    """Returns the error of each case that does not pass."""
    faults = {name: f"it is not in {folder}" for name in names if not (folder / name).is_dir()}
    for is_noisy, options in ((False, []), (True, ["--atol", "1e-3"])):
        cases = [folder / name for name in names if name not in faults and name.startswith(NOISY) == is_noisy]
        faults |= {case.name: fault for case, fault in check_in_parallel(cases, device, jobs, *options).items()}
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="onnx/backend/test/data/node of ONNX 1.22")
    parser.add_argument("--device", default=os.environ.get("REPRISE_DEVICE") or "cpu")
    parser.add_argument("--jobs", type=int, default=CORES)
    options = parser.parse_args()
    names = required_cases()
    faults = check_node_cases(options.folder, names, options.device, max(options.jobs, 1))
    for name, fault in faults.items():
        print(f"FAIL {name}: {fault}")
    print(f"{len(names) - len(faults)} passed, {len(faults)} failed, {len(excuses())} excused")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
