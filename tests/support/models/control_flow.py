"""Seeded models of nested If, Loop and Scan, with shapes and exits that depend on data. All their values are exact."""

import itertools
import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.onnx_cases import Array

WIDTH = 4
LIMIT = 23


class Body:
    """A graph whose values are all int64 [WIDTH], and which may read those of the graphs around it."""

    def __init__(self, chooser: random.Random, names: Iterator[int], values: Iterable[str], depth: int) -> None:
        self.chooser, self.names, self.values, self.depth = chooser, names, list(values), depth
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def node_outputs(self, operator: str, *inputs: str, outputs: int, **attributes: Any) -> list[str]:
        results = [f"{operator}_{next(self.names)}" for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, results, results[0], **attributes))
        return results

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node_outputs(operator, *inputs, outputs=1, **attributes)[0]

    def constant(self, value: Any) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def input(self, shape: list[int | None], kind: int = TensorProto.INT64) -> str:
        self.inputs.append(helper.make_tensor_value_info(f"input_{next(self.names)}", kind, shape))
        return self.inputs[-1].name

    def graph(self, *outputs: tuple[str, int, list[int | None]]) -> onnx.GraphProto:
        """Each output is a value, a type and a shape."""
        declared = [
            helper.make_tensor_value_info(self.node("Identity", name), kind, shape) for name, kind, shape in outputs
        ]
        return helper.make_graph(self.nodes, "graph", self.inputs, declared)

    def inner(self) -> "Body":
        return Body(self.chooser, self.names, self.values, self.depth + 1)

    def any(self) -> str:
        return self.chooser.choice(self.values[-4:] if self.chooser.random() < 0.7 else self.values)

    def wrapped(self, value: str) -> str:
        return self.node("Mod", value, self.constant(LIMIT))

    def mixed(self, value: str) -> str:
        """A checksum of shape [WIDTH] that depends on every element of `value`, and on their order."""
        flat = self.node("Concat", self.node("Reshape", value, self.constant([-1])), self.constant([1]), axis=0)
        places = self.node("Range", self.constant(0), self.node("Size", flat), self.constant(1))
        total = self.node("ReduceSum", self.node("Mul", flat, self.node("Add", places, self.constant(1))))
        return self.wrapped(self.node("Add", self.any(), total))

    def remainder(self, value: str, divisor: int) -> str:
        return self.node("Mod", self.node("ReduceSum", value, keepdims=0), self.constant(divisor))

    def condition(self, value: str) -> str:
        return self.node("Greater", self.remainder(value, 3), self.constant(0))

    def arithmetic(self) -> str:
        return self.wrapped(self.node(self.chooser.choice(["Add", "Mul", "Sub"]), self.any(), self.any()))

    def selection(self) -> str:
        chosen = self.node("Greater", self.any(), self.constant(LIMIT // 2))
        return self.mixed(self.node("Compress", self.any(), chosen))

    def branch(self) -> str:
        branches = {}
        for name in ("then_branch", "else_branch"):
            body = self.inner()
            branches[name] = body.graph((body.grow(), TensorProto.INT64, [WIDTH]))
        return self.node("If", self.condition(self.any()), **branches)

    def loop(self) -> str:
        style = self.chooser.choice(["plain", "plain", "exit", "while", "grow", "slice", "swap"])
        body = self.inner()
        step, go = body.input([]), body.input([], TensorProto.BOOL)
        state, other = body.input([WIDTH]), body.input([None])
        body.values += [body.mixed(other), body.wrapped(body.node("Add", state, step))]
        if style == "slice":
            end = body.node("Add", body.node("Reshape", step, body.constant([1])), body.constant([1]))
            body.values.append(body.mixed(body.node("Slice", body.any(), body.constant([0]), end)))
        result = body.grow()
        states = {"grow": [result, body.node("Concat", other, result, axis=0)], "swap": [other, state]}
        first, second = states.get(style, [result, other])
        conditions = {"exit": body.condition(result), "while": body.node("Less", step, body.constant(2))}
        graph = body.graph(
            (conditions.get(style, go), TensorProto.BOOL, []),
            (first, TensorProto.INT64, [WIDTH]),
            (second, TensorProto.INT64, [None]),
            (result, TensorProto.INT64, [WIDTH]),
        )
        from_data = self.chooser.random() < 0.25
        steps = self.remainder(self.any(), 4) if from_data else self.constant(self.chooser.randrange(6))
        begins = self.condition(self.any()) if self.chooser.random() < 0.2 else self.constant(True)
        last, second, rows = self.node_outputs("Loop", steps, begins, self.any(), self.any(), outputs=3, body=graph)
        self.values += [self.mixed(second), self.mixed(rows)]
        return self.wrapped(self.node("Add", last, self.node("Add", *self.values[-2:])))

    def scan(self) -> str:
        body = self.inner()
        state, item = body.input([WIDTH]), body.input([])
        body.values.append(body.wrapped(body.node("Add", state, item)))
        result = body.grow()
        graph = body.graph((result, TensorProto.INT64, [WIDTH]), (state, TensorProto.INT64, [WIDTH]))
        either = {
            name: [self.chooser.randrange(2)]
            for name in ("scan_input_directions", "scan_output_directions", "scan_output_axes")
        }
        last, rows = self.node_outputs(
            "Scan", self.any(), self.any(), outputs=2, body=graph, num_scan_inputs=1, **either
        )
        return self.wrapped(self.node("Add", last, self.mixed(rows)))

    def grow(self) -> str:
        kinds = [self.arithmetic] * 4 + [self.selection]
        if self.depth < 2:
            kinds += [self.branch, self.loop, self.loop, self.scan] * (2 - self.depth)
        for _ in range(self.chooser.randint(1, 2)):
            self.values.append(self.chooser.choice(kinds)())
        return self.wrapped(self.node("Add", *self.values[-2:]))


def control_flow_model(seed: int, runs: int = 3) -> tuple[onnx.ModelProto, list[dict[str, Array]]]:
    """A model, and inputs for several runs."""
    body = Body(random.Random(seed), itertools.count(), [], 0)
    # CumSum moves the inputs to the device. Otherwise the host would read them and choose the branches itself.
    for _ in range(2):
        given = body.input([WIDTH], TensorProto.FLOAT)
        body.values.append(body.node("Cast", body.node("CumSum", given, body.constant(0)), to=TensorProto.INT64))
    graph = body.graph((body.grow(), TensorProto.INT64, [WIDTH]), (body.any(), TensorProto.INT64, [WIDTH]))
    generator = np.random.default_rng(seed)
    inputs = [
        {value.name: generator.integers(0, 9, WIDTH).astype(np.float32) for value in graph.input} for _ in range(runs)
    ]
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]), inputs
