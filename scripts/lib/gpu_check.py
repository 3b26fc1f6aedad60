"""The steps of scripts/gpu-check, which describes the options. Needs only Python's standard library."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from scripts.lib.gpu_report import Check, Report
from tests.support.cases.third_party import CASES, MODELS
from tests.support.interpreter import module_command
from tests.support.paths import BUILD, CORES, PROGRAM, ROOT

# These run on the device that REPRISE_DEVICE names.
DEVICE_SUITES = [
    "driver",
    "device",
    "module",
    "graph",
    "export",
    "replay_cost",
    "runtime",
    "layouts",
    "tilings",
    "control",
    "ranges",
    "sizes",
    "embedding",
    "ort",
    "audio",
]
TORCH_PROBE = "import onnx, onnxscript, torch, transformers; assert torch.cuda.is_available()"
ONE_PASSED = "1 passed, 0 failed, 0 skipped"
# What compute-sanitizer's tools print when they find nothing.
SANITIZERS = {"memcheck": "ERROR SUMMARY: 0 errors", "racecheck": "RACECHECK SUMMARY: 0 hazards displayed .*"}


def third_party_cases() -> dict[str, Path]:
    data = os.environ.get("REPRISE_TEST_DATA")
    return {name: Path(data, "models", name) for name in MODELS} if data else {}


def case_check(name: str, case: Path) -> Check:
    return Check(f"check {name}", [PROGRAM, "check", case], ONE_PASSED)


def support_program(options: argparse.Namespace, name: str, *arguments: str | Path) -> list[str | Path]:
    """The command for a program of tests/support. Each Path among the arguments is made absolute."""
    words = (each.absolute() if isinstance(each, Path) else each for each in arguments)
    return module_command(f"tests.support.{name}", *words, python=options.python)


def has_packages(report: Report, name: str, python: str, packages: str) -> bool:
    probe = subprocess.run([python, "-c", f"import {packages}"], check=False, capture_output=True, text=True)
    if probe.returncode != 0:
        report.leave_out(name, probe.stderr.strip().rpartition("\n")[2])
    return probe.returncode == 0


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


def check_models(report: Report, options: argparse.Namespace) -> None:
    if data := os.environ.get("REPRISE_TEST_DATA"):
        report.run_together([case_check(Path(case).name, Path(data, case)) for case in CASES], options.jobs)
    else:
        report.leave_out("third-party models", "REPRISE_TEST_DATA is not set")


def check_speech(report: Report, options: argparse.Namespace) -> None:
    if folder := os.environ.get("REPRISE_TEST_SPEECH"):
        checks = [case_check(name, Path(folder, name)) for name in ("piper", "whisper_encoder")]
        report.run_together(checks, options.jobs)
    else:
        report.leave_out("Piper and Whisper", "REPRISE_TEST_SPEECH is not set")


def check_node_cases(report: Report, options: argparse.Namespace) -> None:
    if not (folder := os.environ.get("REPRISE_TEST_NODE_CASES")):
        report.leave_out("node cases", "REPRISE_TEST_NODE_CASES is not set")
    elif has_packages(report, "node cases", options.python, "onnx"):
        report.run("node cases", support_program(options, "cases.node_cases", Path(folder), f"--jobs={options.jobs}"))


def comparison_files() -> list[Path]:
    """The Python tests that run on the device that REPRISE_DEVICE names, except those that are steps of their own."""
    own = {"test_node_cases.py", "test_random_graphs.py", "test_speech.py"}
    files = [path for path in sorted((ROOT / "tests/python").rglob("test_*.py")) if path.name not in own]
    return [path for path in files if "\nfrom tests.support.comparing import" in path.read_text()]


def run_comparisons(report: Report, options: argparse.Namespace) -> None:
    if not has_packages(report, "comparisons", options.python, "onnx, onnxruntime, pytest, xdist"):
        return
    settings = ["--quiet", "--tb=short", f"--numprocesses={options.jobs}", "-m", "" if options.slow else "not slow"]
    report.run("comparisons", [options.python, "-m", "pytest", *settings, *comparison_files()])


def run_fuzzer(report: Report, options: argparse.Namespace) -> None:
    if has_packages(report, "random graphs", options.python, "onnx, onnxruntime"):
        failures = options.report.absolute().parent / "failed-graphs"
        settings = [f"--count={options.graphs}", f"--jobs={options.jobs}", f"--failures={failures}"]
        report.run("random graphs", support_program(options, "fuzzing.fuzz", *settings))
        report.run("graphs of edge cases", support_program(options, "fuzzing.fuzz", "--edges", *settings))
        for name, kind in (("random graphs", []), ("graphs of edge cases", ["--edges"])):
            command = support_program(options, "fuzzing.fuzz", "--open", *kind, *settings)
            report.run(f"{name} with open extents", command)


def run_sanitizers(report: Report, options: argparse.Namespace) -> None:
    sanitizer = shutil.which("compute-sanitizer")
    if not sanitizer or not options.device.startswith("cuda"):
        report.leave_out("compute-sanitizer", "it needs an NVIDIA GPU, and to be on the PATH")
    elif has_packages(report, "compute-sanitizer", options.python, "onnx, onnxruntime"):
        with tempfile.TemporaryDirectory() as folder:
            report.run("write a case of each template", support_program(options, "cases.template_cases", folder))
            checks = [
                Check(
                    f"{tool} {case.name}",
                    [sanitizer, f"--tool={tool}", "--error-exitcode=1", PROGRAM, "check", case],
                    f"{ONE_PASSED}\n=+ {clean}",
                )
                for tool, clean in SANITIZERS.items()
                for case in sorted(Path(folder).iterdir())
            ]
            report.run_together(checks, options.jobs)


def check_minilm(report: Report, options: argparse.Namespace) -> None:
    if not options.minilm and not options.no_build:
        options.minilm = BUILD / "minilm"
        report.run("fetch MiniLM", support_program(options, "cases.minilm_cases", options.minilm))
    for kind in ("fp32", "fp16"):
        if not (options.minilm and (case := options.minilm / kind).is_dir()):
            report.leave_out(f"MiniLM {kind}", "its case is not here; see --minilm")
            continue
        report.run_together([case_check(f"MiniLM {kind}", case)], 1)
        if kind == "fp16":
            command = support_program(options, "cases.minilm_check", case, "--device", options.device)
            report.run("MiniLM fp16 kernels and cosine", command)


def run_benchmarks(report: Report, options: argparse.Namespace) -> None:
    report.run("bench digits", [PROGRAM, "bench", ROOT / "samples/digits/digits.onnx"])
    for name, case in third_party_cases().items():
        report.run(f"bench {name}", [PROGRAM, "bench", case / "model.onnx"])
    if options.minilm and (model := options.minilm / "fp16/model.onnx").exists():
        report.run("bench MiniLM fp16, 128 tokens", [PROGRAM, "bench", model, "--shape", "input_ids=1x128"])


def compare_with_torch(report: Report, options: argparse.Namespace) -> None:
    probe = subprocess.run([sys.executable, "-c", TORCH_PROBE], check=False, capture_output=True, text=True)
    if probe.returncode != 0:
        cause = probe.stderr.strip().rpartition("\n")[2]
        report.leave_out("minilm against PyTorch", f"python3 lacks a package, or PyTorch sees no GPU ({cause})")
        return
    command = module_command("benchmarks.compare", "minilm", "--device", options.device, "--directory", Path.cwd())
    report.run("minilm against PyTorch", command)


STEPS: dict[str, Callable[[Report, argparse.Namespace], None]] = {
    "tests": run_tests,
    "repros": run_repros,
    "replay": time_replays,
    "models": check_models,
    "minilm": check_minilm,
    "speech": check_speech,
    "nodes": check_node_cases,
    "compare": run_comparisons,
    "fuzz": run_fuzzer,
    "sanitizer": run_sanitizers,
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
    parser.add_argument("--jobs", type=int, default=min(CORES, 16))
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--slow", action="store_true")
    parser.add_argument("--no-build", action="store_true")
    parser.add_argument("--python", default=sys.executable, help="has the packages of scripts/requirements.txt")
    parser.add_argument("--dry-run", action="store_true", help="stop after checking the options and the device")
    # The script starts this program in the repository's root. Relative paths are the caller's.
    parser.add_argument("--directory", type=Path, default=Path.cwd(), help="where the script was called")
    options = parser.parse_args()
    os.chdir(options.directory)
    if os.sep in options.python:
        options.python = str(Path(options.python).absolute())
    if unknown := [step for step in options.steps if step not in STEPS]:
        parser.error(f"there is no step '{unknown[0]}'; the steps are {', '.join(STEPS)}")
    if min(options.jobs, options.graphs) < 1:
        parser.error(f"--jobs and --graphs must be 1 or more, but are {options.jobs} and {options.graphs}")
    if options.minilm and not any((options.minilm / kind).is_dir() for kind in ("fp32", "fp16")):
        parser.error(f"'{options.minilm}' holds neither fp32/ nor fp16/")
    if not PROGRAM.exists():
        parser.error(f"'{PROGRAM}' does not exist; drop --no-build, or set REPRISE_BUILD_DIR")
    return options


def choose_device(report: Report, wanted: str | None) -> str | None:
    """The cpu provider is taken only by name, so that a report never passes for a GPU's by accident."""
    command: list[str | Path] = [PROGRAM, "devices", "--json", *(["--device", wanted] if wanted else [])]
    listing = subprocess.run(command, check=False, capture_output=True, text=True)
    devices = json.loads(listing.stdout)["devices"] if listing.returncode == 0 else []
    if not devices or (devices[0]["provider"] == "cpu" and not wanted):
        report.fail("find a GPU", listing.stderr.strip() or "none was found; the list of devices says why")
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
    report.run("devices", [PROGRAM, "devices"])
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
