"""Generated kernels as AMD machine code, against ONNX Runtime's results."""

import sys

import numpy as np
import pytest

from tests.support.cases import template_cases
from tests.support.cases.third_party import CASES, MODELS
from tests.support.models import codes
from tests.support.models.small import DIGITS, save
from tests.support.onnx_graph import Graph
from tests.support.paths import BUILD, PROGRAM, ROOT

CHIPS = ["gfx942", "gfx1151", "gfx1201"]
MMA_BUILTINS = {
    "gfx942": "__builtin_amdgcn_mfma_f32_16x16x16f16",
    "gfx1151": "__builtin_amdgcn_wmma_f32_16x16x16_f16_w32",
    "gfx1201": "__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12",
}


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    template_cases.write_apart(folder := tmp_path_factory.mktemp("templates"), template_cases.CASES)
    return folder


def check(emulate, target, *cases):
    lines = emulate(target, PROGRAM, "check", *cases).stdout.splitlines()
    assert lines[0] == f"device: hip:0 (Emulated {target.partition('-')[0]})"
    assert lines[-1] == f"{len(cases)} passed, 0 failed, 0 skipped"


@pytest.mark.parametrize(
    "target",
    [
        *CHIPS,
        *(
            pytest.param(target, marks=pytest.mark.slow)
            for target in ("gfx90a", "gfx1100", "gfx90a-5.2.3", *(f"{chip}-reversed" for chip in CHIPS))
        ),
    ],
)
def test_a_case_of_each_template(emulate, templates, target):
    check(emulate, target, *templates.iterdir())


@pytest.mark.parametrize("chip", CHIPS)
def test_waves_that_skip_a_step_of_k_run_no_matrix_instruction(emulate, chip, tmp_path):
    """K is 10, 7 and 13 steps, which the waves of a split-K block do not share evenly."""
    g = Graph()
    for depth in (300, 200, 400):
        left, right = (template_cases.noise(*shape, dtype="float16", size=0.3) for shape in [(37, depth), (depth, 45)])
        g.case("MatMul", left, g.constant(right))
    check(emulate, chip, template_cases.write_case(tmp_path / "case", g))


@pytest.mark.parametrize("chip", CHIPS)
def test_a_product_that_is_rounded_to_float16_keeps_its_negative_zero(emulate, chip, tmp_path):
    g = Graph()
    x = np.float16([-0.0, 0, -2, 2])
    cube = g.node("Pow", x, g.constant(3, np.float16))
    g.output(cube, x**3)
    g.output(g.node("Reciprocal", cube), np.float16([-np.inf, np.inf, -0.125, 0.125]))
    check(emulate, chip, g.write(tmp_path / "case"))


@pytest.mark.parametrize("chip", [*CHIPS, pytest.param("gfx90a", marks=pytest.mark.slow)])
def test_int8_matmuls_are_exact(emulate, chip, tmp_path):
    g = Graph()
    codes.integer_matmuls(g)
    codes.residual_block(g, np.uint8)
    check(emulate, chip, g.write(tmp_path / "case", rtol=0, atol=0))


def test_run_ends_cleanly(emulate):
    """HIP 6.3.3 crashes at exit unless the main thread has loaded it."""
    run = emulate("gfx942", PROGRAM, "run", DIGITS, "--input", f"image={DIGITS.with_name('seven.npy')}")
    assert "Emulated gfx942" in run.stdout


@pytest.mark.parametrize("chip", CHIPS)
def test_a_planted_wrong_lane_layout_fails(emulate, templates, chip):
    """Swapping the MMA's operands transposes its result, so that each lane holds other elements than it stores."""
    swap = f"-D{MMA_BUILTINS[chip]}(a,b,...)={MMA_BUILTINS[chip]}(b,a,__VA_ARGS__)"
    run = emulate(chip, PROGRAM, "check", templates / "matmuls_1", status=1, HIPRTC_COMPILE_OPTIONS_APPEND=swap)
    assert "elements differ" in run.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("chip", CHIPS)
def test_third_party_case(emulate, data, chip, name):
    check(emulate, chip, data / name)


@pytest.mark.slow
@pytest.mark.parametrize("device_tensors", [False, True], ids=["host", "device"])
def test_the_plugin(emulate, plugin, models, device_tensors):
    script = f"""
import sys
from pathlib import Path
from tests.support.provider import check_case
for folder in sys.argv[1:]:
    check_case(Path(folder), device="hip", device_tensors={device_tensors})
"""
    emulate("gfx942", sys.executable, "-c", script, *(models / name for name in MODELS), PYTHONPATH=str(ROOT))


def test_a_compiled_range_needs_no_cache(emulate, tmp_path):
    model = save("(float[n, 40] x) => (int64[2, ?] y) { s = Softmax(x) r = Round(s) y = NonZero(r) }")
    np.save("x.npy", np.eye(3, 40, 2, np.float32) * 9)
    options = ["--arch=gfx942", "--shape=x=2..4x40", "--most-data-size=4"]
    emulate("gfx942", PROGRAM, "compile", model, "-o", "compiled", *options)
    cache = f"REPRISE_CACHE_DIR={tmp_path / 'empty'}"
    emulate("gfx942", "env", cache, PROGRAM, "run", "compiled", "--input=x=x.npy", "-o", "results")
    np.testing.assert_array_equal(np.load("results/y.npy"), [[0, 1, 2], [2, 3, 4]])
    assert not list((tmp_path / "empty").rglob("*"))


def test_a_compiled_kernel_file_is_loaded_and_replayed(emulate, tmp_path):
    source, code = ROOT / "samples/hello_module/hello.hip", tmp_path / "hello.co"
    emulate("gfx942", PROGRAM, "compile", source, "--arch", "gfx942", "-o", code)
    assert emulate("gfx942", BUILD / "bin/hello_module", code).stdout == "hello ran 3 times\n"
