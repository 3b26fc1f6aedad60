"""`--shape` with ranges, in each command that takes a model."""

import os
import pty
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import call, refusal, reprise, reprise_json
from tests.support.models.small import ADD, NEGATE, RESHAPE, X, save

ROWS = """(float[batch, length] x, float[batch, length] other) => (float[?, ?] y) {
    sum = Add(x, other)
    y = Softmax(sum)
}"""
DETERMINANT = "(float[n, n] x) => (float y) { y = Det(x) }"
EIGHTS = "(float[n] x) => (float[?, 8] y) <int64[2] to = {-1, 8}> { folded = Reshape(x, to) y = Neg(folded) }"


def test_a_warm_up_leaves_later_processes_nothing_to_compile(monkeypatch):
    monkeypatch.setenv("REPRISE_CACHE_DIR", "cache")
    report = reprise_json("warm-up", save(ROWS), "--shape", "x=1..4x3..40")
    assert report["plans"] == 2 * 5
    assert report["kernels"] > 1

    # This process wants fewer kernels, and so would group them differently.
    monkeypatch.setenv("REPRISE_LOG", "debug")
    entries = set(Path("cache").iterdir())
    run = call("warm-up", "model.onnx", "--shape", "batch=2..3", "--shape", "length=17..32")
    assert "plans:   1\n" in run.stdout
    assert " for cpu" not in run.stderr
    assert set(Path("cache").iterdir()) == entries


def test_a_terminal_gets_a_bar():
    terminal, its_end = pty.openpty()
    assert call("warm-up", save(NEGATE), "--shape", "rows=1..8", stderr=its_end).returncode == 0
    os.close(its_end)
    shown = os.read(terminal, 1 << 16).decode()
    os.close(terminal)
    assert f"warming up [{'#' * 30}] 100%\r\x1b[K" in shown
    assert "warming up" not in call("warm-up", "model.onnx", "--shape", "rows=1..8").stderr


def test_inspect_lists_the_plans_of_a_range():
    options = ["inspect", save(ROWS), "--arch", "gfx942", "--shape", "x=1..2x3..8"]
    lines = [line for line in reprise(*options).splitlines() if line.startswith("plan")]
    assert lines == [
        "plan 0: batch = 1, length in 2..4",
        "plan 1: batch = 1, length in 5..8",
        "plan 2: batch in 2..4, length in 2..4",
        "plan 3: batch in 2..4, length in 5..8",
        "plans:    4",
    ]
    last = reprise_json(*options)["plans"][-1]
    symbols = [{"name": "batch", "least": 2, "most": 4}, {"name": "length", "least": 5, "most": 8}]
    assert last["guards"] == [{"segment": 0, "symbols": symbols, "conditions": []}]
    assert last["kernels"] == len(last["launches"]) > 0
    assert "the range has 4" in refusal(*options, "--dot")


def test_inspect_shows_a_single_plan_whole_with_its_guards():
    text = reprise("inspect", save(EIGHTS), "--arch", "sm_90", "--shape", "x=33..64")
    assert text.startswith("guards: n in 33..64, ")
    assert "floor(n/8)" in text.splitlines()[0]
    assert "\nkernel 0: " in text
    fixed = reprise_json("inspect", "model.onnx", "--arch", "sm_90", "--shape", "x=40")
    assert fixed["guards"] == [{"segment": 0, "symbols": [], "conditions": []}]


def test_run_takes_the_given_shape_or_the_largest():
    np.save("x.npy", X)
    reprise("run", save(NEGATE), "--shape", "x=1..8x3", "-i", "x=x.npy", "-o", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), -X)
    assert reprise("run", "model.onnx", "--shape", "x=1..7x3").startswith("y: float32 [7, 3]")
    assert "outside the plan's range" in refusal("run", "model.onnx", "--shape", "x=3..8x3", "-i", "x=x.npy")


def test_a_named_extent_may_have_one_value():
    assert reprise("run", save(ADD), "--shape", "n=5").startswith("y: float32 [5]")
    assert "that is one extent" in refusal("run", "model.onnx", "--shape", "n=5x2")


def test_bench_times_shapes_that_the_model_takes():
    found = reprise_json("bench", save(EIGHTS), "--shape", "x=9..64", "--runs", "20")["range"]
    assert found["plans"] == 3
    assert found["new_shape"]["runs"] == found["same_shape"]["runs"] == 20


@pytest.mark.parametrize(
    ("graph", "arguments", "words"),
    [
        (NEGATE, ["bench", "--profile", "--shape", "rows=1..8"], "--profile is for one shape"),
        (NEGATE, ["run", "--tune", "--shape", "rows=1..8"], "--tune is for one shape"),
        (NEGATE, ["warm-up", "--shape", "x=8..1x3"], "or a range such as 1..8x4..512"),
        (NEGATE, ["warm-up", "--shape", "x=1..x3"], "or a range such as 1..8x4..512"),
        (NEGATE, ["warm-up", "--shape", "x=1..8x3..4"], "must have the shape"),
        (NEGATE, ["warm-up", "--shape", "columns=1..8"], "Its open extents: 'rows'"),
        (NEGATE, ["warm-up"], "leaves the extent 'rows' open"),
        (RESHAPE, ["warm-up"], "'shape' decides a shape or a branch, so it needs a sample"),
        (DETERMINANT, ["warm-up", "--shape", "n=2..2000"], "1024 plans, since each value of 'n' needs its own"),
        (EIGHTS, ["warm-up", "--shape", "x=9..15"], "no shape was found in the range"),
    ],
)
def test_refusals(graph, arguments, words):
    assert words in refusal(*arguments, save(graph))
