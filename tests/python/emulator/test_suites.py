"""The C++ suites and the driver repros, on the real HIP runtime."""

import json
import re
import subprocess

import pytest

from tests.support.paths import BUILD, ROOT


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


CORE = ["emulator", "driver", "device", "module", "graph"]
OTHERS = ["gfx1151", "gfx1201", "gfx90a", "gfx1100", "gfx90a-5.2.3"]
# What HIP 5.2.3 cannot do. docs/emulator.md lists it too.
BEYOND_HIP_5 = [
    # Its captures lose kernels (B01c), so Reprise refuses to capture.
    *("Capture.*", "AnyFault.*", "UnsafeReplays.*", "SpoiltCaptures.*", "TableTest.*Capture*"),
    # Its host nodes are not ordered with other nodes (B12). Reprise uses none on AMD.
    "TableTest.EveryKindOfNode*",
    # Its small uploads wait for the stream.
    "Stream.AnUploadNeitherBlocksNorOvertakes*",
    # Its hipRTC does not name an instance whose arguments are expressions.
    "Source.ATemplateGoesByTheName*",
]

# The repros that find their fault in each release.
REAL_FAULTS = {
    "gfx942": ["B05", "B06", "B07", "B08", "B17", "B18", "B23"],
    "gfx90a-5.2.3": ["B01b", "B01c", "B01d", "B05", "B12", "B17", "B22", "B23"],
}


def run_suite(emulate, target, suite, selection="*"):
    left_out = ":".join(BEYOND_HIP_5) if target.endswith("5.2.3") else ""
    output = emulate(target, BUILD / f"bin/{suite}_tests", f"--gtest_filter={selection}-{left_out}").stdout
    assert re.search(r"\[  PASSED  \] [1-9]", output)


@pytest.mark.parametrize(
    ("target", "suite"),
    [
        *(("gfx942", suite) for suite in CORE),
        *((target, "driver") for target in OTHERS),
        *(slow(target, suite) for target in OTHERS for suite in CORE if suite != "driver"),
    ],
)
def test_suite_passes(emulate, target, suite):
    run_suite(emulate, target, suite)


@pytest.mark.slow
def test_exports_compute_what_their_graphs_do(emulate):
    run_suite(emulate, "gfx942", "export", "Export.*")


def test_threads_may_share_a_kernel_on_hip_5(emulate):
    selection = "--gtest_filter=GraphCache.ServesSeveralThreads"
    emulate("gfx90a-5.2.3", BUILD / "bin/graph_tests", selection, "--gtest_repeat=20")


def test_a_models_loop_is_guarded_by_the_real_compiler(emulate):
    run_suite(emulate, "gfx942", "control", "OnDevice.ALoopWaitsFarLess*")


def test_the_order_of_waves_can_be_reversed(emulate):
    run_suite(emulate, "gfx1201-reversed", "emulator", "Strictness.AMissingBarrier*")


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["gfx942", "gfx1151", "gfx1201"])
def test_every_tiling_that_uses_matrix_instructions(emulate, chip):
    run_suite(emulate, chip, "tilings", "*.Halves*:*32*" if chip == "gfx942" else "*.Halves*")


@pytest.mark.slow
def test_the_audio_sample(emulate):
    run_suite(emulate, "gfx942", "audio", "Kernels.*:Audio.Every*:Audio.AModels*:Audio.AGain*:Swaps.AResponse*")


@pytest.mark.parametrize("target", ["gfx942", slow("gfx90a-5.2.3")])
def test_the_repros_find_the_faults_that_the_manual_lists(emulate, target):
    run = emulate(target, BUILD / "bin/reprise-repros", "--risky", "--format", "json", "--timeout", "600", status=1)
    results = {result["name"]: result["status"] for result in json.loads(run.stdout)["results"]}
    assert set(results.values()) <= {"pass", "fail", "crash", "not-applicable"}
    assert [name for name, status in results.items() if status in ("fail", "crash")] == REAL_FAULTS[target]
    assert f"| {', '.join(REAL_FAULTS[target])} |" in (ROOT / "docs/repros.md").read_text()


def test_each_real_fault_has_a_test_that_reprise_is_right(emulate):
    command = [BUILD / "bin/emulator_tests", "--gtest_list_tests", "--gtest_filter=RealFaults.*"]
    tested = re.findall(r"B\d\d[a-d]?", emulate("gfx942", *command).stdout)
    assert set(tested) == set().union(*REAL_FAULTS.values())


def test_the_script_says_what_is_wrong(emulate, tmp_path):
    emulate("gfx942", "sh", "-c", "exit 3", status=3)
    assert "gfx1201" in emulate("gfx1030", "true", status=2).stderr
    command = [ROOT / "scripts/emulate", "--no-build", "--rocm", tmp_path, "gfx942", "true"]
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    assert run.returncode == 77
    assert "there is no libamdhip64" in run.stderr
