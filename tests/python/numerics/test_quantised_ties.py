"""A quantised matmul with a small K rounds ties the same way on every device as on plain cpu."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.command import run_model
from tests.support.comparing import WAVE_DEVICES, random
from tests.support.onnx_graph import Graph


@pytest.mark.parametrize("device", [device for device in WAVE_DEVICES if device != "cpu"])
def test_as_on_plain_cpu(device):
    x, w = random(96, 160, dtype=np.int8, low=-4, high=5), random(160, 48, dtype=np.int8, low=-3, high=4)
    accumulators = x.astype(int) @ w.astype(int)
    assert (accumulators % 10 == 5).sum() > 300
    g = Graph()
    x_scale, w_scale, scale = (g.constant(each, np.float32) for each in (0.3, 0.7, 2.1))
    matmul = g.node("MatMul", g.node("DequantizeLinear", x, x_scale), g.node("DequantizeLinear", w, w_scale))
    g.output(g.node("QuantizeLinear", matmul, scale, g.constant(0, np.int8)))
    onnx.save(g.model(), "model.onnx")
    (actual,), (expected,) = (run_model(Path("model.onnx"), g.inputs, each).values() for each in (device, "cpu"))
    assert abs(actual - accumulators / 10).max() <= 0.5
    np.testing.assert_array_equal(actual, expected)
