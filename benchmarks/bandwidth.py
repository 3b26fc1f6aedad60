"""Models that read one tensor and write another of its size, so that a copy is the floor of their time.

python3 -m benchmarks.bandwidth FOLDER    writes them as ONNX files
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from tests.support.onnx_cases import Array
from tests.support.onnx_graph import Graph

BYTES = 256 << 20
TYPES = {"fp16": "float16", "fp32": "float32"}


def parameter(graph: Graph, x: Array, *shape: int) -> str:
    return graph.constant(np.random.default_rng(len(graph.constants)).uniform(0.5, 1.5, shape), x.dtype)


def affine_relu(graph: Graph, x: Array) -> str:
    scaled = graph.node("Mul", x, parameter(graph, x, x.shape[-1]))
    return graph.node("Relu", graph.node("Sub", scaled, parameter(graph, x, x.shape[-1])))


def bias_gelu(graph: Graph, x: Array) -> str:
    return graph.node("Gelu", graph.node("Sub", x, parameter(graph, x, x.shape[-1])))


def gate(graph: Graph, x: Array) -> str:
    scaled = graph.node("Mul", x, parameter(graph, x))
    return graph.node("Mul", graph.node("Tanh", scaled), graph.node("Sigmoid", scaled))


def transpose(order: list[int], graph: Graph, x: Array) -> str:
    return graph.node("Transpose", x, perm=order)


def softmax(axis: int, graph: Graph, x: Array) -> str:
    return graph.node("Softmax", x, axis=axis)


def norm(operator: str, parameters: int, axis: int, graph: Graph, x: Array, **attributes: int) -> str:
    return graph.node(operator, x, *(parameter(graph, x, x.shape[axis]) for _ in range(parameters)), **attributes)


@dataclass(frozen=True)
class Sweep:
    operation: str
    add: Callable[[Graph, Array], str]
    inner: tuple[int, ...]
    """The input's shape without its first axis, whose extent is chosen to reach the wanted size in bytes."""
    type_name: str

    @property
    def name(self) -> str:
        return f"{self.operation}_{'x'.join(map(str, self.inner))}_{self.type_name}"

    def shape(self, size: int) -> tuple[int, ...]:
        return (max(1, size // self.bytes_of(self.inner)), *self.inner)

    def bytes_of(self, shape: tuple[int, ...]) -> int:
        return int(np.prod(shape)) * np.dtype(TYPES[self.type_name]).itemsize

    def first_axis_in_result(self) -> int:
        last = self.model(0).graph.node[-1]
        return list(last.attribute[0].ints).index(0) if last.op_type == "Transpose" else 0

    def model(self, size: int) -> onnx.ModelProto:
        graph = Graph(opset=23)
        # Only the input's shape goes into the model, so it needs no memory.
        graph.output(self.add(graph, np.broadcast_to(np.zeros((), TYPES[self.type_name]), self.shape(size))))
        return graph.model()


OPERATIONS: list[tuple[str, Callable[[Graph, Array], str], list[tuple[int, ...]]]] = [
    ("affine_relu", affine_relu, [(1024,)]),
    ("bias_gelu", bias_gelu, [(1024,)]),
    ("tanh_sigmoid", gate, [(1024,)]),
    ("transpose10", partial(transpose, [1, 0]), [(8192,)]),
    ("transpose0213", partial(transpose, [0, 2, 1, 3]), [(512, 16, 64)]),
    ("transpose0231", partial(transpose, [0, 2, 3, 1]), [(64, 56, 56)]),
    ("transpose0312", partial(transpose, [0, 3, 1, 2]), [(56, 56, 64)]),
    ("softmax", partial(softmax, -1), [(128,), (1000,), (4096,), (32768,)]),
    ("layer_norm", partial(norm, "LayerNormalization", 2, -1), [(768,), (4096,)]),
    ("rms_norm", partial(norm, "RMSNormalization", 1, -1), [(4096,)]),
    ("batch_norm", partial(norm, "BatchNormalization", 4, 1), [(64, 56, 56)]),
    ("instance_norm", partial(norm, "InstanceNormalization", 2, 1), [(64, 64, 64)]),
    ("group_norm", partial(norm, "GroupNormalization", 2, 1, num_groups=32), [(256, 32, 32)]),
]
SWEEPS = [Sweep(name, add, inner, type_name) for name, add, each in OPERATIONS for inner in each for type_name in TYPES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bytes", type=int, default=BYTES, help="of each input (default: 256 MiB)")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for sweep in SWEEPS:
        onnx.save(sweep.model(options.bytes), options.folder / f"{sweep.name}.onnx")


if __name__ == "__main__":
    main()
