"""The benchmark's checks and its command, and its parts that need no PyTorch."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks import decoder
from benchmarks.bandwidth import SWEEPS
from benchmarks.bandwidth_part import BandwidthPart
from benchmarks.cases import RANKER
from benchmarks.language_cases import Decoding, token_error
from benchmarks.language_part import LanguagePart
from benchmarks.model_part import ModelPart, zero_a_layer
from benchmarks.open_models import DECODER, ENCODER
from benchmarks.part import relative_error
from benchmarks.report.results import Results
from benchmarks.report.tables import TABLES
from benchmarks.shapes_part import SHAPE_CASES, ShapesPart
from benchmarks.traffic import summary
from benchmarks.workers import Worker, stop
from tests.support.command import run_model
from tests.support.comparing import random
from tests.support.models.small import NEGATE, UNKNOWN_OPERATOR, X, parse
from tests.support.onnx_cases import DataSet, write_case
from tests.support.onnx_graph import Graph, run_onnxruntime
from tests.support.paths import BUILD, ROOT


def test_relative_error():
    expected = np.array([300, 400], np.float16)
    assert relative_error(np.array([300, 405], np.float16), expected) == pytest.approx(0.01)
    for actual, reference in [(expected[:1], expected), (expected * np.nan, expected), (expected * 0, expected * 0)]:
        with pytest.raises(ValueError, match="the result"):
            relative_error(actual, reference)


def test_zeroing_a_layer_fails_the_check():
    random = np.random.default_rng(0)
    graph, x = Graph(), random.standard_normal((4, 16), np.float32)
    graph.inputs["input"], value = x, "input"
    for _ in range(3):
        weights = graph.constant(random.normal(0, 0.1, (16, 16)), np.float32)
        value = graph.node("Add", value, graph.node("MatMul", value, weights))
    graph.nodes[-1].output[0] = "output"
    graph.output("output")
    results = Results(Path("results.json"), {})
    part = ModelPart(
        results, Path.cwd(), "cpu", 600, 1, [RANKER], seed=0, tune_seconds=0, with_profiles=False, compile_seconds=1
    )
    part.file(RANKER).parent.mkdir()
    np.save(part.file(RANKER, "input.npy"), x)
    np.save(part.file(RANKER, "expected.npy"), graph.results()["output"])
    onnx.save(graph.model(), part.file(RANKER))
    assert zero_a_layer(graph.model()) == "constant_1"
    part.check_untuned(RANKER)
    errors = results.data["models"]["ranker"]["errors"]
    assert errors["untuned"] < 1e-5 < 0.1 < errors["zeroed"]


@pytest.mark.parametrize("sweep", [sweep for sweep in SWEEPS if sweep.type_name == "fp16"], ids=lambda each: each.name)
def test_bandwidth_cases_are_right(sweep):
    part = BandwidthPart(Results(Path("results.json"), {}), Path.cwd(), "cpu", 600, 1, [sweep], 0)
    part.size = 5 * sweep.bytes_of(sweep.inner)
    part.prepare()
    assert part.error(sweep) < 2e-3


SMALL_DECODER = decoder.Sizes(layers=2, width=64, hidden=96, heads=4, cache_heads=2, vocabulary=50)


def write_small_decoder():
    Path(DECODER.name).mkdir()
    decoder.write(path := Path(DECODER.name, "model.onnx"), SMALL_DECODER)
    return path


def write_small_encoder():
    model = parse("""(int64[batch, length] input) => (float[?, 1] output) <int64[1] axes = {1}> {
        ids = Cast <to = 1> (input)
        output = ReduceMean(ids, axes)
    }""")
    (folder := Path(ENCODER.name)).mkdir()
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "input.npy", sample := np.arange(21).reshape(3, 7))
    np.save(folder / "expected.npy", sample.mean(axis=1, keepdims=True))


def measure_shapes(*cases):
    part = ShapesPart(Results(Path("results.json"), {}), Path.cwd(), "cpu", 600, 5, list(cases), seed=0)
    for check in part.checks():
        check()
    part.measure()
    return part.results.data


def test_the_decoder_matches_onnxruntime():
    model = onnx.load(write_small_decoder())
    caches = [value.name for value in model.graph.input[2:]]
    inputs = {name: random(1, 2, 5, 16, dtype=np.float16, seed=seed) for seed, name in enumerate(caches)}
    inputs |= {"input_ids": np.array([[7]]), "attention_mask": np.ones((1, 6), np.int64)}
    expected, actual = run_onnxruntime(model, inputs), run_model(Path(DECODER.name, "model.onnx"), inputs, "cpu")
    assert len(expected) == 5
    assert all(relative_error(actual[name], value) < 1e-2 for name, value in expected.items())


def test_plans_and_tokens_are_timed(monkeypatch):
    write_small_decoder()
    monkeypatch.setitem(SHAPE_CASES, "plans_decoder", replace(DECODER, lengths=(9, 15)))
    data = measure_shapes("plans_decoder", "decoding")
    assert data["failures"] == {}
    pairs, token = data["shapes"]["plans_decoder"]["pairs"], data["shapes"]["decoding"]
    assert [pair["length"] for pair in pairs] == [9, 15]
    assert all(pair["bucket_us"] > 0 and pair["exact_kernels"] > 0 and pair["difference"] < 1e-2 for pair in pairs)
    assert 0 < token["host_p50_us"] < token["token_p50_us"] <= token["token_worst_us"]
    data["groups"] = {"shapes": list(SHAPE_CASES)}
    assert [len(TABLES[name](data).splitlines()) for name in ("buckets", "decoding")] == [5, 3]


@pytest.mark.usefixtures("plugin")
def test_a_text_with_bound_tensors_matches_onnxruntime_and_is_timed():
    case = Decoding(DECODER.name, SMALL_DECODER, cached=9, long=15, tokens=3, capacity=32, prompt=12)
    path = write_small_decoder()
    part = LanguagePart(Results(Path("results.json"), {}), Path.cwd(), "cpu", 600, 2, [case], seed=0)
    actual = part.start(case, "onnxruntime", "benchmarks.bound_decoding.serve").receive()
    model, ids = onnx.load(path), case.text(0)[None]
    inputs = {value.name: np.zeros((1, 2, 0, 16), np.float16) for value in model.graph.input[2:]}
    expected = run_onnxruntime(model, inputs | {"input_ids": ids, "attention_mask": np.ones_like(ids)})["logits"][0]
    assert token_error(actual[9:], expected[9:]) < 1e-2 < token_error(actual[9:], expected[8:-1])
    part.compile(case)
    part.measure()
    figures = part.results.data["language"][case.name]
    assert len([time for time in (*figures["session"].values(), figures["onnxruntime"]["p50_us"]) if time > 0]) == 5


def test_a_step_needs_only_the_chosen_experts():
    def step_bytes(experts, chosen):
        return decoder.write(Path("model.onnx"), replace(SMALL_DECODER, bits=4, experts=experts, chosen=chosen))

    expert, router_column = 3 * 64 * 96 * (1 / 2 + 2 / 32), 64 * 2
    assert step_bytes(4, 2) - step_bytes(4, 1) == 2 * expert
    assert step_bytes(8, 2) - step_bytes(4, 2) == 2 * 4 * router_column


def test_plans_that_cannot_be_compared_are_failures(monkeypatch):
    Path(ENCODER.name).mkdir()
    Path(DECODER.name).mkdir()
    for name in (ENCODER.name, DECODER.name):
        onnx.save(parse("(float[length] x) => (float[?] y) { y = Log(x) }"), Path(name, "model.onnx"))
    monkeypatch.setitem(SHAPE_CASES, "plans_encoder", replace(ENCODER, lengths=(50,)))
    failures = measure_shapes("plans_encoder", "plans_decoder")["failures"]
    assert "at length 50 the plans differ by" in failures["shapes plans_encoder"]
    assert "no input has an open extent 'past'" in failures["shapes plans_decoder compiled"]


@pytest.mark.usefixtures("plugin")
def test_traffic_is_timed_and_checked():
    write_small_encoder()
    np.save(path := Path(ENCODER.name, "expected.npy"), 2 * np.load(path))
    data = measure_shapes("traffic_b8")
    assert data["failures"] == {}
    traffic = data["shapes"]["traffic_b8"]
    assert (traffic["requests"], traffic["error"]) == (5, pytest.approx(0.5))
    data["groups"] = {"shapes": list(SHAPE_CASES)}
    assert TABLES["traffic"](data).endswith("| \N{EN DASH} | 5.0e-01 |")


def test_the_worst_request_is_judged_against_its_own_repeat():
    figures = summary([(1, 4), (8, 256), (2, 9)], [50, 900, 100], [10, 800, 90])
    assert (figures["p50_us"], figures["repeat_p50_us"]) == (100, 90)
    assert figures["worst"] == {"index": 0, "shape": [1, 4], "us": 50, "repeat_us": 10}


def test_a_worker_that_fails_or_hangs_is_an_error():
    jobs = "tests.python.tooling.jobs"
    calls = [(600, f"{jobs}.double", 4), (0.1, f"{jobs}.double", 4), (600, f"{jobs}.fail"), (600, f"{jobs}.crash")]
    good, silent, failing, crashing = workers = [Worker(*call) for call in calls]
    assert good.ask() == 8
    for worker, cause in [(silent, "no answer in 0.1 s"), (failing, "no luck"), (crashing, "status 3")]:
        with pytest.raises((RuntimeError, TimeoutError), match=cause):
            worker.receive()
    stop(workers)


def benchmark(*arguments):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "REPRISE_BUILD_DIR": str(BUILD), "REPRISE_TEST_DATA": "data"}
    command = [ROOT / "scripts/benchmark", "--no-build", "--json", "new folder/run.json", *arguments]
    return subprocess.run(command, check=False, capture_output=True, text=True, env=environment)


def test_the_command_goes_on_after_a_failing_case():
    for name, graph, y in [("a_wrong", NEGATE, X), ("b_unknown", UNKNOWN_OPERATOR, X), ("c_right", NEGATE, -X)]:
        write_case(Path("data/models", name), parse(graph), [DataSet({"x": X}, {"y": y})])
    ended = benchmark("third-party", "--runs=3", "softmax_128_fp32", "--bytes=4096")
    data = json.loads(Path("new folder/run.json").read_text())
    assert ended.returncode == 1
    assert {place.split()[1] for place in data["failures"]} == {"a_wrong", "b_unknown"}
    assert "FAILED third_party b_unknown check" in ended.stdout
    assert ended.stdout.count("| passed |") == 1
    assert data["measured"] == ["third-party"]
    assert data["third_party"]["c_right"]["reprise"]["runs"] == 3
    assert data["bandwidth"]["softmax_128_fp32"]["timing"]["bytes"] == 8192
    assert {each["verdict"] for each in data["verdicts"]} == {"not measured"}
    assert benchmark("c_right", "--runs=3").returncode == 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("minlim", "there is no group or case 'minlim'"),
        ("third-party", "third-party needs REPRISE_TEST_DATA"),
        ("--compile-seconds=0", "--compile-seconds must be over 0"),
        ("--runs=0", "--runs must be over 0"),
        ("--tune-seconds=nan", "--tune-seconds must be 0 or more"),
    ],
)
def test_mistakes(argument, message):
    ended = benchmark(argument)
    assert ended.returncode == 2
    assert message in ended.stderr
