"""Writes a small case of each kernel template into FOLDER, with ONNX Runtime's results.

The extents fill no tile or wave evenly, and most kernels get several blocks.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.onnx_cases import Array
from tests.support.onnx_graph import Graph

HALF = np.float16


def noise(*shape: int, dtype: Any = np.float32, size: float = 1) -> Array:
    return np.random.default_rng(shape).uniform(-size, size, shape).astype(dtype)


def maps(g: Graph) -> None:
    rows = g.node("Gather", noise(50, 37), np.arange(-20, 20))
    g.output(g.node("Tanh", g.node("Concat", g.node("Transpose", rows), noise(3, 40), axis=0)))
    g.case("Mul", noise(33, 72, dtype=HALF), noise(72, dtype=HALF))


def rows(g: Graph) -> None:
    g.case("Softmax", noise(19, 7))
    g.case("LayerNormalization", noise(5, 1100), noise(1100))
    g.case("ReduceSum", noise(300, 33), g.constant([0]))
    g.case("ArgMax", noise(2, 70_001), axis=1)


def matmuls(g: Graph) -> None:
    g.case("MatMul", noise(3, 37, 70), noise(70, 45))
    g.case("MatMul", noise(37, 300, dtype=HALF), g.constant(noise(300, 45, dtype=HALF, size=0.1)))
    g.case("Conv", noise(1, 8, 13, 11), g.constant(noise(20, 8, 3, 3)), pads=[1, 1, 1, 1])


def large_matmuls(g: Graph) -> None:
    g.case("MatMul", noise(1100, 200, dtype=HALF), g.constant(noise(200, 1000, dtype=HALF, size=0.1)))


def chains(g: Graph) -> None:
    for dtype in (np.float32, HALF):
        x = g.input(noise(1, 16, 75, dtype=dtype))
        for dilation in (1, 2, 4):
            weights = g.constant(noise(16, 16, 3, dtype=dtype, size=0.1))
            x = g.node("Tanh", g.node("Conv", x, weights, dilations=[dilation]))
        g.output(x)


def attention(g: Graph) -> None:
    for dtype in (np.float32, HALF):
        queries, keys, values = (noise(2, *shape, dtype=dtype, size=0.5) for shape in [(37, 32), (32, 70), (70, 32)])
        g.case("MatMul", g.node("Softmax", g.node("MatMul", queries, keys)), values)


def attend(g: Graph, heads: int, queries: int, keys: int, dtype: Any) -> None:
    """Each query sees the keys up to its own."""
    q, k, v = (noise(heads, *shape, dtype=dtype, size=0.5) for shape in [(queries, 64), (64, keys), (keys, 64)])
    mask = np.triu(np.full((queries, keys), -np.inf), 1 + keys - queries)
    g.case("MatMul", g.node("Softmax", g.node("Add", g.node("MatMul", q, k), g.constant(mask, dtype))), v)


def banded_attention(g: Graph) -> None:
    attend(g, 1, 150, 150, HALF)


def long_reductions(g: Graph) -> None:
    g.case("InstanceNormalization", noise(1, 2, 250, 271), noise(2), noise(2))


def multiply_codes(g: Graph, rows: int, length: int, columns: int) -> None:
    codes = noise(rows, length, size=127, dtype=np.int8), g.constant(noise(length, columns, size=127, dtype=np.int8))
    g.case("MatMulInteger", *codes, g.constant(3, np.int8))


def int8_matmuls(g: Graph) -> None:
    multiply_codes(g, 37, 300, 45)


def persistent_matmuls(g: Graph) -> None:
    multiply_codes(g, 1100, 272, 1000)
    for dtype in (np.float32, HALF):
        g.case("MatMul", noise(197, 3072, dtype=dtype), g.constant(noise(3072, 760, dtype=dtype, size=0.02)))
        x = g.node("Transpose", noise(1, 190, 187, 64, dtype=dtype), perm=[0, 3, 1, 2])
        y = g.node("Conv", x, g.constant(noise(64, 64, 3, 3, dtype=dtype, size=0.05)), pads=[1, 1, 1, 1])
        g.case("Transpose", y, perm=[0, 2, 3, 1])


def long_attention(g: Graph) -> None:
    for dtype in (np.float32, HALF):
        attend(g, 12, 777, 777, dtype)
    attend(g, 2, 4, 3001, HALF)


def wide_recurrence(g: Graph) -> None:
    weights = [g.constant(noise(1, 4 * 384, depth, size=depth**-0.5)) for depth in (5, 384)]
    g.case("LSTM", noise(7, 1, 5), *weights, outputs=2, hidden_size=384)


def packed_weights(g: Graph) -> None:
    weights = g.constant(np.random.default_rng(0).integers(0, 256, (45, 4, 16)), np.uint8)
    scales = g.constant(noise(45 * 4, size=0.1))
    for tokens in (1, 37):
        g.case("com.microsoft.MatMulNBits", noise(tokens, 128), weights, scales, K=128, N=45, bits=4, block_size=32)


def gated_layer(g: Graph) -> None:
    x = g.node("LayerNormalization", noise(1, 128, dtype=HALF), g.constant(noise(128, dtype=HALF)))
    sizes = {"K": 128, "N": 45, "bits": 4, "block_size": 32}
    scales = g.constant(noise(45 * 4, dtype=HALF, size=0.02))
    weights = (g.constant(np.random.default_rng(seed).integers(0, 256, (45, 4, 16)), np.uint8) for seed in range(2))
    gate, up = (g.node("com.microsoft.MatMulNBits", x, each, scales, **sizes) for each in weights)
    g.output(g.node("Mul", g.node("Sigmoid", gate), up))


def scans(g: Graph) -> None:
    g.case("CumSum", noise(2, 9001, size=0.1), g.constant(1))
    g.case("CumSum", noise(50, 70), g.constant(0))


def sorts(g: Graph) -> None:
    for length, count in ((300, 3), (300, 200), (9001, 9001)):
        g.case("TopK", noise(2, length), g.constant([count]), outputs=2)


def scatters(g: Graph) -> None:
    places = np.random.default_rng(0).integers(0, 3000, 5001)
    g.case("ScatterElements", noise(3000), places, noise(5001), reduction="add")


def recurrences(g: Graph) -> None:
    for operator, gates, width in (("LSTM", 4, 40), ("GRU", 3, 9), ("RNN", 1, 70), ("LSTM", 4, 130)):
        weights = [g.constant(noise(2, gates * width, depth, size=depth**-0.5)) for depth in (5, width)]
        g.case(operator, noise(11, 3, 5), *weights, outputs=2, hidden_size=width, direction="bidirectional")


def linear_attention(g: Graph) -> None:
    queries, keys, values = (noise(2, 19, 2 * width, size=0.3) for width in (40, 40, 9))
    decays, rates = -np.abs(noise(2, 19, 2)), np.abs(noise(2, 19, 2))
    operands = [queries, keys, values, None, decays, rates]
    g.case("com.microsoft.LinearAttention", *operands, outputs=2, q_num_heads=2, kv_num_heads=2)


def fourier(g: Graph) -> None:
    for length in (60, 1024):
        g.case("DFT", noise(3, length, 2, size=1 / math.sqrt(length)))


def roi_align(g: Graph) -> None:
    corners = np.sort(np.abs(noise(5, 2, 2, size=12)), 1).reshape(5, 4)
    g.case("RoiAlign", noise(2, 3, 13, 14), corners, np.arange(5) % 2, output_height=3, output_width=2)


def suppression(g: Graph) -> None:
    limits = g.constant([50]), g.constant([0.3], np.float32)
    g.case("NonMaxSuppression", noise(1, 300, 4), noise(1, 2, 300), *limits)


# These cases have no cut, so they can share one graph that `reprise compile` accepts.
UNCUT: list[Callable[[Graph], None]] = [
    maps,
    rows,
    matmuls,
    large_matmuls,
    chains,
    attention,
    banded_attention,
    long_reductions,
    int8_matmuls,
    packed_weights,
    gated_layer,
    scans,
    sorts,
    scatters,
    recurrences,
    linear_attention,
    fourier,
    roi_align,
]
# These have templates of their own only on sm_90.
LARGE = [persistent_matmuls, long_attention, wide_recurrence]
CASES = [*UNCUT, suppression]


def write_case(folder: Path, graph: Graph) -> Path:
    has_float16 = any(value.dtype == HALF for value in graph.results().values())
    return graph.write(folder, rtol=2e-3, atol=2e-3 if has_float16 else 1e-4)


def write_together(folder: Path) -> Path:
    graph = Graph()
    for case in UNCUT:
        case(graph)
    return write_case(folder, graph)


def write_apart(folder: Path, cases: list[Callable[[Graph], None]]) -> None:
    """Writes each output as a case of its own. In one model, horizontal fusion could change their block sizes."""
    for case in cases:
        case(graph := Graph())
        names = list(graph.outputs)
        for number, node in enumerate(node for node in graph.nodes if node.output[0] in names):
            graph.outputs = dict.fromkeys(node.output)
            write_case(folder / f"{case.__name__}_{number}", graph)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write_apart(parser.parse_args().folder, CASES + LARGE)
