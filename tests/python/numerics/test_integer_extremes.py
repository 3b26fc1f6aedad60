"""Chains of integer Min and Max over negated operands, which have given wrong results on an NVIDIA GPU."""

import functools
import itertools

import numpy as np
import pytest

from tests.support.comparing import check, random
from tests.support.onnx_graph import Graph

FUNCTIONS = {"Max": np.maximum, "Min": np.minimum}


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32])
def test_extremes_of_negated_integers(dtype):
    g = Graph(opset=21)
    limits = np.iinfo(dtype)
    for (operator, function), place, small in itertools.product(FUNCTIONS.items(), range(3), [True, False]):
        span = {"low": -4, "high": 4} if small else {"low": limits.min, "high": limits.max}
        values = [random(*shape, dtype=dtype, seed=seed, **span) for seed, shape in enumerate([(), (130,), (130,)])]
        names = [g.input(value) for value in values]
        names[place] = g.node("Sub", g.constant(0, dtype), names[place])
        values[place] = np.negative(values[place])
        g.case(operator, *names, expected=functools.reduce(function, values))
    if dtype in (np.int8, np.int32):
        rows = random(5, 24, dtype=dtype, low=-99, high=99)
        g.case("ReduceMax", g.node("Neg", rows), g.constant([1]), keepdims=0, expected=(-rows).max(1))
        g.case("ReduceMin", g.node("Neg", rows), g.constant([1]), keepdims=0, expected=(-rows).min(1))
    check(g)
