"""Subgraphs that other runtimes fuse by hand give the right result here in few kernels, by general rules."""

import numpy as np
import pytest

from tests.support.comparing import DEVICE, WAVE_DEVICES, check, inspect, new_folder
from tests.support.models.fusion_patterns import PATTERNS, Formulas, model_of

# This one's kernel takes about as long to compile as all the others'.
MARKS = {"slice_concat_of_hundreds": pytest.mark.slow}
EACH_PATTERN = pytest.mark.parametrize(
    ("build", "kernels"),
    [
        pytest.param(build, kernels, id=f"{number}-{build.__name__}", marks=MARKS.get(build.__name__, ()))
        for number, build, kernels in PATTERNS
    ],
)


def check_pattern(build, device):
    graph = model_of(build)
    has_float16 = any(result.dtype == np.float16 for result in graph.results().values())
    return check(graph, device, rtol=2e-3 if has_float16 else 1e-4)


def test_no_pattern_is_missing():
    assert {number for number, _, _ in PATTERNS} == set(range(1, 37))


@EACH_PATTERN
def test_result_and_kernel_count(build, kernels):
    folder = check_pattern(build, DEVICE)
    assert inspect(folder, "--device", DEVICE)["kernels"] <= kernels


@pytest.mark.slow
@pytest.mark.parametrize("device", WAVE_DEVICES[1:])
@EACH_PATTERN
def test_with_a_gpus_kernels(build, kernels, device):
    assert inspect(check_pattern(build, device), "--device", device)["kernels"] <= kernels


RESHAPES = {
    "Reshape": lambda g, x: g.Reshape(x, [6, 4, 32]),
    "Flatten": lambda g, x: g.Flatten(x, axis=0),
    "Unsqueeze": lambda g, x: g.Unsqueeze(x, [0, 2]),
    "Squeeze": lambda g, x: g.Squeeze(g.Unsqueeze(x, [1])),
    "Identity": lambda g, x: g.Identity(x),
    "Dropout": lambda g, x: g.Dropout(x),
    "Expand": lambda g, x: g.Expand(x, [1, 24, 32]),
}


def plan_of(build):
    plan = inspect(model_of(build).write(new_folder()), "--arch", "gfx942")
    return [launch["kind"] for launch in plan["launches"]], plan["arena_bytes"]


def matmul(g: Formulas):
    return g.linear(g.data(24, 16), 16, 32)


@pytest.mark.parametrize("reshape", RESHAPES.values(), ids=RESHAPES)
def test_a_reshape_costs_no_copy(reshape):
    def between_matmuls(g):
        return g.linear(g.Reshape(reshape(g, matmul(g)), [48, 16]), 16, 32)

    def with_another_reader(g):
        y = matmul(g)
        return reshape(g, y), g.Softmax(y)

    assert plan_of(lambda g: g.Relu(reshape(g, g.data(24, 32)))) == (["map"], 0)
    assert plan_of(lambda g: reshape(g, matmul(g))) == (["contraction"], 0)
    assert plan_of(lambda g: g.Tanh(reshape(g, matmul(g)))) == (["contraction"], 0)
    assert plan_of(between_matmuls) == (["contraction"] * 2, 24 * 32 * 4)
    assert plan_of(with_another_reader) == (["contraction", "row"], 0)


def test_a_reshape_is_copied_for_an_output_that_has_no_other_writer():
    def twice(g):
        y = matmul(g)
        return y, g.Flatten(y, axis=0)

    assert plan_of(lambda g: g.Flatten(g.data(24, 32), axis=0)) == (["map"], 0)
    assert plan_of(twice) == (["contraction", "map"], 0)
    check(model_of(twice))
