"""Each kind of kernel on tensors of rank 16, with no two axes that could be merged."""

import numpy as np
import pytest

from tests.support.comparing import WAVE_DEVICES, check, random
from tests.support.onnx_graph import Graph

SHAPE = (2, 1, 2, 2, 1, 3, 2, 2, 1, 2, 2, 1, 2, 2, 5, 6)
ORDER = [15, 2, 9, 0, 13, 6, 4, 11, 1, 14, 7, 3, 12, 8, 10, 5]


@pytest.mark.parametrize("device", WAVE_DEVICES[:2])
def test_rank_16(device):
    def integers(*shape):
        return random(*shape, dtype=np.int32, low=-9, high=10).astype(np.float32)

    g = Graph()
    x = integers(*SHAPE)
    name = g.input(x)
    alternate = [extent if axis % 2 else 1 for axis, extent in enumerate(SHAPE)]
    other = integers(*alternate)
    g.case("Mul", name, other, expected=x * other)
    g.case("Transpose", name, perm=ORDER, expected=x.transpose(ORDER))
    g.case("ReduceSum", name, g.constant(range(0, 16, 3)), expected=x.sum(tuple(range(0, 16, 3)), keepdims=True))
    g.case("ArgMax", name, axis=5, expected=x.argmax(5, keepdims=True))
    g.case("Softmax", name, axis=9, expected=np.exp(x) / np.exp(x).sum(9, keepdims=True))
    g.case("Gather", name, np.array([2, -3, 2, 1]), axis=5, expected=x.take([2, -3, 2, 1], 5))
    picks = random(*SHAPE, dtype=np.int64, low=0, high=2)
    g.case("GatherElements", name, picks, axis=7, expected=np.take_along_axis(x, picks, 7))
    g.case("Concat", name, g.node("Neg", name), name, axis=8, expected=np.concatenate([x, -x, x], 8))
    pads = [(int(axis % 5 == 0), int(axis % 7 == 1)) for axis in range(16)]
    g.case("Pad", name, g.constant(np.transpose(pads).ravel()), expected=np.pad(x, pads))
    g.case(
        "Slice", name, *(g.constant([each] * 16) for each in (-1, -9)), None, g.constant([-1] * 16), expected=np.flip(x)
    )
    weights = integers(*alternate[:14], 6, 7)
    g.case("MatMul", name, weights, expected=x @ weights)
    check(g, device)
