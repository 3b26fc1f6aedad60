"""Recipes for what ONNX Runtime's optimisers write for GPUs. It has no CPU kernels for these operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.support.onnx_cases import Array
from tests.support.recipes.draft import Value
from tests.support.recipes.layers import IMAGES, WIDTHS, window
from tests.support.recipes.oracle import Operands, Oracle, Type, UnfitError, oracle_for
from tests.support.recipes.step import Step, recipe


def in_float64(dtype: Type, formula: Callable[..., Any]) -> Oracle:
    """The formula takes the operands as arguments, and gives an array or a tuple of them."""

    def run(given: Operands) -> list[Array]:
        try:
            results = formula(*(None if each is None else each.astype(np.float64) for each in given))
        except ValueError as error:
            raise UnfitError(str(error)) from error
        return [np.asarray(each).astype(dtype) for each in (results if isinstance(results, tuple) else [results])]

    return run


def gelu(x: Array) -> Any:
    return x / 2 * (1 + np.vectorize(math.erf, [float])(x / math.sqrt(2)))


def softmax(x: Array, axes: int | tuple[int, ...]) -> Any:
    powers = np.exp(x - x.max(axes, keepdims=True))
    return powers / powers.sum(axes, keepdims=True)


@recipe("com.microsoft.BiasAdd", ranks=[3])
def bias_add(s: Step) -> None:
    oracle = in_float64(s.dtype, lambda x, bias, skip: x + bias + np.broadcast_to(skip, x.shape))
    s.add(s.x, s.fresh(s.shape[2]), s.partner(s.shape.__eq__, s.shape), oracle=oracle)


@recipe("com.microsoft.BiasSplitGelu", ranks=[3])
def bias_split_gelu(s: Step) -> None:
    def formula(x: Array, bias: Array) -> Any:
        left, right = np.split(x + bias, 2, -1)
        return left * gelu(right)

    s.add(s.x, s.fresh(s.shape[2]), oracle=in_float64(s.dtype, formula))


@recipe("com.microsoft.BiasSoftmax", ranks=range(2, 5))
def bias_softmax(s: Step) -> None:
    axis = s.between(1, s.rank - 1)
    edge, is_inner = s.between(0, axis), s.pick(0, 1)
    shape = [1 if at < axis and (at >= edge) == is_inner else extent for at, extent in enumerate(s.shape)]
    oracle = in_float64(s.dtype, lambda x, bias: softmax(x + bias, tuple(range(axis, s.rank))))
    s.add(s.x, s.fresh(*shape), axis=s.spelt(axis), is_inner_broadcast=is_inner, oracle=oracle)


@recipe("com.microsoft.GemmFastGelu", ranks=[2, 3])
def gemm_fast_gelu(s: Step) -> None:
    def formula(x: Array, weights: Array, bias: Any = 0) -> Any:
        y = x @ weights + bias
        return y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))

    depth, width = s.shape[-1], s.pick(*WIDTHS)
    s.add(s.x, s.weights(depth, width, terms=depth), s.maybe(s.fresh(width)), oracle=in_float64(s.dtype, formula))


@recipe("com.microsoft.GroupNorm com.microsoft.SkipGroupNorm", ranks=[4])
def group_norm(s: Step) -> None:
    channels_last, activation, epsilon = s.flag(), s.pick(0, 1), s.maybe(0.01)
    axis = 1 if channels_last == 0 else 3
    channels = s.shape[axis]
    groups = s.divisor(channels)
    s.require(math.prod(s.shape[1:]) >= 4 * groups)

    def formula(x: Array, scale: Array, shift: Array, skip: Array | None = None, bias: Any = 0) -> Any:
        x = np.moveaxis(x, axis, 3)
        if skip is not None:
            skip = skip[:, None, None] if skip.ndim == 2 else np.moveaxis(skip, axis, 3)
            x = x + np.broadcast_to(skip, x.shape) + bias
        grouped = x.reshape(len(x), -1, groups, channels // groups)
        centred = grouped - grouped.mean((1, 3), keepdims=True)
        y = (centred / np.sqrt(grouped.var((1, 3), keepdims=True) + (epsilon or 1e-5))).reshape(x.shape) * scale + shift
        y = np.moveaxis(y / (1 + np.exp(-y)) if activation else y, 3, axis)
        return y if skip is None else (y, np.moveaxis(x, 3, axis))

    dtype = s.pick(s.dtype, np.float32)
    operands: list[Value | None] = [s.x, s.fresh(channels, dtype=dtype), s.fresh(channels, dtype=dtype)]
    if "Skip" in s.operator:
        narrow = [extent if at in (0, axis) else 1 for at, extent in enumerate(s.shape)]
        operands += [s.fresh(*s.pick(s.shape, narrow, [s.shape[0], channels])), s.maybe(s.fresh(channels))]
    settings: dict[str, Any] = {"activation": activation, "channels_last": channels_last, "epsilon": epsilon}
    s.add(*operands, groups=groups, oracle=in_float64(s.dtype, formula), **settings)


@recipe("com.microsoft.NhwcConv", ranks=IMAGES)
def nhwc_convolution(s: Step) -> None:
    settings, channels = window(s, channels_last=True), s.shape[-1]
    groups, kernel = s.pick(1, channels, s.divisor(channels)), settings["kernel_shape"]
    filters, depth = groups * s.pick(1, 2, 5), channels // groups
    operands = [s.x, s.weights(filters, *kernel, depth, terms=depth * math.prod(kernel)), s.fresh(filters)]
    operands = operands[: s.pick(2, 3)]
    settings = {name: value for name, value in settings.items() if value} | {"group": groups}

    def channels_first(given: Any) -> Operands:
        return [np.ascontiguousarray(np.moveaxis(each, -1, 1)) if each.ndim > 1 else each for each in given]

    plain = oracle_for(
        "Conv", 21, channels_first([each.array for each in operands]), [True] * len(operands), 1, settings
    )
    s.add(*operands, oracle=lambda given: [np.moveaxis(plain(channels_first(given))[0], 1, -1)], **settings)


@recipe("com.microsoft.RelativePositionBias", ranks=[1], exact=True)
def relative_position_bias(s: Step) -> None:
    heads, length, both_ways = s.between(1, 3), s.pick(1, 7, 40, 70), s.flag()
    buckets, farthest = s.pick((32, 128), (8, 20), (16, 64))

    def formula(table: Array, *_: Array) -> Any:
        count = buckets // 2 if both_ways else buckets
        exact = count // 2
        ahead = np.arange(length) - np.arange(length)[:, None]
        distance = np.abs(ahead) if both_ways else np.maximum(-ahead, 0)
        # A distance that is exactly a bucket's edge belongs to that bucket.
        beyond = np.log(np.maximum(distance, 1) / exact) / math.log(farthest / exact) * (count - exact) + 1e-9
        bucket = np.where(distance < exact, distance, np.minimum(exact + beyond.astype(int), count - 1))
        return table.reshape(1, heads, buckets)[:, :, bucket + (count * (ahead > 0) if both_ways else 0)]

    settings: dict[str, Any] = {"max_distance": farthest, "is_bidirectional": both_ways}
    s.add(s.fresh(buckets, heads), s.known(length), s.known(length), oracle=in_float64(s.dtype, formula), **settings)
