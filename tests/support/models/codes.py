"""Quantised matmuls and convolutions. Their scales are powers of two, so that results are exact in any order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tests.support.comparing import random
from tests.support.onnx_cases import Array
from tests.support.onnx_graph import Graph

BORDER: dict[str, Any] = {"pads": [1, 1, 1, 1]}


def codes(*shape: int, dtype: Any, seed: int = 0) -> Array:
    limits = np.iinfo(dtype)
    return random(*shape, dtype=dtype, low=limits.min, high=limits.max + 1, seed=seed)


def scales(count: int, exponent: int) -> Array:
    return np.ldexp(np.float32(1), exponent - np.arange(count) % 3)


def restored(g: Graph, x: Array | str, exponent: int, zero: Array) -> str:
    return g.node("DequantizeLinear", x, g.constant(2.0**exponent, np.float32), g.constant(zero))


def quantised(g: Graph, x: Array | str, exponent: int, zero: Array) -> str:
    return g.node("QuantizeLinear", x, g.constant(2.0**exponent, np.float32), g.constant(zero))


def weights(g: Graph, *shape: int, axis: int = 0, seed: int = 0) -> str:
    """With a scale for each channel."""
    parameters = scales(shape[axis], -9), np.zeros(shape[axis], np.int8)
    return g.node(
        "DequantizeLinear", *map(g.constant, (codes(*shape, dtype=np.int8, seed=seed), *parameters)), axis=axis
    )


def integer_matmuls(g: Graph) -> None:
    """Each pair of types, with zero points that are absent, constant, given at run time, and by row and column."""
    for seed, (left, right) in enumerate([(np.uint8, np.int8), (np.int8, np.uint8), (np.int8, np.int8)]):
        a, b = codes(37, 200, dtype=left), codes(200, 45, dtype=right, seed=seed)
        rows, columns = codes(37, dtype=left), codes(45, dtype=right)
        zeros = [(None, None), (rows[0], g.constant(columns)), (rows, columns[1])][seed]
        wide = (
            a.astype(np.int32) - [0, rows[0], rows[:, None]][seed],
            b.astype(np.int32) - [columns * 0, columns, columns[1]][seed],
        )
        g.case("MatMulInteger", a, g.constant(b), *zeros, expected=wide[0] @ wide[1])
    a, b = codes(2, 19, 48, dtype=np.uint8), codes(2, 48, 21, dtype=np.uint8)
    g.case("MatMulInteger", a, b, np.uint8(3), np.uint8(250))
    g.case("MatMulInteger", g.constant(a[0]), b[0], g.constant(7, np.uint8), np.uint8(9))
    g.case("MatMulInteger", a[0, :1], g.constant(b[0]), np.uint8(3), g.constant(128, np.uint8))


def integer_convolutions(g: Graph) -> None:
    def kernels(*shape: int) -> str:
        return g.constant(codes(*shape, dtype=np.uint8))

    x = codes(2, 16, 7, 6, dtype=np.uint8)
    g.case("ConvInteger", x, kernels(20, 16, 3, 3), np.uint8(77), g.constant(131, np.uint8), **BORDER)
    g.case("ConvInteger", x, kernels(8, 8, 3, 3), group=2, strides=[2, 1], **BORDER)
    step, zero, by_channel = g.constant(0.25, np.float32), g.constant(100, np.uint8), g.constant(scales(24, -11))
    signed = g.constant(codes(24, 16, 3, 3, dtype=np.int8)), by_channel, g.constant(np.zeros(24, np.int8))
    bias = g.constant(random(24, dtype=np.int32, low=-9999, high=9999))
    y = g.node("QLinearConv", x // 2, step, zero, *signed, step, zero, bias, **BORDER)
    second = kernels(16, 24, 1, 1), g.constant(2.0**-9, np.float32), g.constant(120, np.uint8)
    g.case("QLinearConv", y, step, zero, *second, step, zero)


def pairs(g: Graph) -> None:
    x = restored(g, codes(3, 11, 96, dtype=np.uint8), -4, np.array(131, np.uint8))
    g.case("MatMul", x, weights(g, 96, 40, axis=1))
    g.case("Gemm", restored(g, codes(21, 80, dtype=np.int8), -3, np.array(-5, np.int8)), weights(g, 18, 80), transB=1)
    g.case("MatMul", x, restored(g, codes(3, 96, 9, dtype=np.int8), -5, np.array(3, np.int8)))


def residual_block(g: Graph, dtype: Any = np.int8, channels: int = 16) -> None:
    def zero(above_lowest: int) -> Array:
        return np.array(np.iinfo(dtype).min + above_lowest, dtype)

    def rounded(x: Array | str, exponent: int, point: int) -> str:
        return restored(g, quantised(g, x, exponent, zero(point)), exponent, zero(point))

    def layer(x: str, size: int, point: int, seed: int) -> str:
        kernels = weights(g, channels, channels, size, size, seed=seed)
        return rounded(g.node("Conv", x, kernels, pads=[size // 2] * 4), -6, point)

    x = layer(rounded(random(1, channels, 6, 7), -6, 135), 1, 90, 0)
    shortcut = layer(x, 1, 131, 1)
    y = layer(layer(x, 3, 0, 2), 3, 120, 3)
    g.output(quantised(g, g.node("Add", y, shortcut), -5, zero(17)))


def dynamic_layer(g: Graph, rows: int, width: int) -> None:
    x, scale, zero = g.node_outputs("DynamicQuantizeLinear", random(rows, width, high=3), outputs=3)
    for seed in range(2):
        sums = g.node("MatMulInteger", x, g.constant(codes(width, width, dtype=np.int8, seed=seed)), zero)
        g.case("Mul", g.node("Cast", sums, to=1), g.node("Mul", scale, g.constant(0.5 + seed / 2, np.float32)))


def dynamic(g: Graph) -> None:
    dynamic_layer(g, 53, 67)
    image = g.node("Relu", g.node("Transpose", random(1, 9, 8, 32), perm=[0, 3, 1, 2]))
    x, _, zero = g.node_outputs("DynamicQuantizeLinear", g.node("Sub", image, g.constant(0.3, np.float32)), outputs=3)
    g.case("ConvInteger", x, g.constant(codes(16, 32, 3, 3, dtype=np.uint8)), zero, g.constant(128, np.uint8), **BORDER)


def others(g: Graph) -> None:
    """Scales that vary along K, padding that is not zero, and matmuls that are too thin for a GEMM."""
    x = restored(g, codes(20, 40, dtype=np.int8), -4, np.array(9, np.int8))
    g.case("MatMul", x, weights(g, 40, 24))
    padded = g.node("Pad", x, g.constant([0, 1, 0, 1]), g.constant(1, np.float32))
    g.case("MatMul", padded, weights(g, 42, 24, axis=1))
    g.case("MatMul", x, weights(g, 40, 2, axis=1))
    g.case("MatMulInteger", codes(9, 3, dtype=np.uint8), g.constant(codes(3, 20, dtype=np.uint8)), np.uint8(200))


CASES: dict[str, Callable[[Graph], None]] = {
    "integer_matmuls": integer_matmuls,
    "integer_convolutions": integer_convolutions,
    "pairs": pairs,
    "signed_block": residual_block,
    "unsigned_block": lambda g: residual_block(g, np.uint8),
    "dynamic": dynamic,
    "others": others,
}
