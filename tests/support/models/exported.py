"""Small networks with random weights, in the nodes that PyTorch exports. ONNX Runtime's optimisers look for those."""

import math
from typing import Any

import numpy as np

from tests.support.onnx_graph import Graph


class Network(Graph):
    def __init__(self, opset: int = 17) -> None:
        super().__init__(opset)
        self.numbers = np.random.default_rng(0)

    def data(self, *shape: int) -> str:
        return self.input(self.numbers.normal(size=shape).astype(np.float32))

    def weights(self, *shape: int, terms: int = 16, mean: float = 0) -> str:
        return self.constant(self.numbers.normal(mean, terms**-0.5, shape), np.float32)

    def number(self, value: float) -> str:
        return self.constant(value, np.float32)

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.constant(shape))

    def conv(self, x: str, inputs: int, outputs: int, size: int, group: int = 1, **attributes: Any) -> str:
        weights = self.weights(outputs, inputs // group, size, size, terms=inputs // group * size * size)
        window: dict[str, Any] = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "group": group}
        return self.node("Conv", x, weights, self.weights(outputs), **window, **attributes)

    def linear(self, x: str, inputs: int, outputs: int, bias: bool = True) -> str:
        y = self.node("MatMul", x, self.weights(inputs, outputs, terms=inputs))
        return self.node("Add", self.weights(outputs), y) if bias else y

    def gemm(self, x: str, inputs: int, outputs: int) -> str:
        return self.node("Gemm", x, self.weights(outputs, inputs, terms=inputs), self.weights(outputs), transB=1)

    def silu(self, x: str) -> str:
        return self.node("Mul", x, self.node("Sigmoid", x))

    def gelu(self, x: str) -> str:
        erf = self.node("Erf", self.node("Div", x, self.number(math.sqrt(2))))
        return self.node("Mul", self.node("Mul", x, self.node("Add", erf, self.number(1))), self.number(0.5))

    def layer_norm(self, x: str, width: int) -> str:
        return self.node(
            "LayerNormalization", x, self.weights(width, mean=1), self.weights(width), axis=-1, epsilon=1e-5
        )

    def group_norm(self, x: str, channels: int, groups: int = 8) -> str:
        ones, zeros = (self.constant([value] * groups, np.float32) for value in (1, 0))
        y = self.node("InstanceNormalization", self.reshape(x, 0, groups, -1), ones, zeros, epsilon=1e-5)
        y = self.node("Mul", self.node("Reshape", y, self.node("Shape", x)), self.weights(channels, 1, 1, mean=1))
        return self.node("Add", y, self.weights(channels, 1, 1))

    def attention(self, x: str, context: str, width: int, heads: int = 2) -> str:
        """Of one batch."""

        def split(source: str) -> str:
            y = self.reshape(self.linear(source, width, width, bias=False), 1, -1, heads, width // heads)
            return self.reshape(self.node("Transpose", y, perm=[0, 2, 1, 3]), heads, -1, width // heads)

        scores = self.node("MatMul", split(x), self.node("Transpose", split(context), perm=[0, 2, 1]))
        shares = self.node("Softmax", self.node("Mul", scores, self.number((width // heads) ** -0.5)), axis=-1)
        y = self.reshape(self.node("MatMul", shares, split(context)), 1, heads, -1, width // heads)
        return self.linear(self.reshape(self.node("Transpose", y, perm=[0, 2, 1, 3]), 1, -1, width), width, width)

    def geglu(self, x: str) -> str:
        last = self.constant([-1])
        width = self.node("Gather", self.node("Shape", x), last)
        half = self.node("Div", self.node("Add", width, self.constant([1])), self.constant([2]))
        middle, end = (self.node("Mul", half, self.constant([count])) for count in (1, 2))
        gate = self.gelu(self.node("Slice", x, middle, end, last))
        return self.node("Mul", self.node("Slice", x, self.constant([0]), middle, last), gate)


def convolutional() -> Network:
    """A classifier with a residual block, a squeeze-and-excitation gate, a mask and two branches."""
    g = Network()
    x = g.node("Relu", g.conv(g.data(2, 3, 24, 24), 3, 32, 3))
    x = g.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = g.node("Clip", g.conv(x, 32, 32, 3, group=32), g.number(0), g.number(6))
    gate = g.node("Sigmoid", g.conv(g.node("GlobalAveragePool", y), 32, 32, 1))
    x = g.node("Add", x, g.conv(g.node("Mul", y, gate), 32, 32, 1))
    left = g.node("LeakyRelu", g.conv(x, 32, 16, 3, strides=[2, 2]), alpha=0.1)
    right = g.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    right = g.node("Where", g.constant(np.tri(6), bool), right, g.node("Sigmoid", right))
    x = g.node("Flatten", g.node("Concat", left, right, axis=1))
    g.output(logits := g.gemm(g.node("Relu", g.gemm(x, 48 * 36, 32)), 32, 10))
    g.output(g.node("Softmax", logits, axis=1))
    return g


def recurrent() -> Network:
    """A tagger: embeddings, an LSTM in both directions, another LSTM, a GRU and a linear layer."""
    g = Network()
    steps, batch, width = 20, 3, 32

    def cell(operator: str, gates: int, x: str, inputs: int, ways: int) -> str:
        matrices = [g.weights(ways, gates * width, depth, terms=depth) for depth in (inputs, width)]
        direction = "bidirectional" if ways == 2 else "forward"
        y = g.node(operator, x, *matrices, g.weights(ways, 2 * gates * width), hidden_size=width, direction=direction)
        return g.reshape(g.node("Transpose", y, perm=[0, 2, 1, 3]), 0, 0, -1)

    x = g.node("Gather", g.weights(100, width, terms=1), g.input(g.numbers.integers(0, 100, (steps, batch))))
    x = cell("GRU", 3, cell("LSTM", 4, cell("LSTM", 4, x, width, 2), 2 * width, 1), width, 1)
    g.output(g.linear(x, width, 16))
    return g


def diffusion() -> Network:
    """One level of Stable Diffusion's UNet: a residual block with a time embedding, then a transformer block."""
    g = Network()
    width, side = 32, 8
    x, time, text = g.conv(g.data(1, 4, side, side), 4, width, 3), g.data(1, width), g.data(1, 7, width)
    y = g.conv(g.silu(g.group_norm(x, width)), width, width, 3)
    time = g.gemm(g.silu(time), width, width)
    y = g.node("Add", y, g.node("Unsqueeze", g.node("Unsqueeze", time, g.constant([2])), g.constant([3])))
    x = g.node("Add", x, g.conv(g.silu(g.group_norm(y, width)), width, width, 3))

    y = g.conv(g.group_norm(x, width), width, width, 1)
    y = g.reshape(g.node("Transpose", y, perm=[0, 2, 3, 1]), 1, side * side, width)
    y = g.node("Add", g.attention(normed := g.layer_norm(y, width), normed, width), y)
    y = g.node("Add", g.attention(g.layer_norm(y, width), text, width), y)
    hidden = g.geglu(g.linear(g.layer_norm(y, width), width, 4 * width))
    y = g.node("Add", g.linear(hidden, 2 * width, width), y)
    y = g.node("Transpose", g.reshape(y, 1, side, side, width), perm=[0, 3, 1, 2])
    x = g.node("Add", g.conv(y, width, width, 1), x)
    g.output(g.conv(g.silu(g.group_norm(x, width)), width, 4, 3))
    return g


def quantised_encoder() -> Network:
    """A BERT layer from quantisation-aware training, with symmetric int8 where the transformer optimiser wants it."""
    g = Network()
    tokens, width, heads = 12, 32, 2

    def rounded(x: str, top: float) -> str:
        parameters = [g.number(top / 127), g.constant(0, np.int8)]
        return g.node("DequantizeLinear", g.node("QuantizeLinear", x, *parameters), *parameters)

    def linear(x: str, inputs: int, outputs: int) -> str:
        codes = g.constant(g.numbers.integers(-127, 128, (inputs, outputs)), np.int8)
        scales = g.constant(g.numbers.uniform(0.01, 0.02, outputs) / inputs**0.5, np.float32)
        weights = g.node("DequantizeLinear", codes, scales, g.constant([0] * outputs, np.int8), axis=1)
        return g.node("Add", g.node("MatMul", x, weights), g.weights(outputs))

    def split(x: str, *order: int) -> str:
        y = g.reshape(rounded(linear(x, width, width), 4), 0, 0, heads, width // heads)
        return g.node("Transpose", y, perm=order)

    def norm(x: str) -> str:
        centred = g.node("Sub", x, g.node("ReduceMean", x, axes=[-1]))
        variance = g.node("ReduceMean", g.node("Pow", centred, g.number(2)), axes=[-1])
        y = g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, g.number(1e-5))))
        return g.node("Add", g.node("Mul", y, g.weights(width, mean=1)), g.weights(width))

    x = rounded(g.data(2, tokens, width), 4)
    mask = g.input((np.arange(tokens) < [[tokens], [7]]).astype(np.int64))
    mask = g.node("Cast", g.node("Unsqueeze", g.node("Unsqueeze", mask, g.constant([1])), g.constant([2])), to=1)
    mask = g.node("Mul", g.node("Sub", g.number(1), mask), g.number(-10000))
    scores = rounded(g.node("MatMul", split(x, 0, 2, 1, 3), split(x, 0, 2, 3, 1)), 20)
    shares = g.node("Softmax", g.node("Add", g.node("Div", scores, g.number((width // heads) ** 0.5)), mask), axis=-1)
    y = rounded(g.node("MatMul", rounded(shares, 1), split(x, 0, 2, 1, 3)), 3)
    y = linear(g.reshape(g.node("Transpose", y, perm=[0, 2, 1, 3]), 0, 0, width), width, width)
    x = rounded(norm(rounded(g.node("Add", y, x), 6)), 4)
    y = rounded(g.gelu(rounded(linear(x, width, 2 * width), 4)), 4)
    g.output(rounded(norm(rounded(g.node("Add", linear(y, 2 * width, width), x), 6)), 4))
    return g
