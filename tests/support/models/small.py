"""Small models in ONNX's text format."""

from pathlib import Path

import numpy as np
import onnx

from tests.support.paths import ROOT

DIGITS = ROOT / "samples/digits/digits.onnx"
SEVEN = ROOT / "samples/digits/seven.npy"
POSED_DEVICES = ["cpu:gfx942", "cpu:gfx1030", "cpu:gfx1151", "cpu:gfx1201", "cpu:sm_90"]

NEGATE = "(float[rows, 3] x) => (float[rows, 3] y) { [negate] y = Neg(x) }"
ADD = "(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"
LOOK_UP = """(int64[2] ids) => (float[2] y) <float[3] table = {10, 20, 30}> { [look_up] y = Gather(table, ids) }"""
RESHAPE = """(float[6] x, int64[2] shape) => (float[?, ?] y) {
    folded = Reshape(x, shape)
    y = Transpose(folded)
}"""
UNKNOWN_OPERATOR = "(float[2, 3] x) => (float[2, 3] y) { y = com.example.Frobnicate(x) }"

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2.5


def parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18, "com.example" : 1]> test {graph}')


def save(graph: str, path: str | Path = "model.onnx") -> Path:
    onnx.save(parse(graph), path)
    return Path(path)


def save_with_names(input_name: str, node_name: str, output_name: str) -> Path:
    model = parse(NEGATE)
    node = model.graph.node[0]
    model.graph.input[0].name = node.input[0] = input_name
    model.graph.output[0].name = node.output[0] = output_name
    node.name = node_name
    onnx.save(model, "model.onnx")
    return Path("model.onnx")
