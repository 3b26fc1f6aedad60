"""Recipes for If, Loop and Scan. Their bodies only move values, and so serve every type."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from tests.support.recipes.step import Step, recipe

Declared = tuple[str, int, list[int]]


def body(s: Step, inputs: list[Declared], copies: list[tuple[str, Declared]]) -> onnx.GraphProto:
    """A subgraph with an output for each of `copies`. Its names get a prefix, so they do not shadow outer names."""
    prefix = f"{s.draft.graph.prefix}body_{len(s.draft.graph.nodes)}_"
    own = {name: prefix + name for name, _, _ in inputs}
    nodes = [helper.make_node("Identity", [own.get(source, source)], [prefix + out[0]]) for source, out in copies]
    ends = (
        [helper.make_tensor_value_info(prefix + name, *rest) for name, *rest in each]  # type: ignore[arg-type]
        for each in (inputs, [out for _, out in copies])
    )
    return helper.make_graph(nodes, "body", *ends)  # type: ignore[arg-type]


def require_movable(s: Step) -> None:
    s.require(s.opset >= 16 or s.dtype.name != "bfloat16")


@recipe("If", exact=True)
def branch(s: Step) -> None:
    require_movable(s)
    choices = [s.fresh(*s.shape), s.fresh(*s.shape, 2)]
    first, second = (body(s, [], [(each.name, ("result", s.type_number, each.shape))]) for each in choices)
    taken = s.pick(0, 1)
    s.add(s.indices(not taken, bool), then_branch=first, else_branch=second, oracle=lambda _: [choices[taken].array])


@recipe("Loop", exact=True)
def loop(s: Step) -> None:
    """Swaps two states in each step, and stacks the first."""
    require_movable(s)
    steps, data = s.between(1, 4), (s.type_number, s.shape)
    go: Declared = ("go", TensorProto.BOOL, [])
    inputs: list[Declared] = [("step", TensorProto.INT64, []), go, ("a", *data), ("b", *data)]
    copies = [("go", ("more", *go[1:])), ("b", ("next_a", *data)), ("a", ("next_b", *data)), ("a", ("row", *data))]

    def swap(given: list[Any]) -> list[Any]:
        states = [given[2 + step % 2] for step in range(steps + 2)]
        return [*states[steps:], np.stack(states[:steps])]

    s.add(s.indices(steps), s.known(True, bool), s.x, s.fresh(*s.shape), body=body(s, inputs, copies), oracle=swap)


@recipe("Scan", ranks=range(2, 5), exact=True)
def scan(s: Step) -> None:
    """Delays a sequence by one step. In operator set 8, the first axis is a batch."""
    require_movable(s)
    axis = 1 if s.opset == 8 else 0
    row = (s.type_number, s.shape[axis + 1 :])
    graph = body(s, [("state", *row), ("now", *row)], [("now", ("next", *row)), ("state", ("row", *row))])

    def delay(given: list[Any]) -> list[Any]:
        whole = np.concatenate([np.expand_dims(given[-2], axis), given[-1]], axis)
        return [np.asarray(whole.take(-1, axis)), np.delete(whole, -1, axis)]

    s.add(*[None] * axis, s.fresh(*s.shape[:axis], *row[1]), s.x, body=graph, num_scan_inputs=1, oracle=delay)
