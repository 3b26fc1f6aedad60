"""KV caches whose past and present are bound to one buffer, against ONNX Runtime's own kernels."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.comparing import random
from tests.support.onnx_graph import Graph, run_onnxruntime
from tests.support.provider import open_session
from tests.support.quiet_onnxruntime import onnxruntime

pytestmark = pytest.mark.usefixtures("plugin")

BATCH, HEADS, WIDTH, CAPACITY = 2, 2, 8, 12
CACHES = ("key", "value")


def grouped(g, x, keys, values):
    g.inputs |= {"last": np.zeros(BATCH, np.int32), "total": np.int32(0)}
    operands = (x, x, g.node("Neg", x), keys, values, "last", "total")
    return g.node_outputs(
        "com.microsoft.GroupQueryAttention", *operands, outputs=3, num_heads=HEADS, kv_num_heads=HEADS
    )


def multi_head(g, x, keys, values):
    g.inputs["count"] = np.zeros(1, np.int32)
    sources = g.constant(np.zeros((BATCH, 1, CAPACITY), np.int32))
    operands = (x, x, g.node("Neg", x), None, None, None, keys, values, "count", sources)
    return g.node_outputs("com.microsoft.MultiHeadAttention", *operands, outputs=3, num_heads=HEADS)


def scattered(g, x, keys, values):
    g.inputs |= {"starts": np.zeros(BATCH, np.int64), "ends": np.zeros(BATCH, np.int64)}
    heads = g.node("Transpose", g.node("Reshape", x, g.constant([0, 0, HEADS, WIDTH])), perm=[0, 2, 1, 3])
    caches = [g.node("TensorScatter", cache, heads, "starts") for cache in (keys, values)]
    return [g.node("Attention", heads, *caches, None, None, None, "ends"), *caches]


def model_of(attention):
    g = Graph(opset=24)
    g.inputs["x"] = random(BATCH, 1, HEADS * WIDTH)
    g.inputs |= {f"past_{name}": random(BATCH, HEADS, CAPACITY, WIDTH, seed=i) for i, name in enumerate(CACHES)}
    results = attention(g, "x", "past_key", "past_value")
    model = g.model(results)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    for output in model.graph.output:
        output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, None))
    return model, results, {name: g.inputs[name] for name in ("past_key", "past_value")}


def step_inputs(model, start, length):
    end = start + length
    known = {
        "x": random(BATCH, length, HEADS * WIDTH, seed=end),
        "last": np.full(BATCH, end - 1, np.int32),
        "total": np.array(end, np.int32),
        "count": np.array([start], np.int32),
        "starts": np.full(BATCH, start),
        "ends": np.full(BATCH, end),
    }
    return {value.name: known[value.name] for value in model.graph.input if value.name in known}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cpu:gfx1201", marks=pytest.mark.slow)])
@pytest.mark.parametrize("attention", [grouped, multi_head, scattered])
def test_a_shared_buffer_gets_only_its_new_rows(attention, device):
    model, (result, *presents), reference = model_of(attention)
    session = open_session(model.SerializeToString(), device=device)
    buffers = {name: cache.copy() for name, cache in reference.items()}

    def run(inputs):
        binding = session.io_binding()
        for name, value in inputs.items():
            binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(value))
        binding.bind_output(result)
        for (past, buffer), present in zip(buffers.items(), presents, strict=True):
            binding.bind_input(past, "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
            binding.bind_output(present, "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()

    # The last step goes back.
    first = 1 if attention is multi_head else 3
    for start, length in ((0, first), (first, 1), (first + 1, 1), (first, 1)):
        inputs = step_inputs(model, start, length)
        expected = run_onnxruntime(model, inputs | reference)
        np.testing.assert_allclose(run(inputs), expected[result], atol=1e-5)
        for past, present in zip(reference, presents, strict=True):
            reference[past][:, :, start : start + length] = expected[present][:, :, start : start + length]
            np.testing.assert_array_equal(buffers[past], reference[past])

    outside = {name: value + CAPACITY for name, value in inputs.items() if name != "total"}
    with pytest.raises(RuntimeError, match="out of range"):
        run(inputs | outside)
    for past, buffer in buffers.items():
        np.testing.assert_array_equal(buffer, reference[past])

    # The same session still takes separate buffers.
    separate = session.run(None, inputs | reference)
    np.testing.assert_allclose(separate[0], expected[result], atol=1e-5)
    np.testing.assert_array_equal(separate[1][:, :, : first + 1], reference["past_key"][:, :, : first + 1])
