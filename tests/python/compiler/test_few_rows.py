"""The kernels of a decoder's step on NVIDIA's matrix units, against float64."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.command import reprise, run_model
from tests.support.comparing import DEVICE, check, inspect, random
from tests.support.models.quantised import HALF, block_matrix
from tests.support.onnx_graph import Graph

NVIDIA = "cpu:sm_90" if DEVICE == "cpu" else DEVICE


def layer(g, x, length, columns, bits=4, block=32, zeros=None, bias=False, dtype=np.float16, seed=0):
    """Returns the node, and a function that does the same."""
    if bits == 16:
        weights = (random(length, columns, seed=seed) / np.sqrt(length)).astype(dtype)
        return g.node("MatMul", x, g.constant(weights)), lambda a: a @ weights.astype(np.float64)
    matrix = block_matrix((columns,), length, bits, block, dtype, zeros, seed)
    added = random(columns, dtype=dtype) if bias else None
    operands = [None if each is None else g.constant(each) for each in (*matrix[:3], None, added)]
    node = g.node("com.microsoft.MatMulNBits", x, *operands, K=length, N=columns, bits=bits, block_size=block)
    return node, lambda a: a @ matrix.values.T + (added.astype(np.float64) if bias else 0)


def add_product(g, rows, length, columns, dtype=np.float16, **options):
    x = random(rows, length, dtype=dtype)
    node, apply = layer(g, x, length, columns, dtype=dtype, **options)
    g.output(node, apply(x.astype(np.float64)).astype(dtype))


def plan_of(folder):
    return inspect(folder, "--arch", "sm_90")


def test_quantised_weights():
    g = Graph()
    # Partial steps, columns and blocks of rows, and more steps than a wave has in flight.
    add_product(g, 1, 2083, 21, zeros="packed", bias=True)
    add_product(g, 1, 96, 150, block=16)
    add_product(g, 3, 700, 9, bits=8, block=16, zeros="packed")
    add_product(g, 16, 256, 40, block=256)
    add_product(g, 9, 320, 5, bits=2, block=64, zeros="packed")
    launches = plan_of(check(g, NVIDIA, **HALF))["launches"]
    assert {(launch["kind"], launch["matrix_unit"]) for launch in launches} == {("packed_product", True)}


@pytest.mark.slow
def test_bfloat16_and_a_row_too_long_for_shared_memory():
    g = Graph()
    add_product(g, 2, 160, 19, dtype=ml_dtypes.bfloat16, zeros="packed")
    add_product(g, 1, 160, 19, dtype=ml_dtypes.bfloat16, bits=8)
    check(g, NVIDIA, rtol=2e-2, atol=2e-2)
    g = Graph()
    add_product(g, 1, 16_500, 3, block=128)
    check(g, NVIDIA, **HALF)


def add_gated_layer(g, rows, length, columns, centres, **options):
    """The squares of its input are beyond float16."""
    x, gain = random(rows, length, low=-300, high=900, dtype=np.float16), random(length, dtype=np.float16)
    normed = g.node("LayerNormalization" if centres else "RMSNormalization", x, g.constant(gain))
    (gate, gating), (up, raising) = (layer(g, normed, length, columns, seed=seed, **options) for seed in range(2))
    wide = x - x.mean(1, np.float64, keepdims=True) * centres
    wide = (wide / np.sqrt((wide**2).mean(1, keepdims=True)) * gain).astype(np.float16).astype(np.float64)
    g.output(g.node("Mul", g.node("Sigmoid", gate), up), (raising(wide) / (1 + np.exp(-gating(wide)))).astype("e"))


@pytest.mark.parametrize(("bits", "columns"), [(4, 75), (16, 130)])
def test_a_norm_and_a_gate_are_in_the_matmuls_kernel(bits, columns):
    g = Graph(opset=23)
    add_gated_layer(g, 1, 2088, columns, centres=bits == 16, bits=bits)
    assert plan_of(check(g, NVIDIA, **HALF))["kernels"] == 1


def test_several_rows_are_normalised_first():
    g = Graph(opset=23)
    add_gated_layer(g, 5, 128, 20, centres=False, bias=True)
    assert [launch["kind"] for launch in plan_of(check(g, NVIDIA, **HALF))["launches"]] == ["row", "packed_product"]


def test_matmuls_of_one_norm_share_a_launch_unless_it_is_a_result():
    for is_result in (False, True):
        g = Graph(opset=23)
        x = random(1, 64, dtype=np.float16)
        normed = g.node("RMSNormalization", x, g.constant(np.ones(64, np.float16)))
        wide = x / np.sqrt((x.astype(np.float64) ** 2).mean())
        for columns in (40, 8, 9):
            node, apply = layer(g, normed, 64, columns)
            g.output(node, apply(wide).astype(np.float16))
        if is_result:
            g.output(normed, wide.astype(np.float16))
        assert plan_of(check(g, NVIDIA, **HALF))["kernels"] == 1 + is_result


@pytest.mark.parametrize(("rows", "kinds"), [(30, ["contraction"]), (130, ["map", "contraction"])])
def test_a_prompt_unpacks_its_weights_first(rows, kinds):
    g = Graph()
    add_product(g, rows, 1024, 1000, zeros="packed")
    assert [launch["kind"] for launch in plan_of(check(g, **HALF))["launches"]] == kinds


def test_a_prompt_with_grouped_queries_keeps_its_band():
    g = Graph()
    operands = [random(1, 130, heads * 16, dtype=np.float16, seed=seed) for seed, heads in enumerate((4, 2, 2))]
    operands += [None, None, np.array([129], np.int32), g.constant(130, np.int32)]
    g.output(g.node_outputs("com.microsoft.GroupQueryAttention", *operands, outputs=3, num_heads=4, kv_num_heads=2)[0])
    assert "kHasHigh = true" in reprise("inspect", check(g, **HALF) / "model.onnx", "--arch", "sm_90", "--source")


def check_every_option(g, subject):
    folder = check(g, NVIDIA, **HALF)
    (choice,) = (each for each in inspect(folder, "--device", NVIDIA)["choices"] if each["subject"].startswith(subject))
    for option in choice["options"]:
        results = run_model(folder / "model.onnx", g.inputs, NVIDIA, "--choose", f"{choice['subject']}={option}")
        for name, expected in g.results().items():
            np.testing.assert_allclose(results[name], expected, **HALF, err_msg=option)
    return folder


@pytest.mark.slow
def test_every_tiling():
    g = Graph()
    add_product(g, 1, 2500, 150)
    check_every_option(g, "gemv")


@pytest.mark.slow
def test_attention_splits_a_long_cache():
    """Only a GPU has the clusters for that. The first sequence's keys are all in one block's share."""
    g = Graph()
    operands = [random(2, 1, heads * 64, dtype=np.float16, seed=seed) for seed, heads in enumerate((4, 1, 1))]
    operands += [random(2, 1, 3000, 64, dtype=np.float16, seed=seed) for seed in range(2)]
    operands += [np.array([70, 2899], np.int32), g.constant(2900, np.int32)]
    g.output(g.node_outputs("com.microsoft.GroupQueryAttention", *operands, outputs=3, num_heads=4, kv_num_heads=1)[0])
    (choice,) = (
        each
        for each in plan_of(check_every_option(g, "attention"))["choices"]
        if each["subject"].startswith("attention")
    )
    assert "cluster" in choice["options"][0]
