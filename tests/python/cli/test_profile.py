"""`reprise bench --profile` on plans that it must take apart."""

import numpy as np
import onnx
import pytest

from tests.support.command import reprise, reprise_json
from tests.support.models.small import parse


def bench(graph, x):
    onnx.save(parse(graph), "model.onnx")
    np.save("x.npy", np.array(x, np.float32))
    return ["bench", "model.onnx", "--runs=1", "--profile", "--input=x=x.npy"]


def kernels_of(report):
    return [step for step in report["profile"]["steps"] if step["kind"] != "copy"]


@pytest.mark.parametrize("steps", [33, 1100])
def test_every_kernel_of_a_long_plan_has_a_row(steps):
    graph = f"""(float[4] x) => (float[4] y) <int64 most = {{{steps}}}, bool yes = {{1}}> {{
        y = Loop(most, yes, x) <body = step (int64 i, bool go, float[4] v) => (bool more, float[4] w) {{
            more = Identity(go)
            w = Softmax(v)
        }}>
    }}"""
    report = reprise_json(*bench(graph, range(4)))
    assert len(kernels_of(report)) == report["kernels"] >= steps
    assert {(step["segment"], step["repeats"]) for step in kernels_of(report)} == {(0, 1)}


def test_time_goes_to_the_kernel_that_takes_it():
    """The matmul lies in the second window of nodes."""
    softmaxes = "\n".join(f"s{i + 1} = Softmax <axis = {i % 2}> (s{i})" for i in range(40))
    graph = f"""(float[4, 4] x) => (float[1, 1] y) <int64[2] times = {{128, 128}}> {{
        s0 = Neg(x)
        {softmaxes}
        large = Tile(s40, times)
        square = MatMul(large, large)
        y = ReduceMax(square)
    }}"""
    steps = kernels_of(reprise_json(*bench(graph, np.eye(4))))
    slowest = max(steps, key=lambda step: step["us"])
    assert steps.index(slowest) > 32
    assert slowest["operations"] >= 2 * 512**3


def test_a_loop_with_cuts_has_rows_for_one_iteration():
    graph = """(float[1] x) => (float[1] y, float[?, 1] all) <float[1] zero = {0}, float[1] one = {1}, bool yes = {1}> {
        y, all = Loop("", yes, x) <body = step (int64 i, bool go, float[1] v) => (bool more, float[1] w, float[1] u) {
            u = Identity(v)
            w = Sub(v, one)
            left = Greater(w, zero)
            more = Squeeze(left)
        }>
    }"""
    report = reprise_json(*bench(graph, [9]))
    steps = kernels_of(report)
    assert sum(step["repeats"] for step in steps) == report["kernels"] > len(steps)
    assert max(step["repeats"] for step in steps) > 5
    assert " times" in reprise(*bench(graph, [9]))


def test_sizes_that_come_from_data():
    graph = """(float[6] x) => (float[1, ?] y) {
        places = NonZero(x)
        numbers = Cast <to = 1> (places)
        y = Softmax(numbers)
    }"""
    report = reprise_json(*bench(graph, [0, 1, 1, 0, 1, 0]))
    assert len(kernels_of(report)) == report["kernels"]
    assert {step["segment"] for step in kernels_of(report)} == {0, 1}
    assert " cut\n" in reprise(*bench(graph, [1] * 6))
