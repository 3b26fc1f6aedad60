"""Matmuls and convolutions of quantised operands multiply 8-bit codes, exactly, and keep them in 8 bits."""

import numpy as np
import pytest

from tests.support.command import first_input_options, reprise
from tests.support.comparing import DEVICE, check, check_model, inspect, new_folder, random
from tests.support.models.codes import BORDER, CASES, codes, dynamic_layer, quantised, residual_block, restored, weights
from tests.support.onnx_graph import Graph
from tests.support.open_shapes import open_extents

DEVICES = (
    ["cpu", "cpu:sm_90", "cpu:gfx942", "cpu:gfx1030", "cpu:gfx1151", "cpu:gfx1201"] if DEVICE == "cpu" else [DEVICE]
)


def built(build, *arguments):
    build(g := Graph(), *arguments)
    return g


def plan_of(g):
    return inspect(g.write(new_folder()), "--arch", "sm_90")


def matmul_subjects(plan):
    return [choice["subject"] for choice in plan["choices"] if choice["subject"].startswith("contraction")]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", CASES)
def test_results(name, device):
    check(built(CASES[name]), device, rtol=0, atol=0)


@pytest.mark.parametrize("name", [name for name in CASES if name != "others"])
def test_codes_are_multiplied(name):
    subjects = matmul_subjects(plan_of(built(CASES[name])))
    assert subjects
    assert all(subject.startswith("contraction int8 ") for subject in subjects), subjects


@pytest.mark.parametrize("device", DEVICES)
def test_sums_are_exact_beyond_float32(device):
    g = Graph()
    a, b = np.full((17, 4099), 255, np.uint8), np.full((4099, 5), -127, np.int8)
    g.case("MatMulInteger", a, g.constant(b), expected=np.full((17, 5), -255 * 127 * 4099, np.int32))
    check(g, device, rtol=0, atol=0)


def test_a_float_matmul_does_not_wrap_around():
    g = Graph()
    depth, one, zero = 33100, g.constant(1, np.float32), g.constant(-128, np.int8)
    a, b = (g.node("DequantizeLinear", np.full(shape, 127, np.int8), one, zero) for shape in [(5, depth), (depth, 3)])
    g.case("MatMul", a, b, expected=np.full((5, 3), 255 * 255 * depth, np.float32))
    check(g, rtol=1e-3)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_residual_block_stores_only_codes_and_loads_them_plainly(dtype):
    g = built(residual_block, dtype, 128)
    plan = plan_of(g)
    assert [launch["kind"] for launch in plan["launches"]] == ["map", *["contraction"] * 4]
    assert not any(subject.endswith("computed") for subject in matmul_subjects(plan)[1:])
    folder = g.write(new_folder())
    source = reprise("inspect", folder / "model.onnx", *first_input_options(folder), "--arch", "sm_90", "--source")
    assert "float* out" not in source.replace("__restrict__ ", "")
    assert "Int8* out" in source.replace("__restrict__ ", "")


def test_dynamic_quantisation_takes_two_launches():
    plan = plan_of(built(dynamic_layer, 128, 768))
    assert [launch["kind"] for launch in plan["launches"]] == ["row", "row", "contraction"]
    assert all(launch["blocks"] >= 64 for launch in plan["launches"])


@pytest.mark.parametrize("device", DEVICES[:3])
def test_sizes_that_vary(device):
    g = built(dynamic_layer, 40, 72)
    model = g.model()
    open_extents(model, {"input_0": ["rows", None]})
    inputs = [{"input_0": codes(rows, 72, dtype=np.int8).astype(np.float32) / 9} for rows in (40, 33, 64, 1, 7)]
    check_model(model, *inputs, device=device, rtol=0, atol=0)


def test_a_depthwise_convolution_reads_codes():
    g = Graph()
    zero = np.array(-128, np.int8)
    x = restored(g, codes(1, 64, 80, 80, dtype=np.int8), -4, zero)
    x = restored(g, quantised(g, g.node("Conv", x, weights(g, 128, 64, 1, 1)), -3, zero), -3, zero)
    g.output(quantised(g, g.node("Conv", x, weights(g, 128, 1, 3, 3), group=128, **BORDER), -5, zero))
    plan = inspect(check(g, rtol=0, atol=0), "--arch", "sm_90")
    assert [launch["kind"] for launch in plan["launches"]] == ["contraction", "row"]
    assert plan["arena_bytes"] == 128 * 80 * 80


@pytest.mark.parametrize("device", DEVICES[:3])
def test_a_norm_finds_its_range_in_its_own_launch(device):
    g = Graph()
    y = g.node("LayerNormalization", random(48, 200), g.constant(random(200)), g.constant(random(200, seed=1)))
    x, scale, zero = g.node_outputs("DynamicQuantizeLinear", y, outputs=3)
    g.output(g.node("Cast", g.node("MatMulInteger", x, g.constant(np.eye(200), np.int8), zero), to=1))
    g.output(g.node("Mul", scale, g.constant(1e7, np.float32)))
    # The norm's last bit decides a tie, so a code may be one off.
    assert inspect(check(g, device, rtol=0, atol=1), "--arch", "sm_90")["kernels"] == 3
    model = g.model()
    open_extents(model, {"input_0": ["rows", None]})
    check_model(model, *({"input_0": random(rows, 200)} for rows in (33, 64, 6)), device=device, rtol=0, atol=1)
