"""Loops as exporters write them, against ONNX Runtime."""

import numpy as np
import pytest

from tests.support.comparing import check_model, inspect, random
from tests.support.models.small import parse

# `start` and `end` are computed from `at`, which is the iteration number as a one-element tensor.
WINDOWS = """(float[?, 3] x, float sum) => (float y, float[] rows)
    <int64 steps = {%d}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] back = {-1},
     float limit = {6}, float[3] weights = {1, 2, 3}> {
    y, rows = Loop(steps, , sum) <body = body (int64 i, bool go, float before) => (bool on, float after, float[] row) {
        at = Unsqueeze(i, zero)
        %s
        weighted = Mul(window, weights)
        row = ReduceSum <keepdims = 0> (weighted, zero)
        total = ReduceSum <keepdims = 0> (row)
        after = Add(before, total)
        on = %s
    }>
}"""
NEXT_ROW = "end = Add(at, one) window = Slice(x, at, end, zero)"
CHUNK = "start = Mul(at, two) end = Add(start, two) window = Slice(x, start, end, zero)"
BACKWARDS = "start = Sub(back, at) end = Sub(start, two) window = Slice(x, start, end, zero, back)"


def windows(steps, rows, cut, condition="Identity(go)"):
    inputs = {"x": random(rows, 3, low=0, high=0.5), "sum": np.zeros((), np.float32)}
    return inspect(check_model(parse(WINDOWS % (steps, cut, condition)), inputs), "--arch", "gfx942")


@pytest.mark.parametrize(("steps", "rows", "cut"), [(3000, 3000, NEXT_ROW), (5, 10, CHUNK), (5, 6, BACKWARDS)])
def test_window_that_moves_with_the_step_is_compiled_once(steps, rows, cut):
    plan = windows(steps, rows, cut)
    assert plan["cuts"] == []
    assert {launch["turns"] for launch in plan["launches"] if "window (Slice)" in launch["nodes"]} == {steps}


def test_window_that_is_cut_short_in_the_last_step_is_written_out():
    plan = windows(3, 5, CHUNK)
    assert plan["cuts"] == []
    assert {launch["turns"] for launch in plan["launches"]} == {1}


def test_moving_window_needs_no_cut_of_its_own_in_a_loop_that_exits_on_data():
    plan = windows(20, 20, NEXT_ROW, "Less(after, limit)")
    assert {cut["node"] for cut in plan["cuts"]} == {"y (Loop)"}


@pytest.mark.parametrize(
    ("steps", "first", "count"),
    [
        (3000, 0, "next = Add(at, one)"),
        (7, 6, "less = Constant <value = int32[1] {1}> () next = Sub(at, less)"),
        (4, 1, "two = Constant <value = int32 {2}> () sum = Add(two, at) next = Identity(sum)"),
    ],
)
def test_while_that_slices_by_its_counter_is_compiled_once(steps, first, count):
    rows = 2 * steps if first == 1 else steps
    model = parse(f"""(float[?, 3] x, float[1, 3] h) => (int32[1] last, float[1, 3] y, float[?, 1, 3] rows)
        <int32[1] first = {{{first}}}, int32[1] one = {{1}}, int32[1] before = {{-1}}, int32[1] past = {{{rows}}},
         bool[1] yes = {{1}}, int64 most = {{9223372036854775807}}> {{
        last, y, rows = Loop(most, yes, first, h) <body = body (int64 i, bool[1] go, int32[1] at, float[1, 3] old)
            => (bool[1] on, int32[1] next, float[1, 3] new, float[1, 3] row) {{
            {count}
            below = Less(next, past)
            above = Greater(next, before)
            on = And(below, above)
            end = Add(at, one)
            window = Slice(x, at, end)
            mixed = Mul(window, old)
            new = Cos(mixed)
            row = Identity(new)
        }}>
    }}""")
    plan = inspect(check_model(model, {"x": random(rows, 3, low=-1, high=1), "h": random(1, 3)}), "--arch", "gfx942")
    assert plan["cuts"] == []
    assert {launch["turns"] for launch in plan["launches"] if "new (Cos)" in launch["nodes"]} == {steps}


def test_state_that_is_only_handed_on_stays_known():
    model = parse("""(float[6] x) => (int64[2] same, float[6] y, float[?, 3] rows)
        <int64 steps = {50}, int64[2] shape = {2, 3}, int64[1] zero = {0}> {
        same, y, rows = Loop(steps, , shape, x) <body = body (int64 i, bool go, int64[2] to, float[6] value)
            => (bool on, int64[2] to_next, float[6] next, float[3] row) {
            on = Identity(go)
            to_next = Identity(to)
            next = Cos(value)
            folded = Reshape(next, to)
            row = ReduceSum <keepdims = 0> (folded, zero)
        }>
    }""")
    plan = inspect(check_model(model, {"x": random(6)}), "--arch", "gfx942")
    assert {launch["turns"] for launch in plan["launches"] if "next (Cos)" in launch["nodes"]} == {50}


@pytest.mark.parametrize("declared", ["", "float[]"])
@pytest.mark.parametrize("condition", ["Identity(go)", "Less(total, limit)"])
def test_loop_of_no_steps_finds_the_shape_that_its_body_does_not_declare(declared, condition):
    model = parse(f"""(float[3] x, float limit) => (float[3] y, float[] rows) <int64 most = {{2}}> {{
        first = ReduceSum <keepdims = 0> (x)
        begin = Less(first, limit)
        none = Cast <to = 7> (begin)
        steps = {"Mul(none, most)" if "go" in condition else "Identity(most)"}
        y, rows = Loop(steps, {"" if "go" in condition else "begin"}, x)
            <body = body (int64 i, bool go, float[3] value) => (bool on, float[3] next, {declared} row) {{
            next = Add(value, x)
            row = Neg(value)
            total = ReduceSum <keepdims = 0> (next)
            on = {condition}
        }}>
    }}""")
    check_model(model, {"x": random(3), "limit": np.array(-100, np.float32)})


APPENDING = """(float[?, 2] x, float[2, ?] start) => (float[2, ?] all, float[] sums)
    <int64 steps = {%d}, int64[1] zero = {0}, int64[1] one = {1}> {
    all, sums = Loop(steps, , start) <body = body (int64 i, bool go, float[2, ?] old)
        => (bool on, float[2, ?] new, float sum) {
        on = Identity(go)
        at = Unsqueeze(i, zero)
        end = Add(at, one)
        window = Slice(x, %s, end, zero)
        piece = Transpose(window)
        joined = Concat <axis = -1> (old, piece, piece)
        new = Identity(joined)
        sum = ReduceSum <keepdims = 0> (%s)
    }>
}"""


@pytest.mark.parametrize(
    ("steps", "first", "summed", "turns"),
    [(500, "at", "piece", 500), (3, "zero", "piece", 1), (3, "at", "old", 1), (3, "at", "joined", 1)],
)
def test_loop_that_only_appends_equal_pieces_is_compiled_once(steps, first, summed, turns):
    inputs = {"x": random(steps, 2), "start": random(2, 3)}
    plan = inspect(check_model(parse(APPENDING % (steps, first, summed)), inputs), "--arch", "gfx942")
    assert plan["cuts"] == []
    assert max(launch["turns"] for launch in plan["launches"]) == turns
