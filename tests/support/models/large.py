"""Models of any number of nodes, in the forms that strain different parts of the compiler."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from tests.support.onnx_graph import Graph

WIDTH = 16
RANDOM = np.random.default_rng(1)


def weights(g: Graph, *shape: int) -> str:
    return g.constant(RANDOM.normal(0, 0.3, shape), np.float32)


def maps(g: Graph, x: str, nodes: int) -> None:
    """One chain of elementwise operators, with nothing that ends a fusion."""
    for _ in range(nodes // 2):
        x = g.node("Tanh", g.node("Add", x, weights(g, WIDTH)))
    g.output(x)


def views(g: Graph, x: str, nodes: int) -> None:
    """Shape arithmetic as exporters write it."""
    order = g.constant([1, 0])
    for _ in range(nodes // 5):
        x = g.node("Neg", g.node("Reshape", g.node("Transpose", x), g.node("Gather", g.node("Shape", x), order)))
    g.output(x)


def shuffles(g: Graph, x: str, nodes: int) -> None:
    """Reshapes and transposes that cannot be merged, with nothing between them."""
    shapes = [g.constant([-1, columns]) for columns in (3, 16, 6, 4, 12)]
    x = g.node("Slice", x, g.constant([0]), g.constant([6]))
    for step in range(nodes // 2):
        x = g.node("Transpose", g.node("Reshape", x, shapes[step % len(shapes)]))
    g.output(x)


def products(g: Graph, x: str, nodes: int) -> None:
    """Narrow matmuls in a row, of which any neighbours could fuse into a chain."""
    for _ in range(nodes // 2):
        x = g.node("Tanh", g.node("MatMul", x, weights(g, WIDTH, WIDTH)))
    g.output(x)


def layers(g: Graph, x: str, nodes: int) -> None:
    for _ in range(nodes // 4):
        x = g.node("Add", x, g.node("Relu", g.node("MatMul", x, weights(g, WIDTH, WIDTH))))
        x = g.node("LayerNormalization", x, weights(g, WIDTH), weights(g, WIDTH))
    g.output(x)


def attention(g: Graph, x: str, nodes: int) -> None:
    for _ in range(nodes // 8):
        query, key, value = (g.node("MatMul", x, weights(g, WIDTH, WIDTH)) for _ in range(3))
        scores = g.node("Softmax", g.node("MatMul", query, g.node("Transpose", key)))
        x = g.node("Tanh", g.node("MatMul", scores, value))
    g.output(x)


def branches(g: Graph, x: str, nodes: int) -> None:
    """An ensemble: every matmul reads the input, and the results are summed."""
    parts = [g.node("Tanh", g.node("MatMul", x, weights(g, WIDTH, WIDTH))) for _ in range(nodes // 3)]
    g.output(reduce(lambda total, part: g.node("Add", total, part), parts))


def skips(g: Graph, x: str, nodes: int) -> None:
    """The second half reads the first half's results, last to first, so they are all alive at once."""
    kept = []
    for _ in range(nodes // 5):
        x = g.node("Tanh", g.node("MatMul", x, weights(g, WIDTH, WIDTH)))
        kept.append(x)
    for skip in reversed(kept):
        x = g.node("Softmax", g.node("Add", g.node("MatMul", x, weights(g, WIDTH, WIDTH)), skip))
    g.output(x)


def concat(g: Graph, x: str, nodes: int) -> None:
    parts = [g.node("Softmax", g.node("Mul", x, weights(g, WIDTH))) for _ in range(nodes // 2)]
    g.output(g.node("Concat", *parts, axis=1))


def outputs(g: Graph, x: str, nodes: int) -> None:
    for _ in range(nodes // 2):
        g.output(g.node("Tanh", g.node("Add", x, weights(g, WIDTH))))


FORMS: dict[str, Callable[[Graph, str, int], None]] = {
    form.__name__: form
    for form in (maps, views, shuffles, products, layers, attention, branches, skips, concat, outputs)
}


def large_model(form: str, nodes: int) -> Graph:
    g = Graph()
    FORMS[form](g, g.input(RANDOM.normal(size=(8, WIDTH)).astype(np.float32)), nodes)
    return g
