"""A quantised matmul with a small K rounds ties the same way on every device as on plain cpu."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.command import run_model
from tests.support.comparing import WAVE_DEVICES, check, random
from tests.support.onnx_graph import Graph


@pytest.mark.parametrize("device", [device for device in WAVE_DEVICES if device != "cpu"])
def test_as_on_plain_cpu(device):
    x, w = random(96, 160, dtype=np.int8, low=-4, high=5), random(160, 48, dtype=np.int8, low=-3, high=4)
    accumulators = x.astype(int) @ w.astype(int)
    assert (accumulators % 10 == 5).sum() > 300
    g = Graph()
    w_scale, scale = (g.constant(each, np.float32) for each in (0.7, 2.1))
    matmul = g.node("MatMul", x * np.float32(0.3), g.node("DequantizeLinear", w, w_scale))
    g.output(g.node("QuantizeLinear", matmul, scale, g.constant(0, np.int8)))
    onnx.save(g.model(), "model.onnx")
    (actual,), (expected,) = (run_model(Path("model.onnx"), g.inputs, each).values() for each in (device, "cpu"))
    assert abs(actual - accumulators / 10).max() <= 0.5
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_quotients_next_to_a_tie_round_as_a_division_does(dtype):
    scales = np.ldexp(random(500, low=1, high=2), random(500, dtype=np.int32, low=-140, high=118))
    scales[:3] = np.nextafter(np.float32(2), 0), 1, np.nextafter(np.float32(1), 2)
    ties = np.outer(np.arange(-140, 140, 3) + 0.5, scales).astype(np.float32)
    special = np.float32([np.inf, -np.inf, np.nan, 3e38, -3e38, 1e-44, 0])[:, None].repeat(len(scales), 1)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), special])
    limits = np.iinfo(dtype)
    zeros = random(len(scales), dtype=dtype, low=limits.min + 100, high=limits.min + 150)
    with np.errstate(over="ignore"):
        expected = np.nan_to_num(np.rint(x / scales) + zeros).clip(limits.min, limits.max).astype(dtype)
    g = Graph()
    g.case("QuantizeLinear", x, g.constant(scales), g.constant(zeros), expected=expected)
    check(g, rtol=0, atol=0)
