"""The fast approximations that are used when a result is rounded to float16, checked at every float16 value."""

import math
from pathlib import Path

import numpy as np
import onnx

from tests.support.command import reprise, run_model
from tests.support.comparing import DEVICE
from tests.support.onnx_graph import Graph

EVERY = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
erfc = np.vectorize(math.erfc, otypes=[float])


def run(graph):
    onnx.save(graph.model(), "model.onnx")
    return run_model(Path("model.onnx"), graph.inputs, DEVICE)


def test_within_little_more_than_rounding():
    graph = Graph(opset=20)
    name, other = graph.input(EVERY), np.random.default_rng(0).permutation(EVERY)
    with np.errstate(all="ignore"):
        x = EVERY.astype(np.float64)
        cases = {
            graph.node("Exp", name): np.exp(x),
            graph.node("Sqrt", name): np.sqrt(x),
            graph.node("Tanh", name): np.tanh(x),
            graph.node("Sigmoid", name): 1 / (1 + np.exp(-x)),
            graph.node("Div", name, other): x / other,
            graph.node("Gelu", name): x * erfc(-x / math.sqrt(2)) / 2,
            graph.node("Gelu", name, approximate="tanh"): x
            / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
        }
        for result in cases:
            graph.output(result, EVERY)
        results = run(graph)
        for result, exact in cases.items():
            actual, nearest = results[result], exact.astype(np.float16)
            ulp = 2.0 ** np.maximum(np.frexp(np.maximum(abs(exact), 1e-9))[1] - 11, -24)
            is_right = (actual == nearest) | (np.isnan(actual) & np.isnan(exact)) | (abs(actual - exact) < 0.55 * ulp)
            assert is_right.all(), (result, EVERY[~is_right][:5])
    source = reprise("inspect", "model.onnx", "--arch", "sm_90", "--source")
    for function in ["exp", "sqrt", "tanh", "sigmoid", "div", "erf_plus_one"]:
        assert f"rp::quick_{function}(" in source


def test_a_whole_quotient_is_not_rounded_down():
    divisors, quotients = (each.ravel().astype(np.float16) for each in np.mgrid[1:46, 1:46])
    graph = Graph()
    graph.output(graph.node("Floor", graph.node("Div", divisors * quotients, divisors)), quotients)
    (actual,) = run(graph).values()
    assert (actual == quotients).all()
    assert "rp::quick_div(" not in reprise("inspect", "model.onnx", "--arch", "sm_90", "--source")
