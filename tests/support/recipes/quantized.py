"""Recipes for quantised operators."""

from typing import Any

import numpy as np

from tests.support.recipes.draft import Value
from tests.support.recipes.layers import window
from tests.support.recipes.oracle import UnfitError
from tests.support.recipes.step import Step, recipe

BLOCK = 16


def scale(s: Step, value: float, *shape: int) -> Value:
    return s.known(np.full(shape, value), np.float32)


def packed(s: Step, *shape: int) -> Value:
    return s.known(s.draft.numbers.integers(0, 256, shape), np.uint8)


def per_axis(s: Step) -> tuple[int | None, list[int]]:
    """The axis, and the shape of the scales."""
    axis = s.maybe(s.axis()) if s.rank and s.opset >= 13 else None
    return axis, [] if axis is None else [s.shape[axis]]


@recipe("QuantizeLinear com.microsoft.QuantizeLinear", ranks=range(5), exact=True)
def quantize(s: Step) -> None:
    axis, shape = per_axis(s)
    # Powers of two, so that the division does not round.
    sizes = 2.0 ** s.draft.numbers.integers(-3, 1, shape)
    scales = s.draft.given(np.asarray(sizes).astype(s.dtype if s.is_float else np.float32), constant=True)
    zero: Any = s.draft.numbers.integers(0, 9, shape)
    s.add(s.x, scales, s.maybe(s.known(zero, s.pick(np.int8, np.uint8))), axis=axis)


@recipe("DequantizeLinear com.microsoft.DequantizeLinear", ranks=range(5), within=(-7, 7))
def dequantize(s: Step) -> None:
    axis, shape = per_axis(s)
    zero = None if s.dtype == np.int32 else s.maybe(s.fresh(*shape))
    s.add(s.x, s.fresh(*shape, low=0.1, high=1, dtype=np.float32), zero, axis=axis)


def require_clear_of_ties(x: Any) -> None:
    """The scale of dynamic quantisation is rounded, so a value half-way between two steps may go to either."""
    values = np.append(x.astype(np.float64), 0)
    if np.ptp(values) == 0 or (np.abs(values * 255 / np.ptp(values) % 1 - 0.5) <= 1e-3).any():
        raise UnfitError("a value is close to a tie")


@recipe("DynamicQuantizeLinear", ranks=range(1, 4))
def quantize_dynamically(s: Step) -> None:
    require_clear_of_ties(s.x.array)
    s.add(s.x, outputs=3)


def add_quantized_node(s: Step, weights: Value, **attributes: Any) -> None:
    if s.operator.endswith("Integer"):
        s.add(s.x, weights, s.maybe(s.scalar(1)), s.maybe(s.scalar(2)), **attributes)
    else:
        # An integer divided by 3 is never half-way between two integers, so there are no ties.
        first, second, result = ([scale(s, size), s.scalar(zero)] for size, zero in [(0.5, 1), (0.5, 2), (0.75, 60)])
        s.add(s.x, *first, weights, *second, *result, **attributes)


@recipe("MatMulInteger QLinearMatMul", ranks=[2, 3], within=(-7, 7))
def integer_matmul(s: Step) -> None:
    add_quantized_node(s, s.fresh(s.shape[-1], s.between(1, 9), low=-4, high=4))


@recipe("ConvInteger QLinearConv", ranks=[3, 4], within=(-7, 7))
def integer_convolution(s: Step) -> None:
    settings = window(s)
    add_quantized_node(s, s.fresh(2, s.shape[1], *settings["kernel_shape"], low=-4, high=4), **settings)


@recipe("com.microsoft.MatMulNBits", ranks=[2, 3])
def packed_matmul(s: Step) -> None:
    depth, width = s.shape[-1], s.pick(1, 5, 32)
    blocks = -(-depth // BLOCK)
    scales = s.fresh(width * blocks, low=0.01, high=0.05)
    zeros = s.maybe(packed(s, width * -(-blocks // 2)))
    s.add(s.x, packed(s, width, blocks, BLOCK // 2), scales, zeros, K=depth, N=width, bits=4, block_size=BLOCK)


@recipe("com.microsoft.GatherBlockQuantized", ranks=[1])
def packed_gather(s: Step) -> None:
    rows = s.shape[0]
    indices = s.indices(s.several(3, 0, rows - 1))
    s.add(packed(s, rows, BLOCK), indices, s.fresh(rows, 2, low=0.1, high=0.3), block_size=BLOCK, bits=4)


@recipe("com.microsoft.QMoE", ranks=[1])
def experts(s: Step) -> None:
    tokens, count, width = min(s.shape[0], 5), 3, 32
    first, second = (
        [packed(s, count, rows, width // 2), s.fresh(count, rows, low=0.01, high=0.04), None]
        for rows in (2 * width, width)
    )
    settings: dict[str, Any] = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
    s.add(s.fresh(tokens, width), s.fresh(tokens, count), *first, *second, k=2, **settings)
