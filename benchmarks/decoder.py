"""Writes a decoder of Llama 3.2 1B's shape with random weights, in the operators of ONNX Runtime GenAI's exports.

The weights go into a file beside the model, whose name ends in .data.
"""

import argparse
import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.onnx_cases import Array

POSITIONS = 8192
ROPE_BASE = 500_000
EPSILON = 1e-5
# Drawing a billion numbers takes long, so each matrix repeats this many. It is a prime, so that no two rows are equal.
PERIOD = 262_139
CONTRIB_OPERATORS = ("GroupQueryAttention", "MatMulNBits", "QMoE", "SkipSimplifiedLayerNormalization")
BLOCK = 32


@dataclass(frozen=True)
class Sizes:
    layers: int = 16
    width: int = 2048
    hidden: int = 8192
    heads: int = 32
    cache_heads: int = 8
    vocabulary: int = 128_256
    bits: int = 16
    """Of the weights. With 4 or 8 they are quantised in blocks."""
    experts: int = 0
    """Each has the width `hidden`, and its weights must be quantised."""
    chosen: int = 0
    """The experts that one token goes to."""

    @property
    def head(self) -> int:
        return self.width // self.heads


class Decoder:
    def __init__(self, sizes: Sizes, data: BinaryIO) -> None:
        self.sizes = sizes
        self.data = data
        self.random = np.random.default_rng(0)
        self.graph = onnx.GraphProto(name="decoder")
        self.unread_bytes = 0
        """Of the weights, in one step."""

    def add(self, operator: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        domain = "com.microsoft" if operator in CONTRIB_OPERATORS else ""
        self.graph.node.append(helper.make_node(operator, inputs, outputs, outputs[0], domain=domain, **attributes))

    def new_name(self, stem: str) -> str:
        return f"{stem}_{len(self.graph.node)}"

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.add(operator, list(inputs), [result := self.new_name(operator)], **attributes)
        return result

    def constant(self, value: Array) -> str:
        self.graph.initializer.append(numpy_helper.from_array(value, name := f"constant_{len(self.graph.initializer)}"))
        return name

    def repeated(self, period: Array, *shape: int) -> str:
        count, offset = math.prod(shape), self.data.tell()
        for start in range(0, count, period.size):
            self.data.write(period[: count - start].data)
        tensor = self.graph.initializer.add(name=f"matrix_{len(self.graph.initializer)}", dims=shape)
        tensor.data_type, tensor.data_location = helper.np_dtype_to_tensor_dtype(period.dtype), TensorProto.EXTERNAL
        place = {"location": Path(self.data.name).name, "offset": offset, "length": period.itemsize * count}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return str(tensor.name)

    def matrix(self, rows: int, columns: int, scale: float) -> str:
        period = self.random.standard_normal(min(rows * columns, PERIOD), np.float32) * scale
        return self.repeated(period.astype(np.float16), rows, columns)

    def quantised(self, length: int, outer: list[int], row_bytes: list[int]) -> tuple[str, str]:
        """The codes and the scales of rows of that length."""
        codes = self.repeated(self.random.integers(0, 256, PERIOD, np.uint8), *outer, *row_bytes)
        # Scales of both signs cancel the codes' mean.
        scales = self.random.choice([-3.0, 3.0], PERIOD) / 2**self.sizes.bits / math.sqrt(length)
        return codes, self.repeated(scales.astype(np.float16), *outer, length // BLOCK)

    def linear(self, x: str, rows: int, columns: int) -> str:
        bits = self.sizes.bits
        if bits == 16:
            return self.node("MatMul", x, self.matrix(rows, columns, 1 / math.sqrt(rows)))
        operands = (x, *self.quantised(rows, [columns], [rows // BLOCK, BLOCK * bits // 8]))
        return self.node("MatMulNBits", *operands, K=rows, N=columns, bits=bits, block_size=BLOCK)

    def gain(self) -> str:
        return self.constant(self.random.normal(1, 0.05, self.sizes.width).astype(np.float16))

    def add_and_norm(self, stream: str, branch: str) -> tuple[str, str]:
        """Returns the new residual stream, and its RMS norm."""
        total, normed = self.new_name("stream"), self.new_name("norm")
        inputs = [stream, branch, self.gain()]
        self.add("SkipSimplifiedLayerNormalization", inputs, [normed, "", "", total], epsilon=EPSILON)
        return total, normed

    def positions(self) -> list[str]:
        """GroupQueryAttention's last inputs: each row's last position, the total length and the rotary tables."""
        one = self.constant(np.array([1]))
        last = self.node("Sub", self.node("ReduceSum", "attention_mask", one, keepdims=0), one)
        total = self.node("Gather", self.node("Shape", "attention_mask"), self.constant(np.array(1)))
        angles = np.outer(np.arange(POSITIONS), ROPE_BASE ** -np.linspace(0, 1, self.sizes.head // 2, endpoint=False))
        tables = [self.constant(table.astype(np.float16)) for table in (np.cos(angles), np.sin(angles))]
        return [*(self.node("Cast", value, to=TensorProto.INT32) for value in (last, total)), *tables]

    def attention(self, x: str, layer: int, positions: list[str]) -> str:
        sizes = self.sizes
        pasts = [f"past_key_values.{layer}.key", f"past_key_values.{layer}.value"]
        presents = [f"present.{layer}.key", f"present.{layer}.value"]
        for values, names, length in [(self.graph.input, pasts, "past"), (self.graph.output, presents, "total")]:
            shape: list[str | int] = ["batch", sizes.cache_heads, length, sizes.head]
            values.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT16, shape) for name in names)
        packed = self.linear(x, sizes.width, sizes.width + 2 * sizes.cache_heads * sizes.head)
        heads = {"num_heads": sizes.heads, "kv_num_heads": sizes.cache_heads}
        mixed = self.new_name("attention")
        self.add("GroupQueryAttention", [packed, "", "", *pasts, *positions], [mixed, *presents], do_rotary=1, **heads)
        return self.linear(mixed, sizes.width, sizes.width)

    def gated_mlp(self, x: str) -> str:
        gate, up = (self.linear(x, self.sizes.width, self.sizes.hidden) for _ in range(2))
        swish = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.linear(self.node("Mul", swish, up), self.sizes.hidden, self.sizes.width)

    def mixture(self, x: str) -> str:
        sizes = self.sizes
        scores = self.node("MatMul", x, self.matrix(sizes.width, sizes.experts, 2 / math.sqrt(sizes.width)))
        operands = [x, self.node("Reshape", scores, self.constant(np.array([-1, sizes.experts])))]
        start = self.data.tell()
        # As the builder writes them, the rows of the gate alternate with those that they open.
        for length, rows in ((sizes.width, 2 * sizes.hidden), (sizes.hidden, sizes.width)):
            operands += [*self.quantised(length, [sizes.experts, rows], [length * sizes.bits // 8]), ""]
        self.unread_bytes += (self.data.tell() - start) // sizes.experts * (sizes.experts - sizes.chosen)
        routing = {"k": sizes.chosen, "normalize_routing_weights": 1}
        layers = {
            "expert_weight_bits": sizes.bits,
            "block_size": BLOCK,
            "activation_type": "swiglu",
            "swiglu_fusion": 1,
        }
        return self.node("QMoE", *operands, **routing, **layers)

    def model(self) -> onnx.ModelProto:
        sizes, declare = self.sizes, helper.make_tensor_value_info
        self.graph.input.append(declare("input_ids", TensorProto.INT64, ["batch", "length"]))
        self.graph.input.append(declare("attention_mask", TensorProto.INT64, ["batch", "total"]))
        self.graph.output.append(declare("logits", TensorProto.FLOAT16, ["batch", "length", sizes.vocabulary]))
        positions = self.positions()
        stream = self.node("Gather", self.matrix(sizes.vocabulary, sizes.width, 1), "input_ids")
        self.unread_bytes += self.data.tell()
        normed = self.node("SimplifiedLayerNormalization", stream, self.gain(), axis=-1, epsilon=EPSILON, stash_type=1)
        for layer in range(sizes.layers):
            stream, normed = self.add_and_norm(stream, self.attention(normed, layer, positions))
            stream, normed = self.add_and_norm(
                stream, self.mixture(normed) if sizes.experts else self.gated_mlp(normed)
            )
        self.linear(normed, sizes.width, sizes.vocabulary)
        self.graph.node[-1].output[0] = "logits"
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, ir_version=10, opset_imports=opsets)


def write(path: Path, sizes: Sizes) -> int:
    """Returns the bytes of weights that one token needs."""
    with path.with_suffix(".data").open("wb") as data:
        writer = Decoder(sizes, data)
        path.write_bytes(writer.model().SerializeToString())
        return data.tell() - writer.unread_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    for size in fields(Sizes):
        parser.add_argument(f"--{size.name.replace('_', '-')}", type=int, default=size.default)
    options = vars(parser.parse_args())
    write(options.pop("path"), Sizes(**options))


if __name__ == "__main__":
    main()
