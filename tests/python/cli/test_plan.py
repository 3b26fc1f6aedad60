"""`reprise compile`, and another program's replay of what it writes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import input_options, refusal, reprise
from tests.support.models.small import DIGITS, LOOK_UP, RESHAPE, X, save
from tests.support.onnx_cases import read_data_sets
from tests.support.paths import BUILD, ROOT
from tests.support.plan_replay import Hip, IndexOutOfRangeError, Replayer

# The stand-in for libamdhip64 runs these code objects. They hold the kernels that a gfx942 would get.
TARGET = "cpu:gfx942"


@pytest.fixture(scope="module")
def hip():
    return Hip(BUILD / "lib/stand-in/libamdhip64.so.6")


def compiled(model, inputs):
    reprise("compile", model, "--arch", TARGET, "-o", "my plan", *input_options(inputs, Path()))
    return Path("my plan").resolve()


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return {key for each in value for key in keys_in(each)} if isinstance(value, list) else set()


@pytest.mark.parametrize("name", ["mnist_cntk_op7", "bert_toy", "dtln_1"])
def test_replay_gives_the_models_result(hip, models, name):
    data_sets = read_data_sets(models / name)
    tolerance = json.loads((models / name / "data.json").read_text())
    shapes = [[value.shape for value in data_set.inputs.values()] for data_set in data_sets]
    replayer = Replayer(hip, compiled(models / name / "model.onnx", data_sets[0].inputs))
    # One plan must serve every data set that has its shapes, more than once.
    for data_set in 2 * [each for each, shape in zip(data_sets, shapes, strict=True) if shape == shapes[0]]:
        outputs = replayer.run(data_set.inputs)
        assert list(outputs) == list(data_set.outputs)
        for output, expected in data_set.outputs.items():
            np.testing.assert_allclose(outputs[output], expected, **tolerance, strict=True)


def test_status_names_the_node_of_an_index_out_of_range(hip):
    replayer = Replayer(hip, compiled(save(LOOK_UP), {}))
    with pytest.raises(IndexOutOfRangeError, match="look_up"):
        replayer.run({"ids": np.array([3, 0])})
    np.testing.assert_array_equal(replayer.run({"ids": np.array([-1, 0])})["y"], [30, 10])


def test_input_that_decides_a_shape_becomes_part_of_the_plan(hip):
    replayer = Replayer(hip, compiled(save(RESHAPE), {"shape": np.array([3, 2])}))
    np.testing.assert_array_equal(replayer.run({"x": X.ravel()})["y"], X.reshape(3, 2).T, strict=True)


def test_outputs_that_no_operator_computes(hip):
    graph = """(float[2, 3] x) => (float[2, 3] x, float[6] flat, int64[2] shape, float[2, 3] y, float[2, 3] same) {
        shape = Shape(x)
        all = Constant<value = int64[1] {-1}>()
        flat = Reshape(x, all)
        y = Neg(x)
        same = Identity(y)
    }"""
    outputs = Replayer(hip, compiled(save(graph), {})).run({"x": X})
    np.testing.assert_equal(outputs, {"x": X, "flat": X.ravel(), "shape": [2, 3], "y": -X, "same": -X})


def test_loops_are_written_out(hip):
    graph = """(float[3] x) => (float[3] y, float[5, 3] rows) <int64 steps = {5}> {
        y, rows = Loop(steps, , x) <body = body (int64 i, bool go, float[3] sum)
            => (bool on, float[3] next, float[3] row) {
            on = Identity(go)
            next = Add(sum, x)
            row = Neg(sum)
        }>
    }"""
    outputs = Replayer(hip, compiled(save(graph), {})).run({"x": X[0]})
    np.testing.assert_equal(outputs, {"y": 6 * X[0], "rows": -np.outer(np.arange(1, 6), X[0])})


@pytest.mark.parametrize(
    ("graph", "version"),
    [
        ("(float[3] x) => (float[3] y) { y = Neg(x) }", 1),
        ("(float[9] x) => (int64[1, ?] y) { y = NonZero(x) }", 2),
        ("(float[3] x) => (float[3] y) { y = RandomUniformLike(x) }", 2),
    ],
)
def test_a_model_that_needs_the_host_is_of_version_2(graph, version):
    assert json.loads((compiled(save(graph), {}) / "plan.json").read_text())["version"] == version


def test_every_key_is_documented():
    keys = keys_in(json.loads((compiled(save(LOOK_UP), {}) / "plan.json").read_text()) | {"checksums": None})
    assert {"launches", "offset", "value"} <= keys
    assert keys <= set(re.findall(r"`(\w+)`", (ROOT / "docs/plan-format.md").read_text()))


def test_failed_compilation_keeps_the_earlier_plan():
    folder = compiled(DIGITS, {})
    earlier = {path: path.read_bytes() for path in folder.iterdir()}
    assert "'shape'" in refusal("compile", save(RESHAPE), "--arch", TARGET, "-o", folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == earlier
