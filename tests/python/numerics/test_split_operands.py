"""float32 matmuls on matrix units are as accurate as float32 arithmetic, over the type's whole range."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.command import reprise, run_model
from tests.support.comparing import DEVICE, new_folder, random
from tests.support.onnx_graph import Graph

SPLITTING_DEVICE = "cpu:sm_90" if DEVICE == "cpu" else DEVICE
SHAPES = {
    "shallow": (64, 5, 64),
    "short": (40, 32, 24),
    "ragged": (37, 203, 50),
    "long": (32, 1024, 16),
    "large": (300, 96, 520),
}


def scaled(x, exponents):
    return np.ldexp(x, exponents).astype(np.float32)


def operands(m, k, n):
    """Pairs of matrices, by name."""
    a, b = random(m, k), random(k, n, seed=1)
    along = random(k, dtype=np.int32, low=-120, high=120)
    return {
        "plain": (a, b),
        "positive": (abs(a), abs(b)),
        "uneven": (scaled(a, random(m, k, dtype=np.int32, low=-12, high=12)), b),
        "opposed": (scaled(a, along), scaled(b, -along[:, None])),
        "tiny": (scaled(a, -124), scaled(b, 60)),
        "subnormal": (scaled(a, -140), scaled(b, 80)),
        "subnormal_results": (scaled(a, -70), scaled(b, -68)),
        "huge": (scaled(a, 126), scaled(b, -100)),
        "huge_results": (scaled(abs(a), 58), scaled(abs(b), 58)),
    }


def in_float32(a, b):
    """By FMAs, in order."""
    sums = np.zeros((len(a), b.shape[1]), np.float32)
    with np.errstate(all="ignore"):
        for column, row in zip(a.T.astype(float), b.astype(float), strict=True):
            sums = (sums + np.outer(column, row)).astype(np.float32)
    return sums


def multiply(a, b):
    g = Graph()
    g.output(g.node("MatMul", a, b))
    onnx.save(g.model(), "model.onnx")
    (product,) = run_model(Path("model.onnx"), g.inputs, SPLITTING_DEVICE).values()
    return product


def test_nvidia_uses_its_matrix_units():
    g = Graph()
    g.output(g.node("MatMul", random(64, 64), g.constant(random(64, 64))))
    assert "1 (1 on the matrix unit)" in reprise("inspect", g.write(new_folder()) / "model.onnx", "--arch", "sm_80")


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_error_is_at_most_twice_that_of_float32(shape):
    ratios = {}
    for name, (a, b) in operands(*shape).items():
        exact = a.astype(float) @ b.astype(float)
        ratios[name] = np.linalg.norm(multiply(a, b) - exact) / np.linalg.norm(in_float32(a, b) - exact)
    assert all(ratio <= 2 for ratio in ratios.values()), ratios


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_infinities_and_nan_are_as_in_float32(shape):
    a, b = operands(*shape)["plain"]
    a[1, 3], a[2, -1], a[3, 2], a[-1, 0], a[-1, -1] = np.inf, -np.inf, np.nan, np.inf, np.inf
    a[5, 4], a[6, 4] = 3e38, 1e35
    b[3, 2], b[3, 4], b[0, 5], b[1, -1] = 0, 1e-44, np.inf, np.nan
    expected = in_float32(a, b)
    assert all(kind(expected).any() for kind in (np.isnan, np.isposinf, np.isneginf, np.isfinite))
    np.testing.assert_allclose(multiply(a, b), expected, rtol=1e-4, atol=1e-3)
