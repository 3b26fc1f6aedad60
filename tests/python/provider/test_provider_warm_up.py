"""Open extents inside ONNX Runtime, and the option `warm_up`. The debug log tells what is lowered and compiled."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support.comparing import DEVICE
from tests.support.interpreter import run_python
from tests.support.provider import open_session

pytestmark = pytest.mark.usefixtures("plugin")

both_providers = pytest.mark.parametrize("device_tensors", [False, True], ids=["host", "device"])

ROWS = "(float[batch, length] x) => (float[?, ?] y) { waved = Sin(x) y = Softmax(waved) }"
# The CPU provider has the node in the middle, and ONNX Runtime knows the extents of its result.
SPLIT = """(float[batch, length] x) => (float[?, ?] y) {
    waved = Sin(x)
    passed = ai.onnx.ml.Binarizer(waved)
    y = Softmax(passed)
}"""
POSITIVES = """(float[batch, length] x) => (float[?] y) <float zero = {0}, int64[1] flat = {-1}> {
    all = Reshape(x, flat)
    is_positive = Greater(all, zero)
    y = Compress(all, is_positive)
}"""
RENAMED = """(float[batch, length] x) => (float[?] y) <int64[1] flat = {-1}> {
    all = Reshape(x, flat)
    passed = ai.onnx.ml.Binarizer(all)
    y = Sin(passed)
}"""
SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, onnx
from tests.support.onnx_graph import open_onnxruntime
from tests.support.provider import open_session

session = open_session("model.onnx", True, **{options!r})
reference = open_onnxruntime(onnx.load("model.onnx"))

def run(*shape):
    x = np.cos(np.arange(np.prod(shape), dtype=np.float32) * 2).reshape(shape)
    np.testing.assert_allclose(session.run(None, dict(x=x))[0], reference.run(None, dict(x=x))[0], 1e-4, 1e-6)

{first}
print("later", file=sys.stderr, flush=True)
{later}
"""
EVERY_SHAPE = "[run(batch, length) for batch in (1, 2, 3) for length in range(9, 33)]"


def save(graph):
    header = '<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 3]>'
    onnx.save(onnx.parser.parse_model(f"{header} test {graph}"), "model.onnx")
    return "model.onnx"


def plans_made(graph, first, later, **options):
    """What the log calls the plans and segments of the two parts. The session is made in the first."""
    save(graph)
    script = SCRIPT.format(options={"device": DEVICE, **options}, first=first, later=later)
    run = run_python(script, REPRISE_LOG="debug")
    assert run.returncode == 0, run.stderr[-2000:]
    return [re.findall(r"new (?:plan|segment): (.*)", part) for part in run.stderr.split("later\n")]


@both_providers
def test_open_extents_are_symbols_with_their_names(device_tensors):
    first, later = plans_made(ROWS, "run(3, 20)", "run(2, 17); run(4, 32)", device_tensors=device_tensors)
    assert (first, later) == (["batch in 2..4, length in 17..32"], [])


@both_providers
@pytest.mark.parametrize(("graph", "partitions"), [(ROWS, 1), (SPLIT, 2)], ids=["whole", "split"])
def test_a_session_is_warm_when_it_is_made(graph, partitions, device_tensors):
    first, later = plans_made(graph, "", EVERY_SHAPE, warm_up={"x": [(1, 3), (9, 32)]}, device_tensors=device_tensors)
    assert (len(first), later) == (4 * partitions, [])


def test_a_wait_for_the_compiler_goes_to_the_sessions_log(capfd):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 1
    open_session(save(ROWS), session_options=settings, device=DEVICE).run(None, {"x": np.ones((1, 20), "f")})
    waits = re.findall(r"partition '\w+': a run waited [\d.]+ s to compile kernels for (.*);", capfd.readouterr().err)
    assert waits == ["batch = 1, length in 17..32"]


def test_a_partition_that_no_range_reaches_says_so(capfd):
    session = open_session(save(RENAMED), True, device=DEVICE, warm_up="x=1x9..32")
    assert session.run(None, {"x": np.ones((1, 20), "f")})[0].shape == (20,)
    assert "it is not warmed up: no range reaches its inputs" in capfd.readouterr().err


def test_concurrent_runs_share_the_plans():
    later = f"list(ThreadPoolExecutor(4).map(lambda _: {EVERY_SHAPE}, range(8)))"
    assert plans_made(ROWS, "", later, warm_up="batch=1..3; length=9..32")[1] == []


@both_providers
def test_a_model_with_cuts_warms_up_in_its_first_run(device_tensors):
    options = {"warm_up": "x=1..3x9..32", "device_tensors": device_tensors}
    assert plans_made(POSITIVES, "", "", **options) == [[], []]
    assert plans_made(POSITIVES, "run(2, 12)", EVERY_SHAPE, **options)[1] == []


def test_it_follows_tuning():
    options = {"warm_up": "x=1..3x9..32", "tune": True, "tune_seconds": 0, "cache_dir": "cache"}
    assert plans_made(ROWS, "run(2, 12)", EVERY_SHAPE, **options)[1] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x", "'x' is not a range such as"),
        ("x=1x9..3", "is not a range such as"),
        ("x=1x2;x=1x3", "'x' is given twice"),
        ("y=1x2..3", "no input or open extent 'y'; it has 'x', 'batch', 'length'"),
        ("x=1..3", "must have the shape"),
    ],
)
def test_a_wrong_range_fails_the_session(text, words):
    with pytest.raises(Exception, match=f"option 'warm_up' is wrong: .*{re.escape(words)}"):
        open_session(save(ROWS), device=DEVICE, warm_up=text)
