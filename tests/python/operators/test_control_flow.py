"""If, Loop and Scan against ONNX Runtime, and what `reprise inspect` says of cuts."""

import numpy as np
import pytest

from tests.support.command import reprise, reprise_json
from tests.support.comparing import check_model
from tests.support.models.control_flow import control_flow_model
from tests.support.models.small import RESHAPE, parse, save

COUNTED = """(float[3] x) => (float[3] y) <int64 steps = {1000}> {
    [loop] y = Loop(steps, , x) <body = body (int64 i, bool go, float[3] sum) => (bool on, float[3] next) {
        on = Identity(go)
        [add] next = Add(sum, x)
    }>
}"""
DOUBLING = """(float x) => (float y) <float limit = {100}, int64 most = {20}> {
    [loop] y = Loop(most, , x) <body = body (int64 i, bool go, float value) => (bool on, float next) {
        next = Add(value, value)
        on = Less(next, limit)
    }>
}"""
SCANNING = """(float x) => (float y, float[?] all) <float limit = {100}, int64 most = {20}> {
    [loop] y, all = Loop(most, , x) <body = body (int64 i, bool go, float value) => (bool on, float next, float row) {
        next = Add(value, value)
        on = Less(next, limit)
        row = Identity(next)
    }>
}"""
FINDING = """(float[99] x) => (int64[1, ?] y) { [find] found = NonZero(x) [negate] y = Neg(found) }"""


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 60))])
def test_nested_control_flow_gives_onnx_runtimes_results(seed):
    model, inputs = control_flow_model(seed)
    check_model(model, *inputs)


def test_scan_of_opset_8_takes_sequence_lengths():
    model = parse("""(int64[2] lengths, float[2, 1] start, float[2, 3, 1] x) => (float[2, 1] y, float[2, 3, 1] sums) {
        y, sums = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
            body = body (float[1] sum, float[1] item) => (float[1] next, float[1] row) {
                next = Add(sum, item)
                row = Identity(next)
            }>
    }""")
    model.opset_import[0].version = 8
    x = np.arange(6, dtype=np.float32).reshape(2, 3, 1)
    check_model(model, {"lengths": np.array([2, 3]), "start": x[:, 1], "x": x})


def test_counted_loop_has_no_cut_and_one_body():
    plan = reprise_json("inspect", save(COUNTED), "--arch", "gfx942")
    assert (plan["segments"], plan["cuts"]) == (1, [])
    assert [launch["nodes"] for launch in plan["launches"] if launch["turns"] == 1000] == [["add (Add)"]]


def test_a_loop_that_exits_on_data_is_a_conditional():
    plan = reprise_json("inspect", save(DOUBLING), "--arch", "gfx942")
    assert (plan["cuts"], plan["conditionals"]) == ([], ["loop (Loop)"])
    assert "conditional: loop (Loop)\n" in reprise("inspect", "model.onnx")


@pytest.mark.parametrize(
    ("graph", "node", "words"),
    [
        (FINDING, "find (NonZero)", "depends on data"),
        (SCANNING, "loop (Loop)", "at each step"),
        (RESHAPE, "folded (Reshape)", "input 'shape'"),
    ],
)
def test_inspect_gives_the_reason_for_a_cut(graph, node, words):
    plan = reprise_json("inspect", save(graph))
    cut = next(cut for cut in plan["cuts"] if cut["reads_back"])
    assert cut["node"] == node
    assert words in cut["reason"]
    assert f"cut: {cut['reason']}\n" in reprise("inspect", "model.onnx")


def test_inspect_shows_the_kernels_behind_a_cut():
    plan = reprise_json("inspect", save(FINDING), "--arch", "gfx942")
    assert plan["segments"] == 2
    assert [launch["segment"] for launch in plan["launches"] if "negate (Neg)" in launch["nodes"]] == [1]
