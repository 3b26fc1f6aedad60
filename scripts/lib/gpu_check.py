"""The steps of scripts/gpu-check, which describes the options. Needs only Python's standard library."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gpu_report import Report
from third_party import MODELS

LIB = Path(__file__).resolve().parent
ROOT = LIB.parents[1]
BUILD = Path(os.environ["REPRISE_BUILD_DIR"])
REPRISE = BUILD / "bin" / "reprise"
# These run on the device that REPRISE_DEVICE names.
DEVICE_SUITES = ["driver", "device", "module", "graph", "replay_cost", "runtime"]
TORCH_PROBE = "import onnx, onnxscript, torch, transformers; assert torch.cuda.is_available()"


def third_party_cases() -> dict[str, Path]:
    data = os.environ.get("REPRISE_TEST_DATA")
    return {name: Path(data, "models", name) for name in MODELS} if data else {}


def check_case(report: Report, name: str, case: Path) -> None:
    report.run(f"check {name}", [REPRISE, "check", case], must_print="1 passed, 0 failed, 0 skipped")


def run_program(report: Report, name: str, *arguments: str, must_print: str | None = None) -> None:
    program = BUILD / "bin" / name
    if program.exists():
        report.run(name, [program, *arguments], must_print)
    else:
        report.leave_out(name, "it is not in the build folder")


def run_tests(report: Report, _: argparse.Namespace) -> None:
    for suite in DEVICE_SUITES:
        run_program(report, f"{suite}_tests", "--gtest_brief=1", must_print=r"\[  PASSED  \] [1-9].*")


def run_repros(report: Report, options: argparse.Namespace) -> None:
    run_program(report, "reprise-repros", "--device", options.device)


def time_replays(report: Report, _: argparse.Namespace) -> None:
    run_program(report, "reprise-replay-bench", must_print="Ratios on .*")


def check_models(report: Report, _: argparse.Namespace) -> None:
    cases = third_party_cases()
    if not cases:
        report.leave_out("third-party models", "REPRISE_TEST_DATA is not set")
    for name, case in cases.items():
        check_case(report, name, case)


def check_minilm(report: Report, options: argparse.Namespace) -> None:
    if not options.minilm and not options.no_build:
        options.minilm = BUILD / "minilm"
        report.run("fetch MiniLM", [options.python, LIB / "minilm_cases.py", options.minilm])
    for kind in ("fp32", "fp16"):
        if not (options.minilm and (case := options.minilm / kind).is_dir()):
            report.leave_out(f"MiniLM {kind}", "its case is not here; see --minilm")
            continue
        check_case(report, f"MiniLM {kind}", case)
        if kind == "fp16":
            command = [options.python, LIB / "minilm_check.py", case, "--device", options.device]
            report.run("MiniLM fp16 kernels and cosine", command)


def run_benchmarks(report: Report, options: argparse.Namespace) -> None:
    report.run("bench digits", [REPRISE, "bench", ROOT / "samples/digits/digits.onnx"])
    for name, case in third_party_cases().items():
        report.run(f"bench {name}", [REPRISE, "bench", case / "model.onnx"])
    if options.minilm and (model := options.minilm / "fp16/model.onnx").exists():
        report.run("bench MiniLM fp16, 128 tokens", [REPRISE, "bench", model, "--shape", "input_ids=1x128"])


def compare_with_torch(report: Report, options: argparse.Namespace) -> None:
    probe = subprocess.run([sys.executable, "-c", TORCH_PROBE], check=False, capture_output=True, text=True)
    if probe.returncode != 0:
        cause = probe.stderr.strip().rpartition("\n")[2]
        report.leave_out("minilm against PyTorch", f"python3 lacks a package, or PyTorch sees no GPU ({cause})")
        return
    command: list[str | Path] = [sys.executable, ROOT / "benchmarks/compare.py", "minilm", "--device", options.device]
    report.run("minilm against PyTorch", command)


STEPS: dict[str, Callable[[Report, argparse.Namespace], None]] = {
    "tests": run_tests,
    "repros": run_repros,
    "replay": time_replays,
    "models": check_models,
    "minilm": check_minilm,
    "bench": run_benchmarks,
    "torch": compare_with_torch,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", usage="see %(prog)s --help", allow_abbrev=False)
    parser.add_argument("--device", default=os.environ.get("REPRISE_DEVICE"))
    parser.add_argument("--steps", type=lambda text: re.split(r"[,\s]+", text.strip(", ")), default=list(STEPS))
    parser.add_argument("--report", type=Path, default=BUILD / "gpu-check.md")
    parser.add_argument("--minilm", type=Path)
    parser.add_argument("--timeout", type=float, default=1200)
    parser.add_argument("--no-build", action="store_true")
    parser.add_argument("--python", default=sys.executable, help="has the packages of scripts/requirements.txt")
    parser.add_argument("--dry-run", action="store_true", help="stop after checking the options and the device")
    options = parser.parse_args()
    if unknown := [step for step in options.steps if step not in STEPS]:
        parser.error(f"there is no step '{unknown[0]}'; the steps are {', '.join(STEPS)}")
    if options.minilm and not any((options.minilm / kind).is_dir() for kind in ("fp32", "fp16")):
        parser.error(f"'{options.minilm}' holds neither fp32/ nor fp16/")
    if not REPRISE.exists():
        parser.error(f"'{REPRISE}' does not exist; drop --no-build, or set REPRISE_BUILD_DIR")
    return options


def choose_device(report: Report, wanted: str | None) -> str | None:
    """The cpu provider is taken only by name, so that a report never passes for a GPU's by accident."""
    command: list[str | Path] = [REPRISE, "devices", "--json", *(["--device", wanted] if wanted else [])]
    survey = subprocess.run(command, check=False, capture_output=True, text=True)
    devices = json.loads(survey.stdout)["devices"] if survey.returncode == 0 else []
    if not devices or (devices[0]["provider"] == "cpu" and not wanted):
        report.fail("find a GPU", survey.stderr.strip() or "none was found; the list of devices says why")
        return None
    report.facts["Device"] = "{spec}, {name}, {architecture}, driver {driver_version}".format(**devices[0])
    return str(devices[0]["spec"])


def main() -> int:
    options = parse_options()
    report = Report(options.report, options.timeout)
    report.facts["Commit"] = os.environ.get("REPRISE_COMMIT") or "unknown"
    report.facts["System"] = f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.platform()}"
    report.facts["Steps"] = ", ".join(options.steps)
    options.device = choose_device(report, options.device)
    if options.device and options.dry_run:
        return 0
    report.run("devices", [REPRISE, "devices"])
    if options.device:
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(REPRISE_DEVICE=options.device, REPRISE_CACHE_DIR=cache)
            for name, step in STEPS.items():
                if name in options.steps:
                    step(report, options)
        if all(entry.outcome == "left out" for entry in report.entries[1:]):
            report.fail("run a check", "everything was left out")
    return report.finish()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"scripts/gpu-check: error: {error}")
