"""What the recipes of com.microsoft's quantised operators leave out: defaults, refusals, open extents and memory."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.bucket_plans import check_sizes
from tests.support.command import refusal
from tests.support.comparing import check, inspect, new_folder, random
from tests.support.models.quantised import constant_bytes
from tests.support.onnx_graph import Graph


def codes(*shape, dtype=np.uint8, seed=0):
    return random(*shape, dtype=dtype, low=-60, high=60, seed=seed)


def test_an_absent_last_zero_point_is_zero():
    # ONNX Runtime aborts on these nodes.
    g = Graph()
    x, half, one = codes(1, 2, 4, dtype=np.int8), g.constant(0.5, np.float32), g.constant(1, np.float32)
    g.case("com.microsoft.QLinearAdd", x, half, None, x, half, None, one, expected=x)
    g.case("com.microsoft.QLinearLeakyRelu", x, one, None, one, alpha=0.0, expected=np.maximum(x, 0))
    g.case("com.microsoft.QLinearAveragePool", x, one, None, half, kernel_shape=[1], expected=2 * x)
    check(g, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("operator", "attributes", "words"),
    [
        ("QAttention", {"num_heads": 1, "past_present_share_buffer": 1}, "'past_present_share_buffer'"),
        ("QOrderedMatMul", {"order_A": 2, "order_B": 3, "order_Y": 2}, "the layout 2 in 'order_Y'"),
        ("QOrderedAttention", {"num_heads": 1, "unidirectional": 1}, "'unidirectional'"),
        ("DynamicQuantizeLSTM", {"activations": ["Sigmoid", "Tanh", "Sine"]}, "the activation 'Sine'"),
    ],
)
def test_attributes_are_refused_by_name_on_loading(operator, attributes, words):
    g = Graph()
    g.case(f"com.microsoft.{operator}", codes(1, 2, 4), **attributes)
    onnx.save(g.model(), "model.onnx")
    message = refusal("inspect", Path("model.onnx"))
    assert words in message
    assert "not supported" in message


def test_one_plan_serves_a_bucket():
    def build(g, length):
        size, zero = g.constant(1 / 8, np.float32), g.constant(3, np.uint8)
        x, matrix = codes(2, length, 8), g.constant(codes(8, 24, dtype=np.int8))
        given = [size, zero]
        lengths = np.array([length, 5], np.int32)
        bias, small = g.constant(random(24)), g.constant(1 / 512, np.float32)
        g.case("com.microsoft.QAttention", x, matrix, bias, size, small, lengths, zero, num_heads=2)
        g.case("com.microsoft.QGemm", x[0], *given, matrix, size, g.constant(0, np.int8))
        g.case("com.microsoft.QLinearConcat", *given, x, *given, x, small, zero, axis=1)
        g.case("com.microsoft.QLinearGlobalAveragePool", x, *given, *given, channels_last=1)
        g.case("com.microsoft.QLinearAveragePool", x, *given, *given, kernel_shape=[2], strides=[2], channels_last=1)

    check_sizes(build, [16, 9, 13, 10, 17, 32, 23], 2)


def test_embedding_tables_stay_in_8_bits():
    g = Graph()
    rows, width = 512, 256
    tables = [g.constant(codes(*shape)) for shape in [(rows, width), (8, width), (width,), (width,)]]
    size, zero = g.constant(0.01, np.float32), g.constant(30, np.uint8)
    ids = random(1, 8, dtype=np.int32, low=0, high=rows)
    operands = [*tables[:2], None, *tables[2:], None, size, size, None, size, size, zero, zero, None, zero, zero]
    g.case("com.microsoft.QEmbedLayerNormalization", ids, None, *operands, outputs=2)
    folder = g.write(new_folder())
    assert rows * width < constant_bytes(folder) < 1.2 * rows * width
    assert inspect(folder, "--arch", "sm_90")["arena_bytes"] < rows * width


def test_bnb4_weights_stay_packed():
    g = Graph()
    depth, width = 512, 256
    weights, scales = g.constant(codes(depth * width // 2)), g.constant(random(depth * width // 64))
    g.case("com.microsoft.MatMulBnb4", random(1, depth), weights, scales, K=depth, N=width, block_size=64, quant_type=1)
    folder = g.write(new_folder())
    assert depth * width / 2 < constant_bytes(folder) < 0.7 * depth * width
    assert inspect(folder, "--arch", "sm_90")["kernels"] == 1
