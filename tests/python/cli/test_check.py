import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import call, refusal
from tests.support.models.small import LOOK_UP, NEGATE, UNKNOWN_OPERATOR, X, parse
from tests.support.onnx_cases import DataSet, write_case

PASSED = (0, "1 passed, 0 failed, 0 skipped")
FAILED = (1, "0 passed, 1 failed, 0 skipped")


def negation(expected, folder="case", x=X, graph=NEGATE, **tolerance):
    write_case(Path(folder), parse(graph), [DataSet({"x": x}, {"y": expected})], **tolerance)
    return folder


def outcome(*arguments):
    run = call("check", *arguments)
    return run.returncode, run.stdout.splitlines()[-1]


def test_folder_of_cases():
    negation(-X, "all/a")
    negation(X, "all/b")
    negation(-X, "all/c", graph=UNKNOWN_OPERATOR)
    Path(negation(-X, "all/d"), "model.onnx").write_bytes(b"damaged")
    Path("all/notes").mkdir()
    Path("all/README").touch()
    run = call("check", "all/", negation(-X, "one more"))
    lines = run.stdout.splitlines()
    verdicts = [line.partition(":")[0] for line in lines[1:-1]]
    assert verdicts == ["PASS all/a", "FAIL all/b", "SKIP all/c", "FAIL all/d", "PASS one more"]
    assert "output 'y': 6 of 6 elements differ; at [0, 0] got 2.5, expected -2.5" in lines[2]
    assert "Frobnicate" in lines[3]
    assert (run.returncode, lines[-1]) == (1, "2 passed, 2 failed, 1 skipped")


def test_skips_are_a_success_only_beside_a_pass():
    skipped = negation(-X, "skipped", graph=UNKNOWN_OPERATOR)
    assert outcome(skipped, skipped) == (1, "0 passed, 0 failed, 2 skipped")
    assert outcome(skipped, negation(-X)) == (0, "1 passed, 0 failed, 1 skipped")


def test_every_data_set_counts():
    sets = [DataSet({"x": x}, {"y": -x}) for x in (X, X[:1], X + 1)]
    write_case(Path("case"), parse(NEGATE), sets)
    assert outcome("case") == PASSED
    sets[2].outputs = sets[0].outputs
    write_case(Path("case"), parse(NEGATE), sets)
    assert outcome("case") == FAILED


def test_default_tolerance_is_onnxs():
    assert outcome(negation(-X * 1.0009)) == PASSED
    assert outcome(negation(-X * 1.0011)) == FAILED
    assert outcome(negation(X * 0 + 0.9e-7, x=X * 0)) == PASSED
    assert outcome(negation(X * 0 + 1.1e-7, x=X * 0)) == FAILED


def test_tolerance_comes_from_options_then_data_json():
    assert outcome(negation(-X * 1.05), "--rtol", "0.1") == PASSED
    assert outcome("case", "--atol", "0.2") == PASSED
    assert outcome(negation(-X * 1.05, rtol=0.1)) == PASSED
    assert outcome("case", "--atol", "0") == PASSED
    assert outcome("case", "--rtol", "0.01") == FAILED


def test_data_json_from_a_windows_editor():
    Path(negation(-X * 1.05), "data.json").write_bytes(b'\xef\xbb\xbf{\r\n  "rtol": 0.1\r\n}\r\n')
    assert outcome("case") == PASSED


def test_data_json_may_hold_anything_else():
    Path(negation(-X * 1.05), "data.json").write_text(
        f'{{"deep": {"[" * 200_000}{"]" * 200_000}, "a": 1, "rtol": 0.1}}'
    )
    assert outcome("case") == PASSED


def test_limit_holds_for_the_model_and_its_data():
    x = X.reshape(*[1] * 31, 2, 3)
    shape = list(x.shape)
    negation(-x, x=x, graph=f"(float{shape} x) => (float{shape} y) {{ y = Neg(x) }}")
    assert "--limit rank=N" in call("check", "case").stdout
    assert outcome("--limit", "rank=33", "case") == PASSED


@pytest.mark.parametrize("text", ["", "{rtol: 1}", "[]", '{"rtol": "1"}', '{"atol": -1}'])
def test_damaged_data_json_fails_the_case(text):
    Path(negation(-X), "data.json").write_text(text)
    run = call("check", "case")
    assert run.returncode == 1
    assert "case/data.json" in run.stdout


def test_integers_are_exact():
    graph = "(int64[1] x) => (int64[1] y) { y = Neg(x) }"
    x = np.array([2**60])
    assert outcome(negation(-x, x=x, graph=graph)) == PASSED
    assert outcome(negation(1 - x, x=x, graph=graph), "--rtol", "1", "--atol", "5") == FAILED


@pytest.mark.parametrize(
    ("actual", "expected", "verdict"),
    [
        (np.nan, np.nan, PASSED),
        (np.inf, np.inf, PASSED),
        (np.nan, 1, FAILED),
        (1, np.nan, FAILED),
        (1, np.inf, FAILED),
        (-np.inf, np.inf, FAILED),
    ],
)
def test_values_that_are_not_finite(actual, expected, verdict):
    assert outcome(negation(np.full_like(X, expected), x=-np.full_like(X, actual))) == verdict


@pytest.mark.parametrize("expected", [-X.reshape(3, 2), -X.astype(np.float64)], ids=["shape", "type"])
def test_shape_and_type_must_be_equal(expected):
    assert outcome(negation(expected)) == FAILED


@pytest.mark.parametrize("missing", ["model.onnx", "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"])
def test_incomplete_case_fails(missing):
    Path(negation(-X), missing).unlink()
    assert outcome("case") == FAILED


def test_case_without_data_fails():
    shutil.rmtree(Path(negation(-X), "test_data_set_0"))
    assert outcome("case") == FAILED


def test_error_at_run_time_is_no_skip():
    write_case(Path("case"), parse(LOOK_UP), [DataSet({"ids": np.array([0, 3])}, {"y": np.float32([10, 30])})])
    assert outcome("case") == FAILED


def test_tensors_go_by_name_or_else_by_position():
    model = parse("(float[2, 3] a, float[2, 3] b) => (float[2, 3] y) { y = Sub(a, b) }")
    write_case(Path("named"), model, [DataSet({"b": X, "a": 3 * X}, {"y": 2 * X})])
    write_case(Path("unnamed"), model, [DataSet({"first": 3 * X, "second": X}, {"": 2 * X})])
    assert outcome("named") == outcome("unnamed") == PASSED


def test_mistakes():
    assert "'absent'" in refusal("check", "absent")
    assert "holds no case" in refusal("check", ".")
    assert "case/model.onnx" in refusal("check", Path(negation(-X), "model.onnx"))
    assert "--rtol" in refusal("check", "case", "--rtol=-1")
    assert "--atol" in refusal("check", "case", "--atol", "inf")
