"""Converts a float32 ONNX model without subgraphs to float16, inputs and outputs included."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper


def narrow_tensor(tensor: TensorProto) -> None:
    """Finite stays finite, and non-zero stays non-zero.

    An attention mask is multiplied by the lowest float32. As -inf, that would turn its zeros into NaN.
    """
    if tensor.data_type != TensorProto.FLOAT:
        return
    values = numpy_helper.to_array(tensor)
    limits = np.finfo(np.float16)
    clamped = np.sign(values) * np.clip(np.abs(values), limits.smallest_subnormal, limits.max)
    narrow = np.where(np.isfinite(values), clamped, values).astype(np.float16)
    tensor.CopyFrom(numpy_helper.from_array(narrow, tensor.name))


def to_float16(original: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    for tensor in graph.initializer:
        narrow_tensor(tensor)
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.FLOAT16
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                narrow_tensor(attribute.t)
            elif node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
    onnx.checker.check_model(model, full_check=True)
    return model
