"""reprise-repros as a driver engineer calls it. tests/repros shows that each repro finds its fault."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.paths import BUILD, ROOT

PROGRAM = BUILD / "bin/reprise-repros"
# On HIP 5.2.3, one of these repros passes, one fails, one is risky and one does not apply.
MIXED = ["B01a", "B01b", "B05", "B09"]

needs_headers = pytest.mark.skipif(
    not Path("/usr/include/hip/hip_runtime_api.h").exists(), reason="AMD's headers (libamdhip64-dev) are not installed"
)


def repros(*arguments, status=0, env=None):
    command = [PROGRAM, *arguments]
    run = subprocess.run(command, check=False, capture_output=True, text=True, env=os.environ | (env or {}))
    assert run.returncode == status, run.stdout + run.stderr
    return run


def names():
    return [line.split()[0] for line in repros("--list").stdout.splitlines()]


def test_the_list_has_a_line_and_a_link_for_each_file_and_needs_no_device():
    lines = repros("--list", env={"REPRISE_DEVICE": "none"}).stdout.splitlines()
    assert len(lines) == len(list((ROOT / "samples/repros/faults").iterdir()))
    manual = (ROOT / "docs/repros.md").read_text()
    for line in lines:
        name, *_, link = line.split()
        assert link.startswith("https://github.com/")
        assert f"[{name}]({link})" in manual


def test_on_cpu_all_pass_that_apply():
    report = json.loads(repros("--risky", "--format", "json", "--timeout", "600").stdout)
    assert (report["version"], report["device"]) == (1, "cpu")
    assert [result["name"] for result in report["results"]] == names()
    others = {result["name"]: result["status"] for result in report["results"] if result["status"] != "pass"}
    assert others == {"B07": "not-applicable", "B22": "not-applicable"}


def test_the_table_gives_the_driver_the_link_and_the_reason(emulate):
    table = emulate("gfx90a-5.2.3", PROGRAM, *MIXED, status=1).stdout
    assert "Driver: HIP 5.2.21153" in table
    assert "https://github.com/ROCm/hip/issues/2450" in table
    assert "hipGraphAddKernelNode gave hipErrorInvalidValue" in table
    assert table.endswith("1 pass, 1 fail, 1 not-applicable, 1 skipped\n")


def test_junit_counts_no_pass_for_what_did_not_run(emulate):
    emulate("gfx90a-5.2.3", PROGRAM, *MIXED, "--format", "junit", "--output", "my résults.xml", status=1)
    suite = ElementTree.parse("my résults.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "2"]
    assert suite.find("properties/property[@name='driver']").get("value") == "HIP 5.2.21153"
    cases = {case.get("name"): case for case in suite.iter("testcase")}
    assert cases["B01b"].find("failure") is not None
    assert cases["B01b"].find("properties/property[@name='link']").get("value").endswith("/2450")
    assert cases["B05"].find("skipped").get("message") == "skipped: needs --risky"
    assert cases["B09"].find("skipped").get("message").startswith("not-applicable: ")


def test_a_name_is_read_in_any_case_and_stands_for_its_parts():
    listed = repros("--list", "b01", "SMALL-COPY").stdout.splitlines()
    assert [line.split()[0] for line in listed] == ["B01a", "B01b", "B01c", "B01d", "small-copy"]


def test_the_time_limit_ends_a_repro():
    assert "no result after 0.001 s" in repros("B17", "--risky", "--timeout", "0.001", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["B99"], "there is no repro 'B99'"),
        (["--export", ""], "there is no repro ''"),
        (["--export", "B01"], "name one of B01a to B01d"),
        (["--device", "hip:7"], "no device 'hip:7'"),
        (["--timeout", "nan"], "--timeout"),
        (["--format", "yaml"], "--format"),
        (["--list", "--output", "/dev/full"], "cannot write /dev/full"),
        (["--output", "absent/results"], "cannot write absent/results"),
        (["B05"], "nothing was checked"),
    ],
)
def test_mistakes_are_refused(arguments, words):
    assert words in repros(*arguments, status=2).stderr


def test_an_export_does_not_replace_an_edited_file():
    repros("--export", "b04")
    repros("--export", "b04")
    Path("B04.hip").write_text("mine")
    assert "B04.hip exists" in repros("--export", "B04", status=2).stderr
    assert Path("B04.hip").read_text() == "mine"


def build_export(name, *flags):
    repros("--export", name)
    assert Path(f"{name}.hip").read_text().count("\nREPRO(") == 1
    command = ["c++", "-std=c++17", "-Wall", "-Werror", "-D__HIP_PLATFORM_AMD__", "-x", "c++", f"{name}.hip", *flags]
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@needs_headers
def test_every_export_compiles_against_amds_headers():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: build_export(name, "-fsyntax-only"), names()))


@needs_headers
def test_an_export_links_to_amds_library_alone():
    build_export("B09", "-lamdhip64", "-o", "B09")
    hidden = os.environ | {"HIP_VISIBLE_DEVICES": "-1"}
    run = subprocess.run(["./B09"], check=False, capture_output=True, text=True, env=hidden)
    assert run.returncode == 2, run.stdout + run.stderr
