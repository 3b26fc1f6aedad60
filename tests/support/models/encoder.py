"""A transformer's encoder layer, with weights of zero: for tests that only compile it."""

from typing import Any

import numpy as np

from tests.support.onnx_graph import Graph


def add_encoder_layer(g: Graph, dtype: Any, tokens: int, width: int, head_width: int) -> None:
    def linear(x: str, inputs: int, outputs: int) -> str:
        weights = g.constant(np.zeros((inputs, outputs), dtype))
        return g.node("Add", g.node("MatMul", x, weights), g.constant(np.ones(outputs, dtype)))

    def add_and_norm(x: str, residual: str) -> str:
        scale = g.constant(np.full(width, 2, dtype))
        return g.node("LayerNormalization", g.node("Add", x, residual), scale, scale)

    def heads(x: str, *order: int) -> str:
        split = g.node("Reshape", linear(x, width, width), g.constant([1, tokens, -1, head_width]))
        return g.node("Transpose", split, perm=order)

    x = g.input(np.zeros((1, tokens, width), dtype))
    scores = g.node("MatMul", heads(x, 0, 2, 1, 3), heads(x, 0, 2, 3, 1))
    scaled = g.node("Mul", scores, g.constant(head_width**-0.5, dtype))
    weights = g.node("Softmax", g.node("Add", scaled, np.zeros((1, 1, 1, tokens), dtype)))
    attended = g.node("Transpose", g.node("MatMul", weights, heads(x, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
    x = add_and_norm(linear(g.node("Reshape", attended, g.constant([1, tokens, width])), width, width), x)
    x = add_and_norm(linear(g.node("Gelu", linear(x, width, 4 * width)), 4 * width, width), x)
    g.output(x, np.zeros((1, tokens, width), dtype))
