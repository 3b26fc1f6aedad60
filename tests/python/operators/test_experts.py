"""com.microsoft's QMoE against ONNX Runtime, and com.amd's against the same maths in float64."""

import numpy as np
import onnx
import pytest

from tests.support.command import reprise
from tests.support.comparing import WAVE_DEVICE_PARAMS, check, inspect, random
from tests.support.models.quantised import HALF, block_matrix, constant_bytes, pack
from tests.support.onnx_graph import Graph

HIDDEN, INNER = 64, 32


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def layer(experts, columns, length, dtype, bits=4, block=None, zeros=False, bias=False, seed=0):
    """Weights, scales, bias, zero points, and the weights' values."""
    matrix = block_matrix((experts, columns), length, bits, block or length, dtype, "packed" if zeros else None, seed)
    scales, zero_points = matrix.scales, matrix.zero_points
    if not block:
        scales, zero_points = scales[..., 0], pack(zero_points[..., 0], bits) if zeros else None
    biases = random(experts, columns, dtype=dtype, low=-1, high=1, seed=seed) if bias else None
    return matrix.bytes.reshape(experts, columns, -1), scales, biases, zero_points, matrix.values


def microsoft(g, logits, activation="swiglu", bits=4, block=None, zeros=False, bias=False, shares=None, **attributes):
    (tokens, experts), dtype = logits.shape, logits.dtype
    fused = activation == "swiglu"
    first = layer(experts, INNER * (1 + fused), HIDDEN, dtype, bits, block, zeros, bias)
    second = layer(experts, HIDDEN, INNER, dtype, bits, block, zeros, bias, seed=2)
    operands = [*first[:3], *second[:3], None, None, None, first[3], second[3], None]
    g.case(
        "com.microsoft.QMoE",
        random(1, tokens, HIDDEN, dtype=dtype),
        logits,
        *(None if each is None else g.constant(each) for each in operands),
        shares,
        **{"k": 2, **attributes},
        activation_type=activation,
        expert_weight_bits=bits,
        block_size=block,
        swiglu_fusion=int(fused),
    )


def test_microsoft_options():
    g = Graph()
    microsoft(g, random(3, 8), activation_alpha=1.702, activation_beta=1.0, swiglu_limit=0.7, bias=True)
    microsoft(g, random(1, 8), bits=8, zeros=True, k=1)
    microsoft(g, random(3, 8), zeros=True, k=8, normalize_routing_weights=1)
    microsoft(g, random(3, 8), block=16, zeros=True, bias=True)
    microsoft(g, random(3, 8), bits=2, block=32)
    for normalize in (0, 1):
        microsoft(g, random(3, 8), shares=random(3, 8, low=0.1), normalize_routing_weights=normalize)
    # Equal logits.
    microsoft(g, np.zeros((3, 8), np.float32))
    check(g, atol=1e-4)


@pytest.mark.parametrize("device", WAVE_DEVICE_PARAMS)
def test_microsoft_with_many_tokens(device):
    g = Graph()
    logits = random(70, 6, dtype=np.float16)
    # One expert has every token, and one has none.
    logits[:, 4], logits[:, 0] = 3, -3
    microsoft(g, logits, block=32, bias=True)
    check(g, device, **HALF)


@pytest.mark.slow
def test_microsoft_forms_that_onnxruntime_has_no_cpu_kernel_for():
    x, logits = random(40, HIDDEN), random(40, 4)
    chosen = np.argsort(logits)[:, -2:]
    shares = np.exp(np.take_along_axis(logits, chosen, 1))
    shares /= shares.sum(1, keepdims=True)
    down = layer(4, HIDDEN, INNER, np.float32, seed=2)
    forms = [
        ("relu", 0, False, lambda a, _: np.maximum(a, 0)),
        ("identity", 0, False, lambda a, _: a),
        ("gelu", 0, False, lambda a, _: a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3)))),
        ("silu", 0, True, lambda a, b: a * sigmoid(a) * b),
        ("swiglu", 2, False, lambda a, _: a[..., :INNER] * sigmoid(a[..., :INNER]) * a[..., INNER:]),
    ]
    g = Graph()
    for activation, fusion, gated, function in forms:
        up = layer(4, INNER * max(fusion, 1), HIDDEN, np.float32)
        gate = layer(4, INNER, HIDDEN, np.float32, seed=4)
        inner = function(*(np.einsum("th,tkih->tki", x, each[4][chosen]) for each in (up, gate)))
        expected = np.einsum("tk,tki,tkhi->th", shares, inner, down[4][chosen]).astype(np.float32)
        operands = [*up[:3], *down[:3], *(gate[:2] if gated else ())]
        weights = (None if each is None else g.constant(each) for each in operands)
        attributes = {"activation_type": activation, "swiglu_fusion": fusion}
        g.case("com.microsoft.QMoE", x, logits, *weights, k=2, expected=expected, **attributes)
    check(g, atol=1e-4)


def amd(g, tokens, experts, dtype=np.float16, hidden=96, latent=64, inner=48, shared=80, **attributes):
    block, bits = attributes.get("block_size", 32), attributes.get("expert_weight_bits", 4)
    shapes = [
        (experts, inner, latent),
        (experts, latent, inner),
        (latent, hidden),
        (hidden, latent),
        (shared, hidden),
        (hidden, shared),
    ]
    matrices = [block_matrix(shape[:-1], shape[-1], bits, block, dtype, seed=i) for i, shape in enumerate(shapes)]
    up, down, to_latent, from_latent, shared_up, shared_down = (each.values for each in matrices)
    given = random(1, tokens, hidden, dtype=dtype, low=-1, high=1)
    router, bias = (
        random(hidden, experts, dtype=dtype, low=-0.2, high=0.2),
        random(experts, dtype=dtype, low=0, high=0.3),
    )

    x = given[0].astype(np.float64)
    scores = sigmoid(x @ router.astype(np.float64))
    chosen = np.argsort(scores + bias * attributes.get("use_correction_bias", 1))[:, -attributes.get("k", 22) :]
    shares = np.take_along_axis(scores, chosen, 1)
    if attributes.get("normalize_routing_weights", 1):
        shares /= shares.sum(1, keepdims=True) + 1e-20
    active = np.maximum(np.einsum("tl,tkil->tki", x @ to_latent.T, up[chosen]), 0) ** 2
    mixed = np.einsum("tk,tki,tkli->tl", shares * attributes.get("routed_scaling_factor", 1), active, down[chosen])
    expected = mixed @ from_latent.T + np.maximum(x @ shared_up.T, 0) ** 2 @ shared_down.T

    weights = [g.constant(part) for each in matrices for part in (each.bytes, each.scales)]
    operands = (given, *weights, g.constant(router), g.constant(bias))
    g.case("com.amd.QMoE", *operands, expected=expected[None].astype(dtype), **attributes)


@pytest.mark.parametrize("device", WAVE_DEVICE_PARAMS)
def test_amd(device):
    g = Graph()
    amd(g, 1, 32)
    check(g, device, rtol=2e-3, atol=1e-3)


@pytest.mark.slow
def test_amd_options():
    g = Graph()
    amd(g, 30, 5, k=3, routed_scaling_factor=2.5, block_size=16)
    amd(g, 3, 8, k=2, normalize_routing_weights=0, use_correction_bias=0, expert_weight_bits=8)
    check(g, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("tokens", [1, 256])
def test_experts_stay_packed_and_only_the_chosen_take_room(tokens, tmp_path):
    experts, k, width = 64, 2, 128
    g = Graph()
    amd(g, tokens, experts, hidden=width, latent=width, inner=width, shared=width, k=k)
    plan = inspect(folder := g.write(tmp_path), "--arch", "sm_90")
    assert constant_bytes(folder) < 0.6 * (2 * experts + 4) * width * width
    # Three float16 rows for each pair of a token and an expert, and for each row that pads an expert's batch.
    rows = tokens * k + (16 * experts if tokens > 1 else 8)
    assert plan["arena_bytes"] <= 3 * rows * width * 2


def test_no_tokens():
    g = Graph()
    amd(g, 0, 4, k=2)
    check(g)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"k": 9}, "'k' is 9, but there are 8 experts"),
        ({"expert_weight_bits": 8}, r"the weights have shape \[8, 64, 32\], but must fill \[8, 64, 64\]"),
        ({"expert_weight_bits": 3}, "not supported: a width of 3 bits in QMoE_0"),
        ({"quant_type": "fp4"}, "not supported: the 'quant_type' 'fp4' in QMoE_0"),
        ({"use_sparse_mixer": 1}, "not supported: 'use_sparse_mixer' in QMoE_0"),
    ],
)
def test_refusals(attributes, message, tmp_path):
    g = Graph()
    microsoft(g, random(3, 8))
    given = {each.name: each for each in g.nodes[0].attribute}
    given |= {name: onnx.helper.make_attribute(name, value) for name, value in attributes.items()}
    del g.nodes[0].attribute[:]
    g.nodes[0].attribute.extend(given.values())
    onnx.save(g.model(), tmp_path / "model.onnx")
    with pytest.raises(RuntimeError, match=message):
        reprise("inspect", tmp_path / "model.onnx")
