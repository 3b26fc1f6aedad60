"""Recipes for matmuls, convolutions, pools and recurrent cells."""

import math
import string
from typing import Any

import numpy as np

from tests.support.recipes.step import Step, recipe

IMAGES = [3, 4, 4, 5]
WIDTHS = [1, 2, 3, 8, 16, 17, 40]


@recipe("MatMul", ranks=range(1, 5), takes_empty=True)
def matmul(s: Step) -> None:
    batch, width = s.broadcasting(s.shape[:-2]), s.pick(*WIDTHS)
    if s.rank > 1 and s.pick(True, False, False):
        depth = s.shape[-2]
        s.add(s.weights(*s.pick([depth], [*batch, width, depth]), terms=depth), s.x)
        return
    depth = s.shape[-1]
    earlier = [each for each in s.draft.results if each.array.dtype == s.dtype and each.shape[-2:-1] == [depth]]
    matrices = s.weights(*s.pick([depth], [depth, width], [depth, width], [*batch, depth, width]), terms=depth)
    s.add(s.x, s.pick(matrices, *earlier))


@recipe("Gemm com.microsoft.FusedGemm", ranks=[2])
def gemm(s: Step) -> None:
    transpose_a, transpose_b, width = s.flag(), s.flag(), s.pick(*WIDTHS)
    rows, depth = s.shape[::-1] if transpose_a else s.shape
    b = s.weights(*([width, depth] if transpose_b else [depth, width]), terms=depth)
    c = s.fresh(*s.broadcasting([rows, width]))
    factors: dict[str, Any] = {"alpha": s.maybe(0.5), "beta": s.maybe(-1.5)} if s.is_float else {}
    activation = s.pick("Relu", "Tanh", "Sigmoid")
    s.add(
        s.x,
        b,
        s.maybe(c) if s.opset >= 11 else c,
        transA=transpose_a,
        transB=transpose_b,
        activation=activation,
        **factors,
    )


@recipe("com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", ranks=range(2, 5))
def fused_matmul(s: Step) -> None:
    transpose_a, transpose_b, width = s.flag(), s.flag(), s.pick(*WIDTHS)
    depth = s.shape[-2 if transpose_a else -1]
    b = s.weights(*s.broadcasting(s.shape[:-2]), *([width, depth] if transpose_b else [depth, width]), terms=depth)
    s.add(s.x, b, transA=transpose_a, transB=transpose_b, alpha=s.maybe(0.5))


@recipe("Einsum", ranks=range(5))
def einsum(s: Step) -> None:
    """Up to three operands, with diagonals, an ellipsis, and an output that may be implied."""
    letters = s.shuffled(string.ascii_letters)
    hidden = s.pick(0, 0, s.between(0, s.rank))
    dots = "..." if hidden else ""
    extents: dict[str, int] = {}
    first = ""
    for extent in s.shape[hidden:]:
        first += s.pick(letters.pop(), *(letter for letter in first if extents[letter] == extent))
        extents[first[-1]] = extent
    extents |= {letters.pop(): s.between(1, 4) for _ in range(2)}
    terms, operands = [dots + first], [s.x]
    for _ in range(s.pick(0, 1, 1, 2)):
        term = "".join(s.shuffled(list(extents))[: s.between(0, 3)])
        own_dots, shape = s.pick("", dots), [extents[letter] for letter in term]
        terms.append(own_dots + term)
        operands.append(s.weights(*(s.shape[:hidden] if own_dots else []), *shape, terms=math.prod(shape)))
    used = s.shuffled(sorted(set("".join(terms)) - {"."}))
    kept = used[: s.between(0, len(used))]
    kept.insert(s.between(0, len(kept)), dots)
    equation = ",".join(terms) + s.pick("", "->" + "".join(kept), " -> " + "".join(kept))
    s.require(equation)

    # NumPy defines Einsum. ONNX Runtime refuses some of these equations.
    def compute(given: list[Any]) -> list[Any]:
        wide = np.einsum(equation, *(each.astype(np.float64 if s.is_float else np.int64) for each in given))
        return [np.asarray(wide).astype(s.dtype)]

    s.add(*operands, equation=equation, oracle=compute)


@recipe("Det", ranks=[2, 3], within=(-1, 1))
def determinant(s: Step) -> None:
    s.require(s.shape[-1] == s.shape[-2] <= 4)
    s.add(s.x)


def window(s: Step, dilates: bool = True, channels_last: bool = False) -> dict[str, Any]:
    """Attributes of a window that fits into the data. Its stride is at most its size."""
    extents = s.shape[1:-1] if channels_last else s.shape[2:]
    kernel = [s.between(1, min(extent, 3)) for extent in extents]
    automatic = s.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    dilations = [s.between(1, 2 if 2 * size - 1 <= extent else 1) for size, extent in zip(kernel, extents, strict=True)]
    return {
        "kernel_shape": kernel,
        "strides": s.maybe([s.between(1, size) for size in kernel]),
        "dilations": s.maybe(dilations) if dilates and not automatic else None,
        "pads": None if automatic else s.maybe([s.between(0, size - 1) for size in kernel * 2]),
        "auto_pad": automatic,
    }


@recipe("Conv ConvTranspose com.microsoft.FusedConv", ranks=IMAGES)
def convolution(s: Step) -> None:
    settings, channels = window(s), s.shape[1]
    groups = s.pick(1, channels, s.divisor(channels))
    filters, kernel = groups * s.pick(1, 1, 2, 5), settings["kernel_shape"]
    shape = [channels, filters // groups] if s.operator == "ConvTranspose" else [filters, channels // groups]
    weights = s.weights(*shape, *kernel, terms=channels // groups * math.prod(kernel))
    settings |= {"kernel_shape": s.maybe(kernel), "group": groups if groups > 1 else None, "activation": "Relu"}
    s.add(s.x, weights, s.maybe(s.fresh(filters)), **settings)


@recipe("DeformConv", ranks=[4])
def deformable(s: Step) -> None:
    batch, channels, rows, columns = s.shape
    s.require(rows > 1 and columns > 1)
    s.add(s.x, s.weights(2, channels, 2, 2, terms=4 * channels), s.fresh(batch, 8, rows - 1, columns - 1))


@recipe("CausalConvWithState com.microsoft.CausalConvWithState", ranks=[3])
def causal(s: Step) -> None:
    batch, channels, size = s.shape[0], s.shape[1], s.between(2, 4)
    dilation = s.maybe(2) if s.operator == "CausalConvWithState" and s.opset >= 29 else None
    weights, past = s.weights(channels, 1, size, terms=size), s.fresh(batch, channels, (size - 1) * (dilation or 1))
    activation = s.pick(None, "silu")
    s.add(s.x, weights, s.maybe(s.fresh(channels)), s.maybe(past), outputs=2, activation=activation, dilation=dilation)


@recipe("AveragePool LpPool", ranks=IMAGES)
@recipe("MaxPool", ranks=IMAGES, exact=True)
def pool(s: Step) -> None:
    settings = window(s)
    outputs = s.pick(1, 2) if s.operator == "MaxPool" and s.opset >= 8 else 1
    ceil_mode = None if settings["auto_pad"] else s.flag()
    s.add(s.x, outputs=outputs, ceil_mode=ceil_mode, count_include_pad=s.flag(), p=s.pick(None, 1, 3), **settings)


@recipe("GlobalAveragePool GlobalLpPool", ranks=IMAGES)
@recipe("GlobalMaxPool", ranks=IMAGES, exact=True)
def global_pool(s: Step) -> None:
    s.add(s.x, p=s.pick(None, 1, 3))


@recipe("RNN GRU LSTM", ranks=[3])
def recurrent(s: Step) -> None:
    steps, batch, width = s.shape
    direction, hidden = s.pick(None, "forward", "reverse", "bidirectional"), s.pick(1, 3, 8)
    ways, gates = 2 if direction == "bidirectional" else 1, hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[s.operator]
    s.add(
        s.x,
        s.weights(ways, gates, width, terms=width),
        s.weights(ways, gates, hidden, terms=hidden),
        outputs=s.between(1, 3 if s.operator == "LSTM" else 2),
        B=s.maybe(s.weights(ways, 2 * gates, terms=2)),
        sequence_lens=s.maybe(s.indices(s.several(batch, 1, steps), np.int32)),
        initial_h=s.maybe(s.fresh(ways, batch, hidden)),
        initial_c=s.maybe(s.fresh(ways, batch, hidden)),
        P=s.maybe(s.weights(ways, 3 * hidden, terms=4)),
        direction=direction,
        hidden_size=hidden,
        linear_before_reset=s.flag(),
    )
