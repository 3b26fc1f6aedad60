"""Operators whose meaning or form has changed between operator sets, and extreme ranks, against ONNX Runtime."""

import numpy as np
import pytest

from tests.support.comparing import check, random
from tests.support.onnx_graph import Graph


@pytest.mark.parametrize("opset", [7, 11, 13])
def test_softmax_and_its_kin_flatten_before_13(opset):
    g = Graph(opset)
    for operator in ("Softmax", "LogSoftmax", "Hardmax"):
        for axis in (None, 0):
            g.case(operator, random(2, 3, 4), axis=axis)
    check(g)
    assert np.allclose(g.results()["Softmax_0"].sum((1, 2)), 1 if opset < 13 else 3)


@pytest.mark.parametrize("opset", [7, 9])
def test_attributes_in_place_of_inputs(opset):
    g = Graph(opset)
    x = g.input(random(1, 4, 1, 6))
    g.case("Squeeze", x)
    g.case("Squeeze", x, axes=[2])
    g.case("Unsqueeze", x, axes=[5, 0])
    g.case("Split", x, outputs=2, axis=3, split=[1, 5])
    g.case("Split", x, outputs=2, axis=1)
    g.case("Clip", x)
    g.case("Clip", x, min=-0.5)
    g.case("Clip", x, max=0.5)
    g.case("Pad", x, pads=[0, 1, 0, -1, 0, 0, 2, 1], value=7.0)
    g.case("Pad", x, pads=[0, 2, 0, 0, 0, 0, 0, 3], mode="reflect")
    g.case("Slice", x, starts=[0, -3], ends=[1, 1000])
    g.case("Slice", x, starts=[1], ends=[-1], axes=[3])
    g.case("TopK", x, outputs=2, k=2)
    g.case("ReduceSum", x, axes=[1, 3], keepdims=0)
    g.case("ReduceMax", x)
    check(g)


def test_batch_normalization_of_each_position_in_7():
    g = Graph(7)
    statistics = [random(3, 4, low=0.5, seed=seed) for seed in range(4)]
    g.case("BatchNormalization", random(2, 3, 4), *statistics, spatial=0)
    check(g)


def test_experimental_versions_of_operators_that_became_standard():
    g = Graph(7)
    x = g.input(random(2, 3, 4, 5))
    for across, variance in [(0, 1), (1, 1), (0, 0), (1, 0)]:
        g.case("MeanVarianceNormalization", x, across_channels=across, normalize_variance=variance)
    g.case("ThresholdedRelu", x, alpha=0.5)
    check(g)


@pytest.mark.parametrize(("data", "scale"), [(np.float16, np.float32), (np.float32, np.float16)])
def test_layer_normalization_has_its_scales_type_before_17(data, scale):
    g = Graph(12)
    x, factor, bias = random(3, 8, dtype=data), random(8, dtype=scale), random(8, dtype=scale, seed=1)
    centred = x - x.mean(-1, np.float64, keepdims=True)
    expected = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5) * factor + bias
    g.case("LayerNormalization", x, factor, bias, expected=expected.astype(scale))
    check(g, rtol=1e-4 if scale == np.float32 else 1e-3)


def test_sixteen_axes():
    g = Graph(18)
    shape = [2, 1, 2, 3, 1, 2, 1, 2, 2, 1, 2, 1, 2, 2, 1, 2]
    values = random(*shape)
    x = g.input(values)
    order = np.random.default_rng(0).permutation(16).tolist()
    g.case("Transpose", x, perm=order)
    g.case("Add", x, random(*[3 if extent == 1 and axis % 2 == 0 else 1 for axis, extent in enumerate(shape)]))
    g.case("ReduceSum", x, g.constant(range(0, 16, 3)))
    g.case("Softmax", x, axis=3)
    g.case("Slice", x, g.constant([-1] * 16), g.constant([-9] * 16), g.constant(order), g.constant([-1] * 16))
    g.case("Concat", x, x, axis=8)
    g.case("Gather", x, np.array([2, 0]), axis=3)
    g.case("Pad", x, g.constant([0, 1, 0, 0] * 4 + [0] * 15 + [1]))
    g.case("Tile", x, g.constant([1, 2, 1, 1] * 4))
    g.case("MatMul", x, random(2, 3))
    g.case("CumSum", x, g.constant(3))
    g.case("ArgMax", x, axis=3)
    check(g)
