"""Every reader of a value sees the same bits, whether the value is stored or recomputed."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.command import reprise
from tests.support.comparing import DEVICE, WAVE_DEVICES, check, check_model, random
from tests.support.onnx_graph import Graph

HALF_TYPES = [np.float16, ml_dtypes.bfloat16]


def exactly(graph, device=DEVICE):
    return check(graph, device, rtol=0, atol=0)


@pytest.mark.parametrize("device", WAVE_DEVICES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_multiplication_is_never_fused_into_another_operator(device, dtype):
    g = Graph()
    a, b, c = (random(8, 64, dtype=dtype, seed=seed) for seed in range(3))
    g.output(g.node("Sub", g.node("Mul", a, b), g.node("Mul", a, b)), np.zeros_like(a))
    g.output(g.node("Add", g.node("Mul", a, b), c), a * b + c)
    y = g.node("Mul", a, b)
    g.output(g.node("Sqrt", g.node("Sub", y, g.node("ReduceMin", y))), np.sqrt(a * b - (a * b).min()))
    masked = np.full((2, 64), np.finfo(dtype).min, dtype)
    g.output(g.node("Softmax", g.node("Mul", masked, g.constant(0.35355, dtype))), np.full_like(masked, 1 / 64))
    exactly(g, device)


def test_one_operator_fuses_its_own_multiplications():
    g = Graph()
    g.case("LayerNormalization", random(4, 64), random(64), random(64, seed=1))
    assert reprise("inspect", check(g) / "model.onnx", "--arch", "sm_90", "--source").count("rp::fma(") >= 2


@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize("device", WAVE_DEVICES[:2])
def test_a_comparison_sees_a_16_bit_value_rounded(device, dtype):
    g = Graph()
    a, b = random(300, 1, dtype=dtype), random(260, dtype=dtype)
    product = a * b
    for wide in (False, True):
        s = g.node("Mul", a, b)
        s = g.node("Cast", s, to=1) if wide else s
        g.output(g.node("Equal", s, g.node("ReduceMax", s)), product == product.max())
    g.output(g.node("Equal", g.node("Mul", a, b), product), np.ones(product.shape, bool))
    g.output(g.node("Floor", g.node("Mul", a, b)), np.floor(product))
    order = np.argsort(-product.astype(np.float32), axis=1, kind="stable")[:, :40]
    g.output(g.node_outputs("TopK", g.node("Mul", a, b), g.constant([40]), outputs=2)[1], order)
    # The accumulators are exact in float32, and many need more bits than the 16-bit type has.
    left, right = (random(40, 40, dtype=np.int32, low=0, high=30, seed=seed) for seed in range(2))
    sums = g.node("MatMul", left.astype(dtype), right.astype(dtype))
    g.output(g.node("Equal", sums, (left @ right).astype(dtype)), np.ones((40, 40), bool))
    totals = g.node("ReduceSum", (left * 9).astype(dtype), g.constant([1]))
    expected = (left * 9).astype(dtype).astype(np.float32).sum(1, keepdims=True).astype(dtype)
    g.output(g.node("Equal", totals, expected), np.ones((40, 1), bool))
    exactly(g, device)


def test_an_overflow_guard_catches_the_overflow():
    g = Graph()
    x = np.array([1, 200, 300, 1000], np.float16)
    square = g.node("Mul", name := g.input(x), name)
    guarded = g.node("Where", g.node("IsInf", square), g.constant(65504, np.float16), square)
    g.output(guarded, np.array([1, 40000, 65504, 65504], np.float16))
    exactly(g)


def test_an_extreme_of_one_element_sees_the_overflow_too():
    g = Graph()
    x = np.array([[200], [300]], np.float16)
    top = g.node("ReduceMax", g.node("Mul", x, x), g.constant([1]))
    g.output(g.node("Div", top, x), np.array([[200], [np.inf]], np.float16))
    exactly(g)


@pytest.mark.parametrize("dtype", HALF_TYPES)
def test_a_stored_16_bit_value_is_also_used_as_stored(dtype):
    g = Graph()
    a, b = random(300, 1, dtype=dtype), random(260, dtype=dtype)
    s = g.node("Mul", a, b)
    g.output(s, a * b)
    g.output(g.node("Sub", s, a * b), np.zeros((300, 260), dtype))
    exactly(g)


@pytest.mark.parametrize("device", WAVE_DEVICES[:2])
def test_a_transposing_kernel_does_not_round_what_another_would_leave_wide(device):
    g = Graph()
    x, y, scale = random(256, 256, dtype=np.float16), random(256, 256, dtype=np.float16, seed=1), np.float16(0.3)
    scaled = g.node("Mul", g.node("Transpose", x), g.constant(scale))
    g.case("Add", scaled, y, expected=(x.T.astype(np.float32) * scale + y).astype(np.float16))
    assert "transpose float16" in reprise("inspect", exactly(g, device) / "model.onnx", "--arch", "gfx942")


def test_a_cut_does_not_round_a_value_for_one_side_only():
    g = Graph()
    a, b = random(64, dtype=np.float16), random(64, dtype=np.float16, seed=1)
    s = g.node("Mul", a, b)
    places = g.node("NonZero", g.node("Equal", s, a * b))
    g.output(g.node("Sub", g.node("Gather", s, places), a * b), np.zeros((1, 64), np.float16))
    exactly(g)


def test_a_quotient_of_equals_stays_inside_the_domain_of_what_follows():
    g = Graph()
    x = np.arange(1, 2049).astype(np.float16)
    rest = g.node("Sub", g.constant(1, np.float16), g.node("Div", x, x))
    g.output(g.node("Sqrt", rest), np.zeros_like(x))
    g.output(g.node("Acos", g.node("Div", x, x)), np.zeros_like(x))
    exactly(g)


@pytest.mark.parametrize("operator", ["Sin", "Cos"])
def test_a_large_angle_is_exact_even_if_its_sine_becomes_a_half(operator):
    g = Graph()
    positions = np.arange(30000, 31024, dtype=np.float32)
    periods = (10000 ** (np.arange(1024) % 8 / 64)).astype(np.float32)
    expected = getattr(np, operator.lower())((positions / periods).astype(np.float64)).astype(np.float16)
    g.case("Cast", g.node(operator, g.node("Div", positions, periods)), to=10, expected=expected)
    check(g, rtol=1e-3, atol=1e-6)


def test_norms_and_softmax_keep_their_range():
    g = Graph()
    x = random(4, 256, low=-2000, high=2000, dtype=np.float16)
    wide = x.astype(np.float64)
    expected = (wide / np.sqrt((wide**2).mean(1, keepdims=True))).astype(np.float16)

    def mean_square():
        return g.node("ReduceMean", g.node("Pow", x, g.constant(2, np.float16)), g.constant([1]))

    g.output(g.node("Div", x, g.node("Sqrt", g.node("Max", mean_square(), g.constant(1e-4, np.float16)))), expected)
    g.output(g.node("Mul", x, g.node("Pow", mean_square(), g.constant(-0.5, np.float16))), expected)
    g.output(g.node("Softmax", g.node("Mul", x, x)), (abs(x) == abs(x).max(1, keepdims=True)).astype(np.float16))
    check(g, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("through", ["NonZero", "If"])
def test_a_value_from_a_small_input_follows_it_after_a_cut(through):
    g = Graph()
    x, count = g.input(np.arange(16, dtype=np.float32)), g.input([2])
    more, zero = g.node("Add", count, g.constant([1])), g.constant([0])
    shifted = g.node("Add", x, g.node("ReduceSum", g.node("Slice", x, zero, g.node("Min", more, g.constant([2])))))
    if through == "NonZero":
        after = g.node("Gather", shifted, g.node("Squeeze", g.node("NonZero", shifted), zero))
    else:
        branch = Graph(prefix="branch_")
        branch.case("Neg", shifted)
        is_large = g.node("Greater", g.node("ReduceMax", shifted, keepdims=0), g.constant(1, np.float32))
        after = g.node("If", is_large, then_branch=branch.model().graph, else_branch=branch.model().graph)
    g.case("Slice", after, zero, count)
    g.case("Slice", after, zero, more)
    check_model(g.model(), *({**g.inputs, count: np.array([each])} for each in (2, 5, 9, 2)))
