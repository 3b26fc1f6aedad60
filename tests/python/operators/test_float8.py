"""The four float8 types, bit for bit against ml_dtypes."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.helper import np_dtype_to_tensor_dtype as number_of

from tests.support.command import first_input_options, refusal, reprise
from tests.support.comparing import WAVE_DEVICE_PARAMS, check, random
from tests.support.onnx_graph import Graph

KINDS = [np.dtype(getattr(ml_dtypes, f"float8_{name}")) for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")]
ALL_BITS = np.arange(256, dtype=np.uint8)


def narrowed(x, kind, saturate=True):
    largest = float(ml_dtypes.finfo(kind).max)
    with np.errstate(all="ignore"):
        return (np.clip(x, -largest, largest) if saturate else x).astype(kind)


def hard_numbers(kind):
    """Every number of the type, each tie between two of them, the neighbours of both, and what is out of range."""
    exact = np.unique(ALL_BITS.view(kind).astype(np.float32))
    exact = exact[np.isfinite(exact)]
    exact = np.concatenate([[2 * exact[0] - exact[1]], exact, [2 * exact[-1] - exact[-2]]])
    points = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2])
    special = np.float32([-0.0, np.inf, -np.inf, np.nan, 3e38, -3e38, 1e-45, -1e-30])
    return np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf), special])


@pytest.mark.parametrize("device", WAVE_DEVICE_PARAMS)
def test_casts_in_kernels_and_on_the_host(device):
    g = Graph(24)
    for kind in KINDS:
        x, codes = hard_numbers(kind), ALL_BITS.view(kind)
        for give in (g.input, g.constant):
            for saturate in (1, 0):
                expected = narrowed(x, kind, saturate)
                small = g.node("Cast", give(x), to=number_of(kind), saturate=saturate)
                g.output(small, expected)
                # The reciprocal shows the sign of a zero.
                with np.errstate(all="ignore"):
                    g.case("Reciprocal", g.node("Cast", small, to=1), expected=1 / expected.astype(np.float32))
            for wide in (np.float32, np.float16, np.float64):
                g.case("CastLike", give(codes), g.constant(0, wide), expected=codes.astype(wide))
        g.case("CastLike", codes, g.constant(0, KINDS[0]), expected=narrowed(codes.astype(np.float32), KINDS[0]))
        g.case("IsNaN", codes, expected=np.isnan(codes))
        g.case("IsInf", codes, expected=np.isinf(codes))
    check(g, device, rtol=0, atol=0)


def test_quantisation():
    g = Graph(21)
    x, scales = random(4, 6, low=-600, high=600), random(6, low=0.5, high=2)
    for kind in KINDS:
        zeros = g.constant(np.zeros(6, kind))
        codes = narrowed(x / scales, kind)
        g.case("QuantizeLinear", x, scales, zeros, expected=codes)
        g.case(
            "QuantizeLinear",
            x,
            scales,
            output_dtype=number_of(kind),
            saturate=0,
            expected=narrowed(x / scales, kind, False),
        )
        g.case("DequantizeLinear", codes, scales, zeros, expected=codes.astype(np.float32) * scales)
        blocks = random(4, 2, low=0.5, high=2)
        g.case("DequantizeLinear", codes, blocks, block_size=3, expected=codes.astype(np.float32) * blocks.repeat(3, 1))
        a, b = (random(*shape, dtype=np.int8, low=-4, high=5).astype(kind) for shape in ((3, 8), (8, 5)))
        half, zero = g.constant(0.5, np.float32), g.constant(np.zeros((), kind))
        product = narrowed(a.astype(np.float32) @ b.astype(np.float32) / 2, kind)
        g.case("QLinearMatMul", a, half, zero, b, half, zero, half, zero, expected=product)
    check(g, rtol=0, atol=0)


def test_operators_that_move_elements():
    g = Graph(21)
    x = random(2, 3).astype(KINDS[2])
    g.case("Transpose", g.node("Reshape", x, g.constant([3, 2])), expected=x.reshape(3, 2).T)
    for mode in ("constant", "edge"):
        g.case("Pad", x, g.constant([0, 1, 1, 0]), mode=mode, expected=np.pad(x, [(0, 1), (1, 0)], mode))
    g.case("ConstantOfShape", g.constant([2]), value=x[0, :1], expected=x[0, [0, 0]])
    check(g, rtol=0, atol=0)


@pytest.mark.parametrize("operator", ["DequantizeLinear", "Cast"])
@pytest.mark.parametrize("rows", [1, 40])
def test_weights_stay_packed(operator, rows):
    g = Graph(21)
    x, weights, scales = random(rows, 128), random(128, 96).astype(KINDS[0]), random(96, low=0.5, high=2)
    if operator == "Cast":
        wide, scales = g.node("Cast", g.constant(weights), to=1), 1
    else:
        wide = g.node("DequantizeLinear", g.constant(weights), g.constant(scales))
    g.case("MatMul", x, wide, expected=x @ (weights.astype(np.float32) * scales))
    folder = check(g, atol=1e-4)
    reprise("compile", folder / "model.onnx", *first_input_options(folder), "--arch", "cpu", "-o", "plan")
    assert weights.size <= Path("plan/constants.bin").stat().st_size < 1.1 * weights.size


def test_other_operators_refuse_it():
    (g := Graph(21)).case("Neg", random(2).astype(KINDS[0]))
    onnx.save(g.model(), "model.onnx")
    assert "float8e4m3fn in this operator is not supported" in refusal("inspect", "model.onnx")


def test_the_command_reads_and_writes_the_bits():
    (g := Graph(21)).case("Identity", x := np.float32([1.5, -448]).astype(KINDS[0]))
    onnx.save(g.model(), "model.onnx")
    np.save("x.npy", x.view(np.uint8))
    assert "1.5 -448" in reprise("run", "model.onnx", "-i", "input_0=x.npy", "-o", ".")
    assert np.load("Identity_0.npy").tobytes() == x.tobytes()
