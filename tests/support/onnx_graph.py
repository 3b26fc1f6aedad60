"""Builds an ONNX model node by node, together with its inputs and the results that it should give."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support.onnx_cases import Array, DataSet, write_case
from tests.support.quiet_onnxruntime import onnxruntime

IR_VERSION = 10
OTHER_DOMAINS = ("com.microsoft", "com.amd")

Operand = str | Array | np.generic | None
"""A value's name, an array that becomes an input of the model, or None for an absent input."""


def open_onnxruntime(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """A session of the CPU provider that runs the model node by node."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def run_onnxruntime(model: onnx.ModelProto, inputs: dict[str, Array]) -> dict[str, Array]:
    session = open_onnxruntime(model)
    declared = {value.name for value in model.graph.input}
    results = session.run(None, {name: value for name, value in inputs.items() if name in declared})
    return {value.name: np.asarray(result) for value, result in zip(session.get_outputs(), results, strict=True)}


def declare(name: str, value: Array | None) -> onnx.ValueInfoProto:
    if value is None:
        return helper.make_empty_tensor_value_info(name)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (value.name for value in attribute.g.output)
        for inner in attribute.g.node:
            yield from names_read(inner)


class Graph:
    """Many unconnected cases may share one graph, and so one compilation."""

    def __init__(self, opset: int = 21, prefix: str = "") -> None:
        self.opset = opset
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.functions: list[onnx.FunctionProto] = []
        self.inputs: dict[str, Array] = {}
        self.constants: dict[str, Array] = {}
        self.outputs: dict[str, Array | None] = {}

    def input(self, value: Any) -> str:
        name = f"{self.prefix}input_{len(self.inputs)}"
        self.inputs[name] = np.asarray(value)
        return name

    def constant(self, value: Any, dtype: Any = None) -> str:
        name = f"{self.prefix}constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return name

    def node_outputs(self, operator: str, *operands: Operand, outputs: int, **attributes: Any) -> list[str]:
        """Adds a node. `operator` may start with a domain. An attribute of None is left out."""
        domain, _, kind = operator.rpartition(".")
        name = f"{self.prefix}{kind}_{len(self.nodes)}"
        inputs = ["" if each is None else each if isinstance(each, str) else self.input(each) for each in operands]
        results = [name] if outputs == 1 else [f"{name}_{index}" for index in range(outputs)]
        given = {
            key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        self.nodes.append(helper.make_node(kind, inputs, results, name, domain=domain, **given))
        return results

    def node(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.node_outputs(operator, *operands, outputs=1, **attributes)[0]

    def output(self, name: str, expected: Any = None) -> None:
        """Makes a value an output. Without `expected`, ONNX Runtime computes the expected value."""
        self.outputs[name] = None if expected is None else np.asarray(expected)

    def case(
        self, operator: str, *operands: Operand, outputs: int = 1, expected: Any = None, **attributes: Any
    ) -> None:
        """Adds a node and makes its results outputs. With several, `expected` is a list."""
        names = self.node_outputs(operator, *operands, outputs=outputs, **attributes)
        values = [expected] * outputs if expected is None or outputs == 1 else expected
        for name, value in zip(names, values, strict=True):
            self.output(name, value)

    def model(self, outputs: Iterable[str] | None = None) -> onnx.ModelProto:
        """The model, with only the nodes and inputs that these outputs need."""
        chosen = list(self.outputs if outputs is None else outputs)
        needed = set(chosen)
        nodes = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(filter(None, names_read(node)))
        graph = helper.make_graph(
            nodes[::-1],
            "graph",
            [declare(name, value) for name, value in self.inputs.items() if name in needed],
            [declare(name, self.outputs.get(name)) for name in chosen],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in needed],
        )
        domains = sorted({*OTHER_DOMAINS, *(function.domain for function in self.functions)})
        opsets = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets, functions=self.functions)

    def results(self) -> dict[str, Array]:
        """Every output's expected value."""
        if unknown := [name for name, value in self.outputs.items() if value is None]:
            self.outputs.update(run_onnxruntime(self.model(unknown), self.inputs))
        return {name: value for name, value in self.outputs.items() if value is not None}

    def write(self, folder: Path, **tolerance: float) -> Path:
        results = self.results()
        model = self.model()
        inputs = {value.name: self.inputs[value.name] for value in model.graph.input}
        write_case(folder, model, [DataSet(inputs, results)], **tolerance)
        return folder
