"""The models' kernels, and each kernel template, through the real hipRTC and NVRTC. Nothing here runs them."""

import ctypes
import json
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.cases import template_cases
from tests.support.cases.third_party import MODELS
from tests.support.command import refusal, reprise, shape_options
from tests.support.comparing import inspect
from tests.support.models.small import DIGITS
from tests.support.onnx_cases import read_data_sets
from tests.support.onnx_graph import Graph
from tests.support.paths import ROOT

EM_CUDA, EM_AMDGPU = 190, 224
# EF_AMDGPU_MACH, the low byte of an ELF header's flags.
AMD_MACHINES = {"gfx90a": 0x3F, "gfx942": 0x4C, "gfx1030": 0x36, "gfx1100": 0x41, "gfx1151": 0x4A, "gfx1201": 0x4E}


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    return template_cases.write_together(tmp_path_factory.mktemp("templates"))


@pytest.fixture(params=[*MODELS, "minilm_fp16", "templates"])
def case(request):
    if request.param == "templates":
        return request.getfixturevalue("templates")
    if request.param == "minilm_fp16":
        return request.getfixturevalue("minilm") / "fp16"
    return request.getfixturevalue("models") / request.param


@pytest.fixture
def hiprtc(rocm, monkeypatch):
    monkeypatch.setenv("REPRISE_HIP_PATH", str(rocm))


def compiled_for(architecture, case, *options):
    """Compiles the case, checks that each code object holds its kernels, and returns their ELF machines and flags."""
    shapes = shape_options(read_data_sets(case)[-1].inputs)
    reprise("compile", case / "model.onnx", "--arch", architecture, "-o", "out", *shapes, *options)
    plan = json.loads(Path("out/plan.json").read_text())
    modules = [Path("out", name).read_bytes() for name in plan["modules"]]
    assert plan["target"] == architecture
    assert plan["launches"]
    for launch in plan["launches"]:
        assert f"{launch['kernel']}\0".encode() in modules[launch["module"]]
    assert all(module.startswith(b"\x7fELF") for module in modules)
    Path("out", plan["constants"]).unlink()  # The file is large, and pytest keeps its folders.
    return [struct.unpack_from("<18xH28xI", module) for module in modules]


@pytest.mark.parametrize("architecture", AMD_MACHINES)
def test_hiprtc_compiles(hiprtc, case, architecture):
    headers = compiled_for(architecture, case)
    assert {(machine, flags & 0xFF) for machine, flags in headers} == {(EM_AMDGPU, AMD_MACHINES[architecture])}


@pytest.mark.parametrize("architecture", AMD_MACHINES)
def test_matmuls_and_rows_need_no_scratch_memory(hiprtc, minilm, architecture, tmp_path):
    g = Graph()
    for case in (template_cases.matmuls, template_cases.large_matmuls, template_cases.chains):
        case(g)
    # Matmuls with a large K and many tiles are the ones that spill registers.
    for channels, side in ((128, 28), (256, 14)):
        weights = g.constant(np.ones((channels, channels, 3, 3), np.float16))
        g.case("Conv", np.zeros((1, channels, side, side), np.float16), weights, pads=[1, 1, 1, 1])
    g.case("MatMul", np.zeros((64, 416), np.float32), g.constant(np.ones((416, 416), np.float32)))
    for case in (minilm / "fp16", g.write(tmp_path / "case")):
        compiled_for(architecture, case)
        code = b"".join(path.read_bytes() for path in Path("out").glob("kernels_*"))
        assert set(re.findall(rb"\.private_segment_fixed_size(.)", code, re.DOTALL)) == {b"\0"}
        shutil.rmtree("out")


@pytest.mark.parametrize("architecture", AMD_MACHINES)
def test_staged_tilings_compile(hiprtc, architecture, tmp_path):
    g = Graph()
    template_cases.large_matmuls(g)
    case = g.write(tmp_path / "case")
    (choice,) = inspect(case, "--arch", architecture)["choices"]
    staged = next(option for option in choice["options"] if option.startswith("staged"))
    forced = ("--choose", f"{choice['subject']}={staged}")
    source = reprise("inspect", case / "model.onnx", "--arch", architecture, "--source", *forced)
    assert "rp::StagedGemm<" in source.partition("__global__")[2]
    headers = compiled_for(architecture, case, *forced)
    assert {(machine, flags & 0xFF) for machine, flags in headers} == {(EM_AMDGPU, AMD_MACHINES[architecture])}


def test_nvrtc_compiles(nvrtc, case):
    assert {machine for machine, _ in compiled_for("sm_90", case)} == {EM_CUDA}


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_75", "sm_86", "sm_89", "sm_120"])
def test_nvrtc_compiles_each_template_for_other_chips(nvrtc, templates, architecture):
    assert {machine for machine, _ in compiled_for(architecture, templates, "--tf32")} == {EM_CUDA}


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "machine"), [("gfx950", 0x4F), ("gfx11-generic", 0x54)])
def test_clang_compiles_each_template_for_newer_targets(rocm, device_libs, templates, architecture, machine):
    """ROCm 6.3.3's hipRTC cannot compile for these, so clang 22 takes its place, with hipRTC's own header."""
    builtins = ctypes.CDLL(str(rocm / "lib/libhiprtc-builtins.so"))
    size = ctypes.c_uint.in_dll(builtins, "__hipRTC_header_size").value
    Path("hiprtc.h").write_bytes((ctypes.c_char * size).in_dll(builtins, "__hipRTC_header").value)
    Path("kernels.hip").write_text(reprise("inspect", templates / "model.onnx", "--arch", architecture, "--source"))
    flags = ["-D__HIPCC_RTC__", "-nogpuinc", "-include", "hiprtc.h", f"--rocm-device-lib-path={device_libs}", "-w"]
    flags += [f"--offload-arch={architecture}", "--cuda-device-only", "--no-gpu-bundle-output", "-ffp-contract=off"]
    flags += [f"-D__AMDGCN_WAVEFRONT_SIZE={64 if architecture == 'gfx950' else 32}"]
    subprocess.run(["clang-22", "-xhip", "-std=c++17", "-O3", *flags, "kernels.hip", "-o", "code"], check=True)
    code = Path("code").read_bytes()
    assert struct.unpack_from("<18xH28xB", code) == (EM_AMDGPU, machine)
    assert set(re.findall(rb"\.private_segment_fixed_size(.)", code, re.DOTALL)) == {b"\0"}


@pytest.mark.slow
def test_the_driver_table_matches_current_hip_headers(hip_headers):
    assert "HIP_VERSION_MAJOR 7" in (hip_headers / "hip/hip_version.h").read_text()
    includes = [f"-I{ROOT}", f"-I{ROOT}/src", f"-I{ROOT}/include", "-isystem", hip_headers]
    source = ROOT / "tests/driver/hip_headers_test.cpp"
    subprocess.run(["c++", "-std=c++20", *includes, source, "-lgtest", "-lgtest_main", "-o", "compare"], check=True)
    assert "OK ] HipHeaders.SignaturesMatch" in subprocess.check_output(["./compare"], text=True)


def test_reductions_that_share_a_launch_fit_in_shared_memory(nvrtc, tmp_path):
    """Each of these 416 reductions takes 128 bytes of shared memory, and a block has 48 KiB."""
    g = Graph()
    for _ in range(104):
        row = g.input(np.zeros((1, 1024), np.int64))
        for _ in range(4):
            row = g.node("Sub", row, g.node("ReduceMax", row))
        g.output(row)
    assert {machine for machine, _ in compiled_for("sm_90", g.write(tmp_path / "case"))} == {EM_CUDA}


def test_integer_extremes_of_constants_compile(nvrtc, tmp_path):
    g = Graph()
    x = g.input(np.zeros((130, 3), np.int32))
    g.case("ArgMax", g.node("Sub", x, x))
    assert {machine for machine, _ in compiled_for("sm_90", g.write(tmp_path / "case"))} == {EM_CUDA}


def test_no_template_lacks_a_case(templates):
    generators = "".join(path.read_text() for path in (ROOT / "src/compiler/codegen").glob("*.cpp"))
    library_ops = set(re.findall(r'\{"(\w+)", generate_', generators))
    methods = set(re.findall(r'"(sort_by_\w+)"', generators))
    assert library_ops
    assert methods
    source = reprise("inspect", templates / "model.onnx", "--arch", "gfx942", "--source")
    kinds = set(re.findall(r"__launch_bounds__\(\d+\) (\w+)_[0-9a-f]{16}\(", source))
    # Non-max suppression always cuts the plan, so `reprise compile` cannot take it. gpu_compilers_tests covers it.
    assert kinds | {"suppress"} >= library_ops | {"map", "row", "contraction", "chain", "attention", "scan"}
    assert set(re.findall(r"rp::(sort_by_\w+)<", source)) == methods


def test_architecture_that_hiprtc_does_not_know(hiprtc):
    assert "gfx950" in refusal("compile", DIGITS, "--arch", "gfx950", "-o", "out")
    assert not Path("out").exists()


def test_architecture_that_nvrtc_does_not_know(nvrtc):
    assert "sm_11" in refusal("compile", DIGITS, "--arch", "sm_11", "-o", "out")
