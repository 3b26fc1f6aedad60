"""Recipes for com.microsoft's operators on 8-bit codes.

Most scales are powers of two. The arithmetic is then exact and ties are common, so the way they round is tested too.
Weights are small, because without VNNI ONNX Runtime saturates sums of two products at 16 bits.
"""

from typing import Any

import numpy as np

from tests.support.onnx_cases import Array
from tests.support.recipes.attention import heads_of
from tests.support.recipes.draft import Value
from tests.support.recipes.layers import IMAGES, WIDTHS, window
from tests.support.recipes.optimized import gelu, in_float64, softmax
from tests.support.recipes.oracle import Operands, UnfitError, oracle_for
from tests.support.recipes.quantized import packed, require_clear_of_ties, scale
from tests.support.recipes.step import Step, recipe

CODES = (-120, 120)


def encoding(s: Step, *powers: int, optional: bool = True) -> list[Value | None]:
    """A scale that is 2 to one of `powers`, and a zero point. ONNX Runtime aborts if a node's last one is absent."""
    zero = s.known(s.between(0, 99), s.dtype)
    return [scale(s, 2.0 ** s.pick(*powers)), s.maybe(zero) if optional else zero]


def codes(s: Step, *shape: int) -> Value:
    return s.fresh(*shape, low=CODES[0], high=CODES[1])


def rounded(steps: Array) -> Array:
    """Symmetric int8 codes. Near a tie, float32 may round the other way."""
    if (np.abs(steps % 1 - 0.5) < 2e-4).any():
        raise UnfitError("a value is close to a tie")
    return np.asarray(np.clip(np.rint(steps), -128, 127))


@recipe("com.microsoft.QLinearAdd com.microsoft.QLinearMul", within=CODES)
def binary(s: Step) -> None:
    result = encoding(s, *([-2, -1] if s.operator.endswith("Add") else [0, 1]), optional=False)
    s.add(s.x, *encoding(s, -3, -2), codes(s, *s.broadcasting(s.shape)), *encoding(s, -3, -4), *result)


@recipe("com.microsoft.QLinearLeakyRelu", within=CODES)
def leaky_relu(s: Step) -> None:
    s.add(s.x, *encoding(s, -3), *encoding(s, -4, -2, optional=False), alpha=s.maybe(0.25))


@recipe("com.microsoft.QLinearSigmoid", within=CODES)
def sigmoid(s: Step) -> None:
    s.add(s.x, *encoding(s, -4), *encoding(s, -7, optional=False))


@recipe("com.microsoft.QLinearSoftmax", ranks=range(1, 5), within=CODES)
def quantized_softmax(s: Step) -> None:
    axis, opset, size = s.maybe(s.axis()), s.pick(11, 13), s.pick(1 / 128, 0.007)
    first = (-1 if axis is None else axis) % s.rank
    axes = tuple(range(first, s.rank)) if opset < 13 else (first,)

    def check(given: Any, _: list[Array]) -> None:
        rounded(softmax(given[0] / 32, axes) * int(1 / size))

    # ONNX Runtime does not saturate an int8 result.
    zero = s.known((-128 if s.dtype == np.int8 else 0) + s.between(0, 9), s.dtype)
    s.add(s.x, *encoding(s, -5), scale(s, size), zero, axis=axis, opset=opset, check=check)


@recipe("com.microsoft.QLinearConcat", ranks=range(1, 5), within=CODES)
def concat(s: Step) -> None:
    axis, result = s.axis(), encoding(s, -3, optional=False)
    parts = [s.x, *(codes(s, *s.resized(axis, s.between(1, 4))) for _ in range(s.between(0, 2)))]
    triples = [[part, *s.pick(result, encoding(s, -4, -3, -2, optional=False))] for part in parts]
    s.add(*result, *(each for triple in triples for each in triple), axis=axis)


@recipe("com.microsoft.QLinearWhere", ranks=range(1, 5), within=CODES)
def where(s: Step) -> None:
    first, second, result = (encoding(s, -3, -2, optional=False) for _ in range(3))
    other = codes(s, *s.broadcasting(s.shape))
    s.add(s.fresh(*s.broadcasting(s.shape), dtype=bool), s.x, *s.pick(first, result), other, *second, *result)


@recipe("com.microsoft.QLinearGlobalAveragePool", ranks=IMAGES, within=CODES)
def global_pool(s: Step) -> None:
    s.add(s.x, *encoding(s, -3, optional=False), *encoding(s, -4, -3, optional=False), channels_last=s.flag())


@recipe("com.microsoft.QLinearAveragePool", ranks=IMAGES, within=CODES)
def average_pool(s: Step) -> None:
    channels_last = s.flag()
    settings = window(s, dilates=False, channels_last=bool(channels_last))

    def check(given: Any, _: list[Array]) -> None:
        if list(given[0].shape[1:-1] if channels_last else given[0].shape[2:]) == settings["kernel_shape"]:
            raise UnfitError("ONNX Runtime rounds the ties of a window as large as the image in another way")

    settings |= {"ceil_mode": None if settings["auto_pad"] else s.flag(), "count_include_pad": s.flag()}
    s.add(
        s.x,
        *encoding(s, -3),
        *encoding(s, -4, -3, optional=False),
        channels_last=channels_last,
        check=check,
        **settings,
    )


@recipe("com.microsoft.NhwcMaxPool", ranks=IMAGES, within=CODES, exact=True)
def max_pool(s: Step) -> None:
    s.add(s.x, **window(s, channels_last=True))


@recipe("com.microsoft.QLinearConv", ranks=[3, 4], within=(-7, 7))
def convolution(s: Step) -> None:
    channels_last = s.flag()
    settings = window(s, channels_last=bool(channels_last))
    weights = s.fresh(2, s.shape[-1 if channels_last else 1], *settings["kernel_shape"], low=-4, high=4)
    # An integer divided by 3 is never a tie.
    first, second, result = ([scale(s, size), s.scalar(zero)] for size, zero in [(0.5, 1), (0.5, 2), (0.75, 60)])
    bias = s.maybe(s.fresh(2, low=-50, high=50, dtype=np.int32))
    s.add(s.x, *first, weights, *second, *result, bias, channels_last=channels_last, **settings)


def weight_parts(s: Step, shape: list[int], columns: int, size: float) -> tuple[Value, Value, Value]:
    """Codes, scales and zero points, for the whole matrix or for each column."""
    dtype = s.pick(np.int8, s.dtype if s.dtype == np.int8 else np.uint8)
    each = s.pick([], [columns])
    scales = s.known(size * 2.0 ** s.draft.numbers.integers(-1, 1, each), np.float32)
    return s.fresh(*shape, low=-7, high=7, dtype=dtype), scales, s.known(s.draft.numbers.integers(0, 4, each), dtype)


def require_terms(given: Any, _: list[Array]) -> None:
    if given[0].size == 0:
        raise UnfitError("ONNX Runtime drops the bias of a sum that has no terms")


@recipe("com.microsoft.QGemm", ranks=[2], within=(-7, 7))
def gemm(s: Step) -> None:
    transpose_a, transpose_b, width = s.flag(), s.flag(), s.pick(*WIDTHS)
    rows, depth = s.shape[::-1] if transpose_a else s.shape
    weights = weight_parts(s, [width, depth] if transpose_b else [depth, width], width, 0.25)
    bias = s.maybe(s.fresh(*s.broadcasting([rows, width]), low=-50, high=50, dtype=np.int32))
    result = s.pick([], encoding(s, -2, optional=False))
    settings: dict[str, Any] = {"transA": transpose_a, "transB": transpose_b, "alpha": s.maybe(0.5)}
    s.add(s.x, scale(s, 0.25), s.scalar(1), *weights, bias, *result, check=require_terms, **settings)


@recipe("com.microsoft.MatMulIntegerToFloat", ranks=[2, 3], within=(-7, 7))
def matmul_to_float(s: Step) -> None:
    width = s.pick(*WIDTHS)
    weights, scales, zeros = weight_parts(s, [s.shape[-1], width], width, 0.1)
    bias = s.maybe(s.fresh(width, dtype=np.float32))
    s.add(s.x, weights, scale(s, 0.3), scales, s.maybe(s.scalar(1)), s.maybe(zeros), bias, check=require_terms)


@recipe("com.microsoft.DynamicQuantizeMatMul", ranks=[2, 3])
def dynamic_matmul(s: Step) -> None:
    width = s.pick(*WIDTHS)
    weights, scales, zeros = weight_parts(s, [s.shape[-1], width], width, 0.05)
    bias = s.maybe(s.fresh(width))
    s.add(s.x, weights, scales, s.maybe(zeros), bias, check=lambda given, _: require_clear_of_ties(given[0]))


@recipe("com.microsoft.QAttention", ranks=[3], within=(-7, 7))
def attention(s: Step) -> None:
    batch, tokens, width = s.shape
    heads, _, head_width = heads_of(s)
    weights, scales, zeros = weight_parts(s, [width, 3 * width], 3 * width, 0.2 / width**0.5)
    past = s.pick(None, s.fresh(2, batch, heads, 3, head_width, dtype=np.float32))
    keys = tokens + (3 if past else 0)
    lengths = np.array(s.several(batch, keys - tokens + 1, keys))
    mask = s.maybe(s.indices(s.pick(lengths, np.arange(keys) < lengths[:, None]), np.int32))
    operands = [s.x, weights, s.fresh(3 * width, dtype=np.float32), scale(s, 0.2), scales, mask]
    operands += [s.maybe(s.scalar(1)), s.maybe(zeros), past]
    settings: dict[str, Any] = {"num_heads": heads, "unidirectional": s.flag(), "scale": s.maybe(0.25)}

    # ONNX Runtime has no kernel for int8 inputs. The same values as uint8 give the same result.
    def unsigned(given: Operands) -> Operands:
        shifted = [*given, *[None] * (len(operands) - len(given))]
        for at in (0, 6) if s.dtype == np.int8 else ():
            shifted[at] = np.asarray(np.add(0 if (each := shifted[at]) is None else each, 8)).astype(np.uint8)
        return shifted

    arrays = unsigned([each.array if each else None for each in operands])
    given_settings = {name: value for name, value in settings.items() if value is not None}
    plain = oracle_for(s.operator, s.opset, arrays, [False] * len(arrays), 2 if past else 1, given_settings)
    s.add(*operands, oracle=lambda given: plain(unsigned(given)), check=require_terms, **settings)


@recipe("com.microsoft.QEmbedLayerNormalization", ranks=[2], within=CODES)
def embedding_norm(s: Step) -> None:
    words, width = s.shape
    ids, has_segments = s.indices([s.several(3, 0, words - 1)], np.int32), s.pick(True, False)
    tables = [s.x, codes(s, 4, width), codes(s, 2, width) if has_segments else None, codes(s, width), codes(s, width)]
    scales = [scale(s, 0.01 * s.between(1, 3)) if each else None for each in tables]
    zeros = [s.known(s.between(0, 60), s.dtype) if each else None for each in tables]
    segments = s.indices([[0, 1, 1]], np.int32) if has_segments else None
    s.add(ids, segments, *tables, s.maybe(s.indices([[1, 1, 0]], np.int32)), *scales, *zeros, outputs=2, epsilon=0.01)


@recipe("com.microsoft.DynamicQuantizeLSTM", ranks=[3])
def lstm(s: Step) -> None:
    steps, batch, width = s.shape
    direction, hidden = s.pick("forward", "reverse", "bidirectional"), s.pick(1, 3, 8)
    ways, dtype = 2 if direction == "bidirectional" else 1, s.pick(np.int8, np.uint8)
    each = s.pick([ways], [ways, 4 * hidden])
    operands = [
        s.x,
        *(s.fresh(ways, depth, 4 * hidden, low=-60, high=60, dtype=dtype) for depth in (width, hidden)),
        s.maybe(s.weights(ways, 8 * hidden, terms=2)),
        s.maybe(s.indices(s.several(batch, 1, steps), np.int32)),
        *(s.maybe(s.fresh(ways, batch, hidden)) for _ in range(2)),
        s.maybe(s.weights(ways, 3 * hidden, terms=4)),
    ]
    for depth in (width, hidden):
        scales = s.known(s.draft.numbers.uniform(0.01, 0.03, each) / depth**0.5, np.float32)
        operands += [scales, s.known(np.full(each, 30 if dtype == np.uint8 else 0), dtype)]
    outputs, settings = s.between(1, 3), {"direction": direction, "hidden_size": hidden}

    # ONNX Runtime also quantises the hidden state. test_tool_output.py shows how little that changes.
    def as_floats(given: Any) -> Operands:
        used = given[0] if given[4] is None else given[0][: given[4].max()]
        require_clear_of_ties(used)
        size = np.ptp(np.append(used, 0)) / 255
        matrices = (
            ((codes.astype(int) - zeros.reshape(ways, 1, -1)) * scales.reshape(ways, 1, -1)).swapaxes(1, 2)
            for codes, scales, zeros in [(given[1], *given[8:10]), (given[2], *given[10:12])]
        )
        floats = [np.rint(given[0] / size) * size, *matrices]
        return [*(np.ascontiguousarray(array, np.float32) for array in floats), *given[3:8]]

    arrays = as_floats([operand.array if operand else None for operand in operands])
    plain = oracle_for("LSTM", 21, arrays, [False] * len(arrays), outputs, settings)
    s.add(*operands, oracle=lambda given: plain(as_floats(given)), direction=direction, hidden_size=hidden)


@recipe("com.microsoft.MatMulBnb4", ranks=[2, 3])
def bnb4_matmul(s: Step) -> None:
    depth, width, block = s.shape[-1], s.pick(1, 5, 32), s.pick(16, 64)
    scales = s.weights(-(-depth * width // block), terms=depth)
    s.add(s.x, packed(s, -(-depth * width // 2)), scales, K=depth, N=width, block_size=block, quant_type=s.pick(0, 1))


# ONNX Runtime has no CPU kernels for the QOrdered operators.


@recipe("com.microsoft.QOrderedGelu", ranks=[3], within=CODES)
def ordered_gelu(s: Step) -> None:
    oracle = in_float64(s.dtype, lambda x, size, result: rounded(gelu(x * size) / result))
    s.add(s.x, scale(s, 0.03), scale(s, 0.027), order_X=1, order_Y=1, oracle=oracle)


@recipe("com.microsoft.QOrderedLayerNormalization", ranks=[3], within=CODES)
def ordered_layer_norm(s: Step) -> None:
    def formula(x: Array, size: Array, factor: Array, bias: Array, result: Array) -> Array:
        centred = (x - x.mean(-1, keepdims=True)) * size
        return rounded((centred / np.sqrt(centred.var(-1, keepdims=True) + 0.01) * factor + bias) / result)

    parameters = [s.fresh(s.shape[2], dtype=np.float32) for _ in range(2)]
    s.add(s.x, scale(s, 0.03), *parameters, scale(s, 0.05), epsilon=0.01, oracle=in_float64(s.dtype, formula))


def by_columns(weights: Array) -> Array:
    return weights.reshape(weights.shape[::-1]).T


@recipe("com.microsoft.QOrderedMatMul", ranks=[3], within=(-7, 7))
def ordered_matmul(s: Step) -> None:
    def formula(x: Array, size: Array, weights: Array, sizes: Array, result: Array, *terms: Array) -> Array:
        residual = terms[1] * terms[2] if len(terms) > 1 else 0
        return rounded((x @ by_columns(weights) * size * sizes + sum(terms[:1]) + residual) / result)

    width = s.pick(*WIDTHS)
    weights, sizes, _ = weight_parts(s, [s.shape[2], width], width, 0.11)
    terms = [s.fresh(width, dtype=np.float32), codes(s, *s.resized(2, width)), scale(s, 0.013)][: s.pick(0, 1, 3)]
    orders: dict[str, Any] = {"order_A": 1, "order_B": 0, "order_Y": 1}
    s.add(s.x, scale(s, 0.1), weights, sizes, scale(s, 0.07), *terms, oracle=in_float64(s.dtype, formula), **orders)


@recipe("com.microsoft.QOrderedAttention", ranks=[3], within=(-7, 7))
def ordered_attention(s: Step) -> None:
    batch, tokens, width = s.shape
    heads, _, head_width = heads_of(s)

    def formula(*given: Array) -> Array:
        def part(at: int) -> Any:
            y = given[0] @ by_columns(given[5 + at]) * given[1] * given[8 + at] + given[11 + at]
            return (rounded(y / given[2 + at]) * given[2 + at]).reshape(*y.shape[:2], heads, -1).swapaxes(1, 2)

        scores = rounded(part(0) @ part(1).swapaxes(2, 3) / given[14]) * given[14] / head_width**0.5
        shares = softmax(np.where(given[17][:, None, None] > 0, scores, -np.inf), -1)
        y = rounded(shares / given[15]) * given[15] @ part(2)
        return rounded(y.swapaxes(1, 2).reshape(given[0].shape) / given[16])

    weights, sizes, _ = zip(*(weight_parts(s, [width, width], width, 0.2 / width**0.5) for _ in range(3)), strict=True)
    biases = [s.fresh(width, dtype=np.float32) for _ in range(3)]
    mask = s.indices(np.arange(tokens) < np.array(s.several(batch, 1, tokens))[:, None], np.int32)
    first, last = ([scale(s, size) for size in each] for each in ([0.2, 0.031, 0.037, 0.041], [0.173, 0.0081, 0.029]))
    settings: dict[str, Any] = {"num_heads": heads, "order_input": 1, "order_weight": 0, "order_output": 1}
    s.add(s.x, *first, *weights, *sizes, *biases, *last, mask, oracle=in_float64(s.dtype, formula), **settings)
