"""LinearAttention and CausalConvWithState, against ONNX Runtime and ONNX's own reference."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support.comparing import check, inspect, random
from tests.support.onnx_graph import Graph

MICROSOFT = "com.microsoft.LinearAttention"


def attention(rule, steps, queries, heads, keys=None, depth=8, width=12, decays=1, rates=None, past=True):
    """Operands and attributes, for these numbers of heads."""
    operands = [
        random(2, steps, queries * depth),
        random(2, steps, (keys or heads) * depth, seed=1) / np.float32(2 * np.sqrt(depth)),
        random(2, steps, heads * width, seed=2),
        random(2, heads, depth, width) if past else None,
        random(2, steps, heads * decays, low=-1, high=0) if "gated" in rule else None,
        random(2, steps, rates or heads, low=0, high=1) if "delta" in rule else None,
    ]
    return operands, {"q_num_heads": queries, "kv_num_heads": heads, "update_rule": rule}


def add(graph, operator, case, outputs=2, **more):
    graph.case(operator, *case[0], outputs=outputs, **case[1], **more)


def test_rules_and_head_counts():
    graph = Graph()
    add(graph, MICROSOFT, attention("linear", 5, 2, 2, past=False))
    add(graph, MICROSOFT, attention("gated", 5, 6, 2, decays=8), scale=0.5)
    add(graph, MICROSOFT, attention("delta", 1, 2, 4, rates=1))
    add(graph, MICROSOFT, attention("gated_delta", 7, 2, 4, keys=2, depth=40, width=7))
    check(graph)


def test_a_long_sequence_takes_no_kernel_for_each_step():
    add(graph := Graph(), MICROSOFT, attention("gated_delta", 2500, 2, 2))
    assert inspect(check(graph))["kernels"] <= 3


def states_after_each_step(operands, attributes):
    """The output, and the states along a new first axis."""
    graph = Graph()
    for steps in range(1, operands[0].shape[1] + 1):
        add(graph, MICROSOFT, ([each if each.ndim == 4 else each[:, :steps] for each in operands], attributes))
    results = list(graph.results().values())
    return results[-2], np.stack(results[1::2])


def test_earlier_states():
    operands, attributes = attention("gated_delta", 3, 2, 4, keys=2)
    output, states = states_after_each_step(operands, attributes)
    graph = Graph(opset=29)
    expected = [output, states[-1], states.swapaxes(0, 1)]
    add(graph, "LinearAttention", (operands, attributes | {"kv_num_heads": 2}), 3, v_num_heads=4, expected=expected)
    for window, kept in [(2, states[1:]), (4, np.stack([0 * states[0], *states]))]:
        past = np.stack([*[-operands[3]] * (window - 1), operands[3]])
        given = [*operands[:3], past, *operands[4:]]
        add(graph, MICROSOFT, (given, attributes), state_window=window, expected=[output, kept])
    check(graph)


def test_half_tokens_with_a_float32_state_and_no_tokens():
    graph = Graph(opset=27)
    operands, attributes = attention("gated_delta", 4, 4, 2)
    operands = [each if each.ndim == 4 else each.astype(np.float16) for each in operands]
    add(graph, "LinearAttention", (operands, attributes))
    graph.outputs = dict(zip(graph.outputs, ReferenceEvaluator(graph.model()).run(None, graph.inputs), strict=True))
    empty = attention("gated_delta", 0, 4, 2)
    add(graph, "LinearAttention", empty, expected=[np.zeros((2, 0, 48), np.float32), empty[0][3]])
    check(graph, rtol=2e-3, atol=1e-3)


def test_causal_convolutions():
    graph = Graph()
    operator = "com.microsoft.CausalConvWithState"
    graph.case(operator, random(2, 5, 7), random(5, 1, 4), outputs=2)
    graph.case(operator, random(2, 5, 1), random(5, 1, 4), random(5), random(2, 5, 3), outputs=2, activation="silu")
    graph.case(operator, random(1, 3, 9), random(3, 1, 1), outputs=2)
    graph.case(operator, random(1, 3, 9), random(3, 1, 9), None, random(1, 3, 16), outputs=2, dilation=2)
    graph.case(operator, random(2, 4, 2, 3), random(6, 1, 3), random(6), random(2, 2, 2, 3), outputs=2, channels_last=1)
    check(graph)


def test_a_causal_convolution_keeps_a_window_of_states():
    x, weights, past = random(2, 3, 2), random(3, 1, 4), random(3, 2, 3, 3)
    joined = np.concatenate([past[-1], x], 2)
    y = sum(joined[..., tap : tap + 2] * weights[..., tap] for tap in range(4))
    states = np.stack([0 * past[0], joined[..., 1:4], joined[..., 2:]])
    graph = Graph()
    operator = "com.microsoft.CausalConvWithState"
    graph.case(operator, x, weights, None, past, outputs=2, state_window=3, expected=[y, states])
    check(graph)


@pytest.mark.parametrize(
    ("change", "message"), [({"q_num_heads": 3}, "does not hold 3 heads"), ({"state_window": 2}, "the past state")]
)
def test_operands_that_do_not_fit(change, message):
    operands, attributes = attention("linear", 2, 2, 2)
    add(graph := Graph(), MICROSOFT, (operands, attributes | change), expected=[operands[2], operands[3]])
    with pytest.raises(RuntimeError, match=message):
        check(graph)
