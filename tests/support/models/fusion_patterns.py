"""A small model for each of 36 subgraphs that other runtimes fuse by hand, with the kernels that it takes here."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from tests.support.comparing import random
from tests.support.onnx_graph import Graph

FLOAT, HALF, INT64 = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64
BATCH = 24


class Formulas(Graph):
    """g.Add(x, 1.0) is a node: Python's floats become float32 constants, and its integers and lists int64 ones."""

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def plain(operand: Any) -> Any:
            if isinstance(operand, float):
                return self.constant(operand, np.float32)
            return self.constant(operand, np.int64) if isinstance(operand, int | list) else operand

        return lambda *operands, **attributes: self.node(operator, *map(plain, operands), **attributes)

    def data(self, *shape: int, **options: Any) -> str:
        return self.input(random(*shape, seed=len(self.inputs), **options))

    def ids(self, *shape: int, low: int = -3, high: int = 40) -> str:
        return self.data(*shape, dtype=np.int64, low=low, high=high)

    def weight(self, *shape: int) -> str:
        return self.constant(random(*shape, low=-0.3, high=0.3, seed=100 + len(self.constants)))

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        return self.Gemm(x, self.weight(inputs, outputs), self.weight(outputs))

    def cut(self, x: str, axis: int, start: int, end: int) -> str:
        return self.Slice(x, [start], [end], [axis])

    def split(self, x: str, axis: int, sizes: list[int]) -> list[str]:
        return self.node_outputs("Split", x, self.constant(sizes, np.int64), outputs=len(sizes), axis=axis)

    def stack(self, parts: Iterable[str], axis: int) -> str:
        return self.Concat(*(self.Unsqueeze(part, [axis]) for part in parts), axis=axis)

    def modulo(self, x: str, divisor: int) -> str:
        return self.Sub(x, self.Mul(self.Div(x, divisor), divisor))


Outputs = str | Sequence[str]
Build = Callable[[Formulas], Outputs]
PATTERNS: list[tuple[int, Build, int]] = []
"""Each pattern's number, the function that builds it, and the most kernels that it may take."""


def pattern(number: int, kernels: int) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        PATTERNS.append((number, build, kernels))
        return build

    return register


def model_of(build: Build) -> Formulas:
    graph = Formulas()
    results = build(graph)
    for name in [results] if isinstance(results, str) else results:
        graph.output(name)
    return graph


@pattern(1, kernels=3)
def multi_kqv_mha_output_projection(g: Formulas) -> Outputs:
    tokens = g.data(2, 32, 32)
    branches = [g.split(g.MatMul(g.cut(tokens, 1, at, at + 16), g.weight(32, 96)), 2, [32] * 3) for at in (0, 16)]
    q, k, v = (g.Concat(*parts, axis=1) for parts in zip(*branches, strict=True))
    attended = g.Reshape(g.node("com.microsoft.MultiHeadAttention", q, k, v, num_heads=2), [64, 32])
    picked = g.Gather(attended, g.ids(32, low=0, high=64))
    return g.Concat(*(g.linear(g.cut(picked, 0, at, at + 16), 32, 32) for at in (0, 16)), axis=0)


@pattern(2, kernels=3)
def qkv_attention_output_projection(g: Formulas) -> Outputs:
    x = g.Unsqueeze(g.data(BATCH, 32), [0])
    attended = g.node("com.microsoft.Attention", x, g.weight(32, 96), g.weight(96), num_heads=2)
    return g.linear(g.Reshape(attended, [BATCH, 32]), 32, 32)


@pattern(3, kernels=1)
def scaled_dot_product_attention(g: Formulas) -> Outputs:
    scores = g.Einsum(g.data(2, 2, 20, 16), g.data(2, 2, 20, 16), equation="bhid,bhjd->bhij")
    keep = g.input(np.tril(np.ones((20, 20), np.float32)))
    masked = g.Add(g.Mul(g.Div(scores, 4.0), keep), g.Mul(g.Sub(keep, 1.0), 1e4))
    return g.MatMul(g.Softmax(masked), g.data(2, 2, 20, 16))


@pattern(4, kernels=1)
def generate_custom_mask(g: Formulas) -> Outputs:
    rows, columns = g.Reshape(g.Range(0, 40, 1), [1, 40, 1]), g.Reshape(g.Range(0, 40, 1), [1, 1, 40])
    user, history = g.ids(3, 1, 1, low=2, high=10), g.ids(3, 1, 1, low=12, high=30)
    times = g.ids(3, 40)
    earlier = g.LessOrEqual(g.Unsqueeze(times, [1]), g.Unsqueeze(times, [2]))
    in_history = g.And(g.GreaterOrEqual(columns, user), g.Less(columns, history))
    is_target = g.And(g.GreaterOrEqual(rows, history), g.Equal(rows, columns))
    mask = g.Or(g.Or(g.Less(columns, user), g.And(in_history, earlier)), is_target)
    return g.Cast(g.cut(mask, 1, 8, 40), to=FLOAT)


@pattern(5, kernels=3)
def mixture_of_experts(g: Formulas) -> Outputs:
    x = g.data(BATCH, 32)
    experts = [g.Relu(g.linear(g.Relu(g.linear(x, 32, 48)), 48, 16)) for _ in range(4)]
    return g.ReduceSum(g.Mul(g.stack(experts, 1), g.data(BATCH, 4, 1)), [1], keepdims=0)


@pattern(6, kernels=3)
def split_sequence_mixture_of_experts(g: Formulas) -> Outputs:
    x = g.data(48, 32)
    parts = [g.cut(x, 0, at, at + 16) for at in (0, 16, 32)]
    sums = [g.Add(g.linear(g.Relu(g.linear(part, 32, 64)), 64, 32), part) for part in parts]
    return g.Concat(*(g.LayerNormalization(each, g.weight(32), g.weight(32)) for each in sums), axis=0)


@pattern(7, kernels=3)
def parallel_einsum_activation(g: Formulas) -> Outputs:
    x = g.data(BATCH, 32, 8)

    def branch() -> str:
        y = x
        for inputs, outputs in ((32, 16), (16, 16)):
            y = g.Tanh(g.Einsum(g.weight(outputs, inputs), y, equation="ij,bjk->bik"))
        return g.Mul(g.Add(g.Einsum(g.weight(32, 16), y, equation="ij,bjk->bik"), g.weight(32, 1)), x)

    return g.Concat(*(branch() for _ in range(3)), axis=2)


@pattern(8, kernels=1)
def cast_rms_norm(g: Formulas) -> Outputs:
    x = g.Cast(g.data(BATCH, 80, dtype=np.float16), to=FLOAT)
    normal = g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-6)))
    return g.Mul(g.Cast(normal, to=HALF), g.constant(random(80, dtype=np.float16)))


@pattern(9, kernels=1)
def rms_norm(g: Formulas) -> Outputs:
    x = g.data(BATCH, 80)
    return g.Mul(g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), 1e-6))), g.weight(80))


@pattern(10, kernels=1)
def centered_reduce(g: Formulas) -> Outputs:
    x = g.data(BATCH, 12, low=0.5, high=1.5)
    centred = g.Sub(x, g.ReduceProd(x, [1]))
    return g.ReduceSum(g.Mul(centred, centred), [1])


@pattern(10, kernels=1)
def centered_reduce_with_both_results(g: Formulas) -> Outputs:
    x = g.data(BATCH, 200)
    first = g.ReduceSum(x, [1])
    centred = g.Sub(x, first)
    return first, g.ReduceSum(g.Mul(centred, centred), [1])


@pattern(11, kernels=12)
def segment_max_broadcast(g: Formulas) -> Outputs:
    """Each value goes to its own column in its segment's row of a table, whose rows are reduced and read back."""
    values = g.data(BATCH)
    unique, _, segments, _ = g.node_outputs("Unique", g.ids(BATCH, low=0, high=6), outputs=4, sorted=0)
    ordered, order = g.node_outputs("TopK", segments, g.constant([BATCH]), outputs=2, largest=0)
    places = g.stack([ordered, g.Range(0, BATCH, 1)], 1)
    lowest = g.ConstantOfShape(g.Concat(g.Shape(unique), [BATCH], axis=0), value=np.array([-1e30], np.float32))
    table = g.ScatterND(lowest, places, g.Gather(values, order))
    return g.Gather(g.ReduceMax(table, [1], keepdims=0), segments)


@pattern(12, kernels=1)
def rank_calibration(g: Formulas) -> Outputs:
    buckets = g.Floor(g.Mul(g.data(BATCH, 1, low=0, high=1), 20.0))
    below = g.Cast(g.LessOrEqual(g.constant(np.arange(20), np.float32), buckets), to=FLOAT)
    p = g.Clip(g.ReduceSum(g.Mul(below, g.data(BATCH, 20, low=0, high=0.08)), [1]), 1e-3, 0.999)
    return g.Log(g.Div(p, g.Sub(1.0, p)))


@pattern(13, kernels=1)
def target_id_count_embedding(g: Formulas) -> Outputs:
    ids = g.ids(BATCH, 200, high=9)
    hits = g.And(g.Equal(ids, g.ids(BATCH, 1, high=9)), g.Greater(ids, 0))
    return g.Gather(g.weight(19, 16), g.Min(g.ReduceSum(g.Cast(hits, to=INT64), [1], keepdims=0), 18))


@pattern(14, kernels=4)
def masked_embedding_lookup(g: Formulas) -> Outputs:
    ids = g.ids(BATCH, low=-20)
    valid = g.Transpose(g.NonZero(g.GreaterOrEqual(ids, 0)))
    rows = g.Gather(g.weight(40, 16), g.Gather(ids, g.Squeeze(valid, [1])))
    return g.ScatterND(g.ConstantOfShape([BATCH, 16]), valid, rows)


def replace_invalid(g: Formulas, ids: str) -> str:
    invalid = g.LessOrEqual(ids, 0)
    return g.Add(g.Mul(g.Cast(g.Not(invalid), to=INT64), ids), g.Mul(g.Cast(invalid, to=INT64), 7))


@pattern(15, kernels=1)
def sparse_id_to_mask(g: Formulas) -> Outputs:
    return g.Cast(g.Equal(replace_invalid(g, g.ids(BATCH, 1, high=12)), g.ids(BATCH, 30, high=12)), to=FLOAT)


@pattern(16, kernels=1)
def bucketize_gather(g: Formulas) -> Outputs:
    ids = g.ids(BATCH, 1, low=-200, high=1000)
    bucket = g.Mul(g.Add(g.modulo(ids, 31), 1), g.Cast(g.Greater(ids, 0), to=INT64))
    return g.Squeeze(g.Gather(g.weight(32, 16), bucket), [1])


@pattern(17, kernels=1)
def log_bucketize_gather(g: Formulas) -> Outputs:
    x = g.data(BATCH, 5, low=-100, high=1200)
    bucket = g.Cast(g.Floor(g.Div(g.Log(g.Clip(x, 1.0, 1000.0)), 0.5)), to=INT64)
    return g.Gather(g.weight(16, 8), g.Where(g.Less(x, 1.0), 0, g.Where(g.Greater(x, 1000.0), 15, g.Add(bucket, 1))))


@pattern(18, kernels=1)
def modulo_gather(g: Formulas) -> Outputs:
    ids = g.ids(BATCH, 9, low=0, high=60)
    return g.Gather(g.weight(14, 16), g.Mul(g.Add(g.modulo(ids, 13), 1), g.Cast(g.Not(g.Equal(ids, 0)), to=INT64)))


@pattern(19, kernels=1)
def replace_invalid_id(g: Formulas) -> Outputs:
    return replace_invalid(g, g.ids(BATCH, 30))


@pattern(20, kernels=1)
def math_concat_log(g: Formulas) -> Outputs:
    return g.Mul(g.Log(g.Add(g.Max(g.Concat(g.data(BATCH, 5), g.data(BATCH, 8), axis=1), 0.0), 1.0)), 0.3)


@pattern(21, kernels=1)
def split_unsqueeze_concat(g: Formulas) -> Outputs:
    return g.Transpose(
        g.stack(g.split(g.Reshape(g.data(BATCH, 240), [BATCH, 5, 48]), 2, [8] * 6), 0), perm=[1, 0, 3, 2]
    )


def reduced_pieces(g: Formulas) -> list[str]:
    pieces = g.split(g.data(BATCH, 24, 16, low=0.5, high=1.5), 1, [3, 5, 7, 9])
    return [(g.ReduceMean if at % 2 else g.ReduceProd)(piece, [1], keepdims=0) for at, piece in enumerate(pieces)]


@pattern(22, kernels=1)
def split_reduce(g: Formulas) -> Outputs:
    return reduced_pieces(g)


@pattern(22, kernels=1)
def split_reduce_joined(g: Formulas) -> Outputs:
    return g.Tanh(g.Concat(*reduced_pieces(g), axis=1))


@pattern(22, kernels=1)
def split_reduce_of_unlike_lengths(g: Formulas) -> Outputs:
    return [g.ReduceMean(piece, [1]) for piece in g.split(g.data(3, 2310), 1, [10, 300, 2000])]


@pattern(22, kernels=1)
def split_reduce_joined_with_other_features(g: Formulas) -> Outputs:
    return g.Concat(*reduced_pieces(g), g.data(BATCH, 37), axis=1)


@pattern(23, kernels=1)
def concat_matmul(g: Formulas) -> Outputs:
    return g.MatMul(g.Concat(*(g.data(BATCH, width) for width in (8, 16, 3, 21, 8, 8)), axis=1), g.weight(64, 32))


def regrouped(g: Formulas) -> list[str]:
    return g.split(g.Concat(*(g.data(BATCH, width) for width in (8, 16, 3, 21, 9, 7)), axis=1), 1, [8] * 8)


@pattern(24, kernels=1)
def concat_split(g: Formulas) -> Outputs:
    pieces = regrouped(g)
    return g.Sum(*pieces[:3]), g.Concat(pieces[6], pieces[3], axis=1), pieces[4], pieces[5], pieces[7]


@pattern(24, kernels=1)
def concat_split_sum(g: Formulas) -> Outputs:
    return g.Sum(*regrouped(g))


@pattern(25, kernels=1)
def split_concat(g: Formulas) -> Outputs:
    pieces = g.split(g.Reshape(g.data(BATCH, 240), [BATCH, 5, 48]), 2, [8] * 6)
    return g.Transpose(g.Concat(*pieces, axis=0), perm=[0, 2, 1])


@pattern(26, kernels=2)
def swiglu(g: Formulas) -> Outputs:
    x = g.data(BATCH, 32)
    gate = g.MatMul(x, g.weight(32, 64))
    return g.MatMul(g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.MatMul(x, g.weight(32, 64))), g.weight(64, 32))


@pattern(27, kernels=1)
def parallel_matmul_concat(g: Formulas) -> Outputs:
    x = g.data(BATCH, 32)
    return g.stack([g.MatMul(x, g.weight(32, 16)) for _ in range(4)], 1)


@pattern(28, kernels=1)
def parallel_linear(g: Formulas) -> Outputs:
    x = g.data(BATCH, 32)
    return [
        g.Relu(g.Add(g.MatMul(x, g.weight(32, 16)), g.weight(16))),
        g.Relu(g.linear(x, 32, 16)),
        g.linear(x, 32, 16),
    ]


@pattern(29, kernels=1)
def strided_view(g: Formulas) -> Outputs:
    matmul = g.MatMul(g.data(48, 32), g.weight(32, 16))
    return g.Concat(*(g.cut(matmul, 0, at, at + 16) for at in (0, 16, 32)), axis=1)


@pattern(30, kernels=1)
def shape_reshape(g: Formulas) -> Outputs:
    x, y = g.data(BATCH, 32), g.data(BATCH * 4, 8)
    batch = g.Cast(g.Gather(g.Cast(g.Shape(x), to=TensorProto.INT32), [0]), to=INT64)
    shape = g.Concat(batch, [2, -1], axis=0)
    return g.Reshape(x, shape), g.Reshape(y, shape)


@pattern(31, kernels=1)
def tile_concat(g: Formulas) -> Outputs:
    return g.Concat(*(g.Tile(g.data(1, width), [BATCH, 1]) for width in (4, 16, 7, 1, 32, 8)), axis=1)


def slices_and_fills(g: Formulas, count: int) -> str:
    sources = [g.data(BATCH, 400) for _ in range(3)]
    parts = [g.cut(sources[at % 3], 1, at, at + 1 + at % 5) for at in range(count)]
    parts[::7] = [g.ConstantOfShape([BATCH, 4])] * len(parts[::7])
    return g.Concat(*parts, axis=1)


@pattern(32, kernels=1)
def slice_concat(g: Formulas) -> Outputs:
    return slices_and_fills(g, 12)


@pattern(32, kernels=1)
def slice_concat_of_hundreds(g: Formulas) -> Outputs:
    return slices_and_fills(g, 300)


@pattern(33, kernels=1)
def concat_reshape(g: Formulas) -> Outputs:
    return g.Reshape(g.Unsqueeze(g.Concat(*(g.data(BATCH, 16) for _ in range(5)), axis=1), [1]), [BATCH, 10, 8])


@pattern(34, kernels=1)
def gemm_activation(g: Formulas) -> Outputs:
    return g.LeakyRelu(g.Reshape(g.linear(g.Reshape(g.data(4, 6, 32), [24, 32]), 32, 48), [4, 6, 48]))


@pattern(35, kernels=1)
def fused_gemm(g: Formulas) -> Outputs:
    return g.Sigmoid(g.Add(g.MatMul(g.data(4, 6, 32), g.weight(32, 48)), g.weight(48)))


@pattern(36, kernels=1)
def silu(g: Formulas) -> Outputs:
    x = g.data(BATCH, 50)
    return g.Mul(x, g.Sigmoid(x))
