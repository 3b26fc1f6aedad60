"""Recipes for reductions, scans, norms and losses."""

from typing import Any

import numpy as np

from tests.support.onnx_cases import Array
from tests.support.recipes.oracle import Operands
from tests.support.recipes.step import Step, recipe

AXES = range(1, 5)


@recipe("ReduceSum ReduceL1 ReduceL2 ReduceSumSquare", takes_empty=True)
@recipe("ReduceMean ReduceLogSumExp")
@recipe("ReduceProd ReduceLogSum", within=(0.8, 1.2), takes_empty=True)
@recipe("ReduceMin ReduceMax", exact=True)
def reduce(s: Step) -> None:
    axes = s.maybe(s.axes()) if s.rank else None
    if axes and not s.x.array.size:
        axes = [axis % s.rank for axis in axes]

    def check_empty(given: Operands, results: list[Array]) -> None:
        if np.asarray(given[0]).size == 0:
            # ONNX Runtime 1.30 ignores the negative axes of an empty tensor.
            s.require(all(axis >= 0 for axis in axes or []))
            # ONNX leaves the mean of nothing undefined. ONNX Runtime gives 0, and Reprise gives NaN, as NumPy does.
            s.require(s.operator != "ReduceMean" or results[0].size == 0)

    s.add(s.x, axes=axes, keepdims=s.flag(), noop_with_empty_axes=s.pick(None, None, 0, 1), check=check_empty)


@recipe("ArgMax ArgMin Hardmax", ranks=AXES, exact=True)
@recipe("Softmax LogSoftmax", ranks=AXES, takes_empty=True)
@recipe("LpNormalization", ranks=AXES)
def along_axis(s: Step) -> None:
    s.add(s.x, axis=s.maybe(s.axis()), keepdims=s.flag(), select_last_index=s.flag(), p=s.pick(None, 1, 2))


@recipe("CumSum", ranks=AXES, takes_empty=True)
@recipe("CumProd", ranks=AXES, within=(0.8, 1.2))
def scan(s: Step) -> None:
    s.add(s.x, axis=s.axis(), exclusive=s.flag(), reverse=s.flag())


@recipe("LayerNormalization RMSNormalization SimplifiedLayerNormalization", ranks=AXES)
def layer_norm(s: Step) -> None:
    axis = s.maybe(s.axis())
    shape = s.shape[-1 if axis is None else axis :]
    bias = s.maybe(s.fresh(*shape)) if s.operator == "LayerNormalization" else None
    s.add(s.x, s.fresh(*shape), bias, axis=axis, epsilon=s.maybe(0.01))


@recipe("com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization", ranks=[2, 3])
def skip_norm(s: Step) -> None:
    width = s.shape[-1]
    biases = [s.maybe(s.fresh(width)) for _ in range(1 if "Simplified" in s.operator else 2)]
    s.add(s.x, s.partner(s.shape.__eq__, s.shape), s.fresh(width), *biases, epsilon=s.maybe(0.01))


@recipe("com.microsoft.EmbedLayerNormalization", ranks=[2])
def embedding_norm(s: Step) -> None:
    words, width = s.shape
    ids = s.indices([s.several(3, 0, words - 1)], "int32")
    s.add(ids, None, s.x, s.fresh(4, width), None, s.fresh(width), s.fresh(width), outputs=2, epsilon=0.01)


@recipe("BatchNormalization", ranks=range(2, 6))
def batch_norm(s: Step) -> None:
    channels = s.shape[1]
    statistics = [s.fresh(channels), s.fresh(channels), s.fresh(channels), s.fresh(channels, low=0.5)]
    s.add(s.x, *statistics, epsilon=s.maybe(0.01), momentum=s.maybe(0.5))


@recipe("InstanceNormalization GroupNormalization", ranks=range(3, 6))
def group_norm(s: Step) -> None:
    groups = s.divisor(s.shape[1])
    count = groups if s.operator == "GroupNormalization" and s.opset < 21 else s.shape[1]
    scale, bias, epsilon = s.fresh(count), s.fresh(count), s.maybe(0.01)

    def normalize(given: list[Any]) -> list[Any]:
        """ONNX Runtime computes variance as E[x^2] - E[x]^2, which is mostly rounding error for few elements."""
        x, gain, shift = (each.astype(np.float64) for each in given)
        rows = x.reshape(len(x), groups, -1)
        rows = (rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + (epsilon or 1e-5))
        result = rows.reshape(len(x), count, -1) * gain[:, None] + shift[:, None]
        return [result.reshape(x.shape).astype(given[0].dtype)]

    oracle = normalize if s.operator == "GroupNormalization" else None
    s.add(s.x, scale, bias, num_groups=groups, epsilon=epsilon, oracle=oracle)


@recipe("MeanVarianceNormalization", ranks=[4])
def standardize(s: Step) -> None:
    # ONNX Runtime computes variance as E[x^2] - E[x]^2, which is mostly rounding error for few elements.
    s.require(s.shape[2] * s.shape[3] >= 8 and s.x.array.astype(float).std((2, 3)).min() > 0.3)
    s.add(s.x, axes=s.pick(None, [2, 3], [1, 2, 3]), epsilon=s.maybe(0.25))


@recipe("LRN", ranks=[4])
def local_norm(s: Step) -> None:
    s.add(s.x, size=s.pick(1, 3, 5), alpha=s.maybe(0.5), beta=s.maybe(0.5), bias=s.maybe(2.0))


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", ranks=range(2, 5))
def loss(s: Step) -> None:
    labels = s.indices(s.draft.numbers.integers(0, s.shape[1], [s.shape[0], *s.shape[2:]]))
    weights = s.maybe(s.fresh(s.shape[1], low=0.5))
    s.add(s.x, labels, weights, reduction=s.pick(None, "none", "sum", "mean"), ignore_index=s.maybe(1))
