"""Folders that `reprise compile` has written, run with no ONNX file, kernel compiler or cache."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import input_options, refusal, reprise, reprise_json, run_model
from tests.support.comparing import random
from tests.support.models.small import LOOK_UP, X, save
from tests.support.onnx_cases import read_data_sets

SOFTMAX = "(float[rows, columns] x) => (float[rows, columns] y) { y = Softmax(x) }"


@pytest.fixture
def compiled(monkeypatch):
    """Compiles, and then hides what that took."""

    def compile_for_cpu(model, *options):
        reprise("compile", model, "--arch", "cpu", "-o", "my model", *options)
        monkeypatch.setenv("REPRISE_CXX", "no-such-compiler")
        monkeypatch.setenv("REPRISE_CACHE_DIR", str(Path("empty").resolve()))
        return Path("my model")

    return compile_for_cpu


def edit(folder, **changes):
    manifest = json.loads((folder / "plan.json").read_text()) | changes
    (folder / "plan.json").write_text(json.dumps({key: value for key, value in manifest.items() if value is not None}))


def test_a_range_serves_its_shapes_and_says_what_it_holds(compiled):
    folder = compiled(model := save(SOFTMAX), "--shape", "x=1..3x6..12")
    assert "no-such-compiler" in refusal("run", model)
    for shape in [(1, 6), (2, 9), (3, 12)]:
        powers = np.exp(x := random(*shape))
        np.testing.assert_allclose(run_model(folder, {"x": x}, "cpu")["y"], powers / powers.sum(1)[:, None], rtol=1e-5)
    assert reprise_json("bench", folder, "--shape", "x=2x7", "--runs=2", "--profile")["kernels"] == 1
    for shape in ("1x5", "4x6", "1x13"):
        assert "It holds x=[1..3, 6..12]" in refusal("run", folder, "--shape", f"x={shape}")
    for arguments, words in [
        (["run", "--device", "cpu:gfx942"], "was compiled for cpu, but cpu:gfx942 is"),
        (["run", "--tune", "--shape", "x=2x7"], "tuning takes the ONNX model"),
        (["run", "--precision", "fp16"], "the precision or the kernels takes the ONNX model"),
        (["inspect"], "showing its kernels takes the ONNX model"),
    ]:
        assert words in refusal(*arguments, folder)


@pytest.mark.parametrize("name", ["bert_toy", "ort_26272_nonzero", "ort_4829_shape_input"])
def test_a_third_party_model_gives_the_same_bits(compiled, models, name):
    inputs, path = read_data_sets(models / name)[0].inputs, models / name / "model.onnx"
    expected = run_model(path, inputs, "cpu")
    folder = compiled(path, *input_options(inputs, Path()))
    kept = {each["name"] for each in json.loads((folder / "plan.json").read_text())["inputs"]}
    np.testing.assert_equal(run_model(folder, {key: inputs[key] for key in kept}, "cpu"), expected)


def test_version_1_as_its_first_writers_gave_it():
    """They left out the checksums and the library's own kernels, and an output could be any buffer."""
    graph = "(float[2, 3] x) => (float[2, 3] y) <float[3] bias = {1, 2, 3}> { y = Add(x, bias) }"
    reprise("compile", save(graph), "--arch", "cpu", "-o", folder := Path("old"))
    manifest = json.loads((folder / "plan.json").read_text())
    constant = next(number for number, each in enumerate(manifest["buffers"]) if each["kind"] == "constant")
    more = [manifest["outputs"][0] | {"name": "again"}, *manifest["inputs"]]
    more.append({"name": "bias", "type": "float32", "shape": [3], "buffer": constant})
    newer = dict.fromkeys(["checksum", "checksums", "services", "services_digest", "largest_cluster"])
    edit(folder, outputs=manifest["outputs"] + more, **newer)
    y = X + np.float32([1, 2, 3])
    np.testing.assert_equal(run_model(folder, {"x": X}, "cpu"), {"y": y, "again": y, "x": X, "bias": [1, 2, 3]})


def test_a_loop_of_version_1_and_a_failing_node(compiled):
    graph = """(float[3] x, int64[1] ids) => (float[6] y) <int64 steps = {5}, float[2] gains = {1, 2}> {
        [look_up] gain = Gather(gains, ids)
        first = Mul(gain, gain)
        y = Loop(steps, , first) <body = body (int64 i, bool go, float[] all) => (bool on, float[] next) {
            on = Identity(go)
            sum = ReduceSum(all)
            next = Concat<axis = 0>(all, sum)
        }>
    }"""
    folder = compiled(save(graph))
    assert json.loads((folder / "plan.json").read_text())["version"] == 1
    np.testing.assert_equal(run_model(folder, {"x": X[0], "ids": np.array([1])}, "cpu")["y"], [4, 4, 8, 16, 32, 64])
    assert "look_up" in refusal("run", folder, *input_options({"ids": np.array([2])}, Path()))


@pytest.mark.parametrize("options", [[], ["--shape", "ids=1..4"]], ids=["version 1", "version 2"])
def test_every_damaged_file_is_named(compiled, options):
    folder = compiled(
        save(LOOK_UP.replace("int64[2] ids", "int64[n] ids").replace("float[2] y", "float[n] y")), *options
    )
    reprise("run", folder)
    for path in folder.iterdir():
        whole = path.read_bytes()
        # The last digit of a text, or else a byte in the middle.
        at = max(map(whole[:-99].rfind, b"12345678")) if path.suffix == ".json" else len(whole) // 2
        for damaged in (whole[:-3], whole[:at] + bytes([whole[at] + 1 & 255]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert "'my model' is damaged" in refusal("run", folder), path
        path.unlink()
        assert path.name in refusal("run", folder)
        path.write_bytes(whole)
    edit(folder, version=3)
    assert "holds a model of version 3, and this Reprise reads versions up to 2" in refusal("run", folder)


def test_a_trace_names_each_kernels_nodes(compiled):
    folder = compiled(save("(float[2, 3] x) => (float[2, 3] y) { [first] a = Neg(x) [second] y = Softmax(a) }"))
    reprise("bench", folder, "--runs=1", "--trace", "trace.json")
    (event,) = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert (event["name"], event["ph"], event["ts"]) == ("row: first (Neg), second (Softmax)", "X", 0)
