"""Writes a small decoder with a key-value cache and random weights, as an exporter would: shape arithmetic and all.

python3 -m benchmarks.decoder decoder.onnx
reprise-growth-bench decoder.onnx 0 200
"""

import argparse
from pathlib import Path

import numpy as np
import onnx

from tests.support.onnx_graph import Graph

VOCABULARY = 1000
POSITIONS = 4096


class Decoder:
    """GPT-2's layers, for one token at a time."""

    def __init__(self, width: int, heads: int, dtype: str) -> None:
        self.graph = Graph(opset=17)
        self.width = width
        self.heads = heads
        self.dtype = np.dtype(dtype)
        self.random = np.random.default_rng(0)
        self.caches: list[str] = []

    def weights(self, *shape: int, scale: float = 0.1) -> str:
        return self.graph.constant(self.random.normal(0, scale, shape), self.dtype)

    def integers(self, *values: int) -> str:
        return self.graph.constant(values, np.int64)

    def linear(self, x: str, rows: int, columns: int) -> str:
        matmul = self.graph.node("MatMul", x, self.weights(rows, columns, scale=rows**-0.5))
        return self.graph.node("Add", matmul, self.weights(columns))

    def norm(self, x: str) -> str:
        return self.graph.node("LayerNormalization", x, self.weights(self.width, scale=1), self.weights(self.width))

    def gelu(self, x: str) -> str:
        node, constant = self.graph.node, self.graph.constant
        error = node("Erf", node("Div", x, constant(2**0.5, self.dtype)))
        return node("Mul", node("Mul", x, constant(0.5, self.dtype)), node("Add", error, constant(1, self.dtype)))

    def cache(self) -> str:
        self.caches.append(self.graph.input(np.zeros((1, self.heads, 1, self.width // self.heads), self.dtype)))
        return self.caches[-1]

    def attention(self, x: str, pasts: list[str], mask: str) -> str:
        node = self.graph.node
        leading = node("Slice", node("Shape", x), self.integers(0), self.integers(2))
        shape = node("Concat", leading, self.integers(self.heads, -1), axis=0)
        parts = self.graph.node_outputs("Split", self.linear(x, self.width, 3 * self.width), outputs=3, axis=2)
        query, *news = (node("Transpose", node("Reshape", part, shape), perm=[0, 2, 1, 3]) for part in parts)
        keys, values = (node("Concat", past, new, axis=2) for past, new in zip(pasts, news, strict=True))
        for present in (keys, values):
            self.graph.output(present)
        scores = node("MatMul", query, node("Transpose", keys, perm=[0, 1, 3, 2]))
        scaled = node("Mul", scores, self.graph.constant((self.width // self.heads) ** -0.5, self.dtype))
        mixed = node("MatMul", node("Softmax", node("Add", scaled, mask)), values)
        joined = node("Reshape", node("Transpose", mixed, perm=[0, 2, 1, 3]), node("Shape", x))
        return self.linear(joined, self.width, self.width)

    def model(self, layers: int) -> onnx.ModelProto:
        node, constant = self.graph.node, self.graph.constant
        token = self.graph.input(np.zeros((1, 1), np.int64))
        pasts = [[self.cache(), self.cache()] for _ in range(layers)]
        past = node("Gather", node("Shape", pasts[0][0]), constant(2))
        total = node("Add", past, constant(1))
        position = node("Range", past, total, constant(1))
        visible = node("LessOrEqual", node("Range", constant(0), total, constant(1)), position)
        mask = node("Where", visible, constant(0, self.dtype), constant(-1e4, self.dtype))
        x = node("Gather", self.weights(VOCABULARY, self.width), token)
        x = node("Add", x, node("Gather", self.weights(POSITIONS, self.width), position))
        for layer in pasts:
            x = node("Add", x, self.attention(self.norm(x), layer, mask))
            hidden = self.gelu(self.linear(self.norm(x), self.width, 4 * self.width))
            x = node("Add", x, self.linear(hidden, 4 * self.width, self.width))
        self.graph.output(self.linear(self.norm(x), self.width, VOCABULARY))
        model = self.graph.model()
        for value in model.graph.input:
            if value.name in self.caches:
                value.type.tensor_type.shape.dim[2].dim_param = "past"
        return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--heads", type=int, default=6)
    parser.add_argument("--type", choices=["float16", "float32"], default="float16")
    options = parser.parse_args()
    onnx.save(Decoder(options.width, options.heads, options.type).model(options.layers), options.path)


if __name__ == "__main__":
    main()
