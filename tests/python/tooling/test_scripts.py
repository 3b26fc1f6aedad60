import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.lib.gpu_check import comparison_files
from scripts.lib.gpu_report import Report
from scripts.lib.includes import files_read_by
from scripts.lib.tidy import compile_commands, covering_sources, stamp_name
from tests.support.cases.third_party import CASES
from tests.support.command import reprise_json
from tests.support.interpreter import module_command
from tests.support.models.small import NEGATE, UNKNOWN_OPERATOR, X, parse, save
from tests.support.onnx_cases import DataSet, write_case
from tests.support.paths import BUILD, PROGRAM, ROOT


def script(*command, **environment):
    return subprocess.run(command, check=False, capture_output=True, text=True, env=os.environ | environment)


def gpu_check(*arguments, build=BUILD, data=""):
    command = [ROOT / "scripts/gpu-check", "--no-build", "--report", "the report.md", *arguments]
    return script(*command, REPRISE_BUILD_DIR=str(build), REPRISE_TEST_DATA=data)


def totals(cases, steps):
    Path("suite.xml").write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    Path("steps.txt").write_text(steps)
    run = script(*module_command("scripts.lib.totals", Path.cwd()))
    return run.returncode, run.stdout.splitlines()


@pytest.mark.parametrize(
    ("arguments", "first_line"),
    [
        ([], "probabilities: float32 [1, 10]"),
        (["--device", "cpu:gfx942", "-o", "out"], "probabilities: float32 [1, 10]"),
        (["my model.onnx", "--shape", "x=2x3"], "y: float32 [2, 3]"),
        (["--seed=1", "--shape", "x=2x3", "my model.onnx"], "y: float32 [2, 3]"),
    ],
)
def test_run_takes_the_bundled_model_or_the_users(arguments, first_line):
    save(NEGATE, "my model.onnx")
    # Other tests are using the build, so it must not be configured again.
    Path("cmake").symlink_to(shutil.which("true"))
    path = f"{Path.cwd()}:{os.environ['PATH']}"
    run = script(ROOT / "scripts/run", *arguments, PATH=path, REPRISE_BUILD_DIR=str(BUILD))
    assert (run.returncode, run.stdout.partition("\n")[0]) == (0, first_line), run.stderr


def test_totals():
    good = '<testcase classname="A" name="good"/>'
    bad = '<testcase classname="A" name="bad"><failure/><failure/></testcase>'
    skip = '<testcase classname="A" name="later"><skipped message="no GPU"/></testcase>'
    assert totals(good + skip, "passed tests\n") == (0, ["SKIPPED A: no GPU", "1 passed, 0 failed"])
    assert totals(good + bad, "") == (1, ["FAILED A: bad", "1 passed, 1 failed"])
    assert totals(good, "failed left out: ROCm\n") == (1, ["FAILED left out: ROCm", "1 passed, 1 failed"])
    assert totals("", "passed tests\n") == (1, ["0 passed, 0 failed"])


def test_totals_count_the_cases_of_a_googletest_program_and_its_crash():
    good = "[ RUN      ] A.b\n[       OK ] A.b (1 ms)\n"
    skip = "[ RUN      ] A.c\na.cpp:1: Skipped\nno GPU\n[  SKIPPED ] A.c (0 ms)\n"
    bad = "[ RUN      ] A.d\n[  FAILED  ] A.d (0 ms)\n[  FAILED  ] A.d\n"
    run = '<testcase classname="p" name="p">{}<system-out>{}</system-out></testcase>'.format
    assert totals(run("", good + skip + good), "") == (0, ["SKIPPED p: no GPU", "2 passed, 0 failed"])
    assert totals(run("<failure/>", good + bad), "") == (1, ["FAILED p: A.d", "1 passed, 1 failed"])
    assert totals(run("<failure/>", good), "") == (1, ["FAILED p: p", "1 passed, 1 failed"])


def test_tidy_follows_a_change_through_headers():
    Path("src/core").mkdir(parents=True)
    one, other, outer, inner = (Path("src/core", name) for name in ("one.cpp", "other.cpp", "outer.hpp", "inner.hpp"))
    one.write_text('#include "core/outer.hpp"\n#include <vector>\n')
    outer.write_text('#include "inner.hpp"\n')
    inner.touch()
    other.touch()
    reads = {source: files_read_by(source) for source in (one, other)}
    assert reads == {one: {one, outer, inner}, other: {other}}
    assert covering_sources({inner}, reads) == {one}
    assert covering_sources({other}, reads) == {other}
    stamps = {stamp_name("-O2", reads[one]), stamp_name("-O2", reads[one]), stamp_name("-O0", reads[one])}
    inner.write_text("int x;")
    assert len({*stamps, stamp_name("-O2", reads[one])}) == 3


def test_a_header_named_from_the_top_of_a_sample_is_followed():
    Path("samples/audio/stages").mkdir(parents=True)
    source, header = Path("samples/audio/stages/rig.cpp"), Path("samples/audio/stages/rig.hpp")
    source.write_text('#include "stages/rig.hpp"\n')
    header.touch()
    assert files_read_by(source) == {source, header}


def test_tidy_stamps_do_not_depend_on_the_clone():
    build = Path.cwd() / "build"
    build.mkdir()
    entry = {"file": str(Path.cwd() / "a.cpp"), "command": f"c++ -I{build} {Path.cwd()}/a.cpp"}
    (build / "compile_commands.json").write_text(json.dumps([entry]))
    assert compile_commands(build) == {Path("a.cpp"): "c++ -IBUILD ROOT/a.cpp"}


def test_gpu_check_reports_each_case_and_a_skip_is_no_pass():
    wrong, unsupported = CASES[:2]
    for name in CASES:
        model = parse(UNKNOWN_OPERATOR if name == unsupported else NEGATE)
        write_case(Path("data", name), model, [DataSet({"x": X}, {"y": X if name == wrong else -X})])
    run = gpu_check("--device", "cpu", "--steps", "models,minilm", data="data")
    passed = len(CASES) - 2 + 1  # The list of devices counts as one.
    assert (run.returncode, run.stdout.splitlines()[-1]) == (1, f"{passed} passed, 2 failed, 2 skipped")
    report = Path("the report.md").read_text()
    for name in CASES:
        assert f"| check {Path(name).name} | {'failed' if name in (wrong, unsupported) else 'passed'} |" in report
    assert "| MiniLM fp16 | left out |" in report
    assert "6 of 6 elements differ" in report


def test_gpu_check_fails_on_missing_node_cases(monkeypatch):
    monkeypatch.setenv("REPRISE_TEST_NODE_CASES", str(Path.cwd()))
    assert gpu_check("--device", "cpu", "--steps", "nodes,sanitizer", "--python", sys.executable).returncode == 1
    report = Path("the report.md").read_text()
    assert "| node cases | failed |\n| compute-sanitizer | left out |" in report
    assert "FAIL test_abs: it is not in" in report


def test_gpu_check_compares_the_tests_that_follow_the_device():
    chosen = {str(path.relative_to(ROOT / "tests/python")) for path in comparison_files()}
    assert {"operators/test_operators.py", "numerics/test_rounding.py", "provider/test_provider.py"} <= chosen
    assert chosen.isdisjoint({"cli/test_run.py", "operators/test_node_cases.py", "tooling/test_scripts.py"})


def test_gpu_check_that_runs_nothing_fails():
    Path("bin").mkdir()
    Path("bin/reprise").symlink_to(PROGRAM)
    run = gpu_check("--device", "cpu", "--steps", "tests", build=Path.cwd())
    assert run.returncode == 1
    assert "LEFT OUT graph_tests" in run.stdout


def test_gpu_check_runs_the_samples_on_the_chosen_device():
    Path("bin").mkdir()
    Path("bin/reprise").symlink_to(PROGRAM)
    for name, body in [("repros", 'echo "asked $*"; exit 1'), ("replay-bench", 'echo "Ratios on $REPRISE_DEVICE"')]:
        Path(f"bin/reprise-{name}").write_text(f"#!/bin/sh\n{body}\n")
        Path(f"bin/reprise-{name}").chmod(0o700)
    assert gpu_check("--device", "cpu:gfx942", "--steps", "repros,replay", build=Path.cwd()).returncode == 1
    report = Path("the report.md").read_text()
    assert "| reprise-repros | failed |\n| reprise-replay-bench | passed |" in report
    assert "asked --device cpu:gfx942" in report
    assert "Ratios on cpu:gfx942" in report


def test_gpu_check_does_not_fall_back_to_cpu(monkeypatch):
    monkeypatch.delenv("REPRISE_DEVICE")
    for variable in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.setenv(variable, "-1")
    assert reprise_json("devices")["devices"][0]["provider"] == "cpu"
    assert gpu_check().returncode == 1
    report = Path("the report.md").read_text()
    assert "| find a GPU | failed |" in report
    assert "unavailable" in report


@pytest.mark.parametrize("arguments", [["--steps", "tests,benhc"], ["--minilm", "absent"], ["--fast"], ["--jobs", "0"]])
def test_gpu_check_mistakes(arguments):
    run = gpu_check(*arguments)
    assert run.returncode == 2
    assert arguments[-1].rpartition(",")[2] in run.stderr


def test_report_survives_a_hang_and_a_crash():
    report = Report(Path("report.md"), timeout=2)
    report.run("hang", ["sh", "-c", "echo '# no heading'; sleep 600"])
    report.run("crash", ["sh", "-c", "kill -TERM $$"])
    report.timeout = 600
    report.run("during", ["cp", "report.md", "during.md"])
    assert report.finish() == 1
    text = Path("report.md").read_text()
    assert "\n    # no heading\n    (stopped after 2 s" in text
    assert "| hang | failed |\n| crash | failed |\n| during | passed |" in text
    assert "(it did not end)" in Path("during.md").read_text()
