"""float32 attention on matrix units is as accurate as float32 arithmetic, and treats special values alike."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.python.numerics.test_split_operands import SPLITTING_DEVICE, in_float32, scaled
from tests.support.command import reprise, run_model
from tests.support.comparing import random
from tests.support.onnx_graph import Graph

# Heads, queries, keys, width, and how the name of the tiling to test begins.
SHAPES = {"small": (1, 20, 40, 32, ""), "long": (2, 70, 330, 64, "wgmma"), "wide": (1, 64, 96, 128, "wgmma")}


def operands(heads, queries, keys, width):
    return [random(heads, length, width, seed=seed) for seed, length in enumerate((queries, keys, keys))]


def reference(q, k, v, multiply):
    with np.errstate(all="ignore"):
        scores = np.stack([multiply(a, b.T) for a, b in zip(q, k, strict=True)])
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        return np.stack([multiply(a, b) for a, b in zip(weights, v, strict=True)])


def attend(q, k, v, tiling):
    g = Graph()
    scores = g.node("MatMul", q, g.node("Transpose", k, perm=[0, 2, 1]))
    g.output(g.node("MatMul", g.node("Softmax", scores), v))
    onnx.save(g.model(), "model.onnx")
    listing = reprise("inspect", "model.onnx", "--device", SPLITTING_DEVICE).splitlines()
    choices = []
    if tiling and any("wgmma" in line for line in listing):
        subject = next(line for line in listing if "choice: attention" in line).split("choice: ")[1].split("=")[0]
        options = next(line for line in listing if "wgmma" in line and " | " in line).strip()[3:].split(" | ")
        choices = ["--choose", f"{subject}={next(each for each in options if each.startswith(tiling))}"]
    assert choices or not tiling or SPLITTING_DEVICE != "cpu:sm_90"
    (result,) = run_model(Path("model.onnx"), g.inputs, SPLITTING_DEVICE, *choices).values()
    return result


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_error_is_at_most_twice_that_of_float32(shape):
    q, k, v = operands(*shape[:4])
    cases = {
        "flat": (q / 16, k, v),
        "peaked": (q * 3, k, v),
        "positive": (abs(q) / 4, abs(k), abs(v)),
        "tiny": (scaled(q, -120), scaled(k, 119), scaled(v, -110)),
        "huge": (scaled(q, 120), scaled(k, -121), scaled(v, 110)),
    }
    ratios = {}
    for name, parts in cases.items():
        exact = reference(*(each.astype(float) for each in parts), np.matmul)
        errors = [np.linalg.norm(got - exact) for got in (attend(*parts, shape[4]), reference(*parts, in_float32))]
        ratios[name] = errors[0] / errors[1]
    assert all(ratio <= 2 for ratio in ratios.values()), ratios


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_infinities_and_nan_are_as_in_float32(shape):
    q, k, v = operands(*shape[:4])
    q /= 4
    q[0, 3, 1], k[0, 5, 2], v[0, 7, 3], v[0, -1, 4], v[0, 9, 5] = np.nan, np.inf, np.inf, -np.inf, 1e36
    expected = reference(q, k, v, in_float32)
    assert all(kind(expected).any() for kind in (np.isnan, np.isposinf, np.isneginf, np.isfinite))
    np.testing.assert_allclose(attend(q, k, v, shape[4]), expected, rtol=1e-4, atol=1e-5)
