"""Which of several installed copies of the vendors' libraries is used. Mocks give their place away in an error."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import refusal
from tests.support.models.small import DIGITS
from tests.support.paths import BUILD, PROGRAM

PACKAGES = "venv/lib/python3.12/site-packages"
NVRTC = """
int nvrtcVersion(int* major, int* minor) { *major = MAJOR, *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = 2; return 0; }
int nvrtcGetSupportedArchs(int* numbers) { numbers[0] = 90, numbers[1] = CHIP; return 0; }
int nvrtcCreateProgram() { return 100 * MAJOR + MINOR; }
int nvrtcDestroyProgram() { return 0; }
int nvrtcAddNameExpression, nvrtcCompileProgram, nvrtcGetLoweredName, nvrtcGetProgramLogSize, nvrtcGetProgramLog;
int nvrtcGetCUBINSize, nvrtcGetCUBIN;
"""


@pytest.fixture(autouse=True)
def only_these_installations(monkeypatch, tmp_path):
    for name in ("REPRISE_HIP_PATH", "PYTHONPATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    for name, folder in {"VIRTUAL_ENV": "venv", "ROCM_PATH": "rocm", "CUDA_HOME": "cuda"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "path"), prepend=os.pathsep)


def mock(file, source="int nothing;", **defines):
    path = Path(file).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def chosen_runtime(program=PROGRAM, **variables):
    run = subprocess.run([program, "devices"], env=os.environ | variables, capture_output=True, text=True, check=True)
    return Path(re.search(r"(\S+) lacks hip", run.stdout)[1])


def installed_command():
    """The command as the wheel installs it."""
    folder = Path(PACKAGES, "onnxruntime_ep_reprise").absolute()
    folder.mkdir(parents=True)
    return shutil.copy(PROGRAM, folder)


def test_newest_core_folder():
    _, newest, _ = (mock(f"rocm/core-{version}/lib/libamdhip64.so.7") for version in ("7.9", "10.0", "7.10"))
    assert chosen_runtime() == newest


def test_amds_wheels_in_the_active_environment(monkeypatch):
    wheel = mock(f"{PACKAGES}/_rocm_sdk_core/lib/libamdhip64.so.7")
    assert chosen_runtime() == wheel
    monkeypatch.delenv("VIRTUAL_ENV")
    assert chosen_runtime(PYTHONPATH=str(Path(PACKAGES).absolute())) == wheel


def test_wheels_beside_reprise_come_before_the_systems_rocm(monkeypatch):
    system, bundled = mock("rocm/lib/libamdhip64.so.7"), mock(f"{PACKAGES}/torch/lib/libamdhip64.so")
    assert chosen_runtime() == system
    monkeypatch.delenv("VIRTUAL_ENV")
    command = installed_command()
    assert chosen_runtime(command) == bundled
    assert chosen_runtime(command, REPRISE_HIP_PATH=str(system.parent)) == system


def test_a_loaded_runtime_is_never_joined_by_another():
    loaded, other = mock("elsewhere/libamdhip64.so"), mock("rocm/lib/libamdhip64.so.7")
    assert chosen_runtime(LD_PRELOAD=str(loaded), REPRISE_HIP_PATH=str(other.parent)) == loaded


@pytest.mark.parametrize("name", ["libamdhip64.so", "libamdhip64.so.6"])
def test_nor_by_the_one_that_holds_rocm_5s_compiler(name):
    loaded = mock(f"elsewhere/{name}")
    mock("rocm/lib/libamdhip64.so.5")
    variables = {"LD_PRELOAD": str(loaded), "REPRISE_HIP_PATH": "rocm"}
    assert "cannot load libhiprtc" in refusal("compile", DIGITS, "--arch=gfx90a", "-o", "o", env=os.environ | variables)


def test_pytorchs_bundle_runs_a_model():
    folder = Path(PACKAGES, "torch/lib")
    folder.mkdir(parents=True)
    shutil.copy(BUILD / "lib/stand-in/libamdhip64.so.6", folder / "libamdhip64.so")
    (folder / "libhiprtc.so").symlink_to("libamdhip64.so")
    subprocess.run([installed_command(), "run", DIGITS, "--device", "hip"], check=True)


def nvrtc(folder, major, minor, chip):
    mock(f"{folder}/libnvrtc.so.{major}", NVRTC, MAJOR=major, MINOR=minor, CHIP=chip)


def cuda_driver(version):
    mock("path/libcuda.so.1", "int cuDriverGetVersion(int* v) { *v = VERSION; return 0; }", VERSION=version)


def chosen_nvrtc(architecture):
    message = refusal("compile", DIGITS, "--arch", architecture, "-o", "out")
    return divmod(int(re.search(r"failed with code (\d+)", message)[1]), 100)


def test_newest_nvrtc_that_the_driver_accepts_and_that_knows_the_chip():
    nvrtc("cuda/lib64", 13, 50, chip=120)
    nvrtc(f"{PACKAGES}/nvidia/cu13/lib", 13, 51, chip=120)
    nvrtc(f"{PACKAGES}/nvidia/cuda_nvrtc/lib", 12, 50, chip=70)
    cuda_driver(13_000)
    assert chosen_nvrtc("sm_90") == (13, 51)
    assert chosen_nvrtc("sm_70") == (12, 50)
    cuda_driver(12_040)
    assert chosen_nvrtc("sm_90") == (12, 50)
    assert "does not know 'sm_120'" in refusal("compile", DIGITS, "--arch", "sm_120", "-o", "out")


def test_nvrtc_compiles_for_another_machine_though_this_ones_driver_is_too_old():
    nvrtc("cuda/lib64", 13, 50, chip=120)
    cuda_driver(11_080)
    assert chosen_nvrtc("sm_120") == (13, 50)


@pytest.mark.parametrize(("name", "reason"), [("gfx11-generic", "device library"), ("gfx1250-strict", "does not know")])
def test_new_target_names_reach_hiprtc(rocm, monkeypatch, name, reason):
    """ROCm 6.3.3 can compile for neither, and must say so instead of ending the process."""
    monkeypatch.setenv("REPRISE_HIP_PATH", str(rocm))
    assert reason in refusal("compile", DIGITS, "--arch", name, "-o", "out")
