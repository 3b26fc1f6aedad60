"""The benchmark's verdicts, tables and pages. Times here are made up."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.bandwidth import SWEEPS
from benchmarks.cases import BATCHES, GROUPS, INT8, MAIN, OTHER_SIZES
from benchmarks.language_cases import LANGUAGE
from benchmarks.report.chart import chart
from benchmarks.report.pages import MARKS, PAGES, publish
from benchmarks.report.results import VERSION
from benchmarks.report.tables import TABLES
from benchmarks.report.verdicts import MIB, verdicts, wrong_results
from benchmarks.shapes_part import PLANS, SHAPE_CASES, TRAFFIC
from tests.support.paths import ROOT

TARGETS = "error zeroed wide_mean wide_each fp32_mean fp32_each tf32_mean tf32_each static dynamic narrowed mean each"
TARGETS += " bert defaults sizes batches bandwidth cold warm buckets token arrival warm_up worst memory provider"
TARGETS += " token_fp16 token_int4 long spacious bound prompt experts"


def our_figures(p50):
    memory = {"total_bytes": 120 * MIB, "live_bytes": 10 * MIB}
    replay = {"p50_us": p50, "p99_us": p50 + 5}
    return {"kernels": 40, "replay": replay, "device_without_copies_us": 90, "memory": memory}


def torch_figures(p50):
    return {"p50_us": p50, "p99_us": p50 + 7, "device_us": p50 - 9, "peak_bytes": 130 * MIB, "first_result_ms": 12e3}


def model_figures(case):
    model = {
        "precision": case.precision,
        "weight_bytes": 100 * MIB,
        "errors": {"compiled": 1e-3, "plain": 2e-3, "untuned": 3e-3},
        "torch": {"compiled": torch_figures(420), "plain": torch_figures(600)},
        "untuned": our_figures(120),
    }
    if case.precision == "fp32":
        model["errors"] = {"compiled": 1e-6, "plain": 2e-6, "untuned": 3e-6, "narrowed": 2e-3, "float16": 3e-3}
        model |= {"narrowed": our_figures(63), "float16": our_figures(60)}
    if case in INT8:
        model |= {"errors": {"onnxruntime": 0.1, "untuned": 0.07}, "float16": our_figures(150)}
        del model["torch"]
    if case not in OTHER_SIZES + BATCHES:
        model["cold_first_result_ms"] = 2500
    if case in MAIN + BATCHES:
        model["tuned"], model["errors"]["tuned"] = our_figures(100), 4e-3
    if case in MAIN:
        model["errors"]["zeroed"] = 0.2
        model |= {"warm_first_result_ms": 500, "torch_kernels": {"compiled": 70, "plain": 200}}
    return model


def pairs_of(*bucket_times):
    common = {"exact_us": 100, "bucket_kernels": 41, "exact_kernels": 40}
    return [{"length": 4 + index, "bucket_us": time, **common} for index, time in enumerate(bucket_times)]


def shape_figures():
    token = {"token_p50_us": 900, "token_worst_us": 990, "host_p50_us": 12, "host_p99_us": 20, "replay_p50_us": 860}
    traffic = {"error": 1e-3, "warm_up_s": 6, "p50_us": 420, "p99_us": 800, "repeat_p50_us": 400}
    return {
        **{name: {"pairs": pairs_of(100, 121)} for name in PLANS},
        "decoding": {"kernels": 150, **token},
        **{name: {**traffic, "worst": {"us": 600, "repeat_us": 300}} for name in TRAFFIC},
    }


def language_figures():
    def figures(token):
        times = {"token_us": token, "long_token_us": token + 60, "spacious_token_us": token, "prompt_us": 8000}
        errors = {"untuned": 2e-3, "plain": 3e-3}
        return {"step_bytes": 180_000, "errors": errors, "session": times, "onnxruntime": {"p50_us": token + 70}}

    peer = {
        "torch_token": {"p50_us": {"plain": 2000, "compiled": 1200}, "copy_bytes_per_us": 1000},
        "torch_prompt": {"p50_us": {"plain": 10_000, "compiled": 12_000}},
    }
    return {"decoder_fp16": figures(800) | peer, "decoder_int4": figures(300), "decoder_experts": figures(300)}


@pytest.fixture
def run():
    """The JSON of a complete benchmark run that meets every target."""
    members = {**GROUPS, "language": LANGUAGE, "bandwidth": SWEEPS[:4]}
    small = {"check": "passed", "reprise": {"kernels": 5, "p50_us": 20, "p99_us": 25}}
    return {
        "version": VERSION,
        "commit": "abc",
        "seed": 1,
        "measured": [*members, "shapes", "third-party"],
        "date": "2000-01-01",
        "device": {"name": "Card <1>", "spec": "cuda:0"},
        "host": {"processor": "Chip", "cores": 4},
        "packages": {"torch": "1", "onnxruntime": "2"},
        "tune_seconds": 10,
        "bandwidth_bytes": 256 * MIB,
        "groups": {
            **{name: [case.name for case in cases] for name, cases in members.items()},
            "shapes": list(SHAPE_CASES),
            "third-party": ["small"],
        },
        "models": {case.name: model_figures(case) for cases in GROUPS.values() for case in cases},
        "language": language_figures(),
        "shapes": shape_figures(),
        "provider": {"error": 1e-3, "p50_us": 130, "direct_p50_us": 120},
        "copy_bytes_per_us": 1000,
        "bandwidth": {sweep.name: {"error": 0, "timing": {"bytes": 9000, "device_us": 10}} for sweep in SWEEPS[:4]},
        "third_party": {"small": small},
        "failures": {},
    }


def change(data, place, value):
    """Sets an entry of the JSON. None removes it."""
    *outer, last = place.split("/")
    for key in outer:
        data = data[key]
    if value is None:
        del data[last]
    else:
        data[last] = value


def unmet(data):
    judged = zip(TARGETS.split(), verdicts(data), strict=True)
    return {name: each["verdict"] for name, each in judged if each["verdict"] != "met"}


def test_figures_of_the_targets(run):
    assert unmet(run) == {}
    assert wrong_results(run) == []
    expected = [0.4, 20, *[3.5] * 6, 0.8, 0.8, 1.05, 4.2, 4.2, 4.2, 1.2, 3.5, 4.2, 0.9, 2.5, 0.5]
    expected += [1.1, 12, 1.05, 6, 2, 120 / 144, 10, 1.5, 4, 60, 1, 70, 1.25, 0.6]
    assert [each["figure"] for each in verdicts(run)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("place", "inside", "outside", "target"),
    [
        ("models/amp/errors/zeroed", 0.0101, 0.0099, "zeroed"),
        ("models/esrgan/torch/compiled/p50_us", 139, 137, "wide_each"),
        ("models/esrgan/torch/plain/p50_us", 139, 137, "wide_each"),
        ("models/bert_fp32/torch/plain/p50_us", 133, 131, "fp32_each"),
        ("models/bert_tf32/torch/plain/p50_us", 133, 131, "tf32_each"),
        ("models/resnet50_int8/untuned/replay/p50_us", 164, 166, "static"),
        ("models/bert_dyn8/untuned/replay/p50_us", 224, 226, "dynamic"),
        ("models/hifigan_fp32/narrowed/replay/p50_us", 65, 67, "narrowed"),
        ("models/llama_2048/cold_first_result_ms", 4990, 5010, "cold"),
        ("models/bert/untuned/replay/p50_us", 129, 131, "defaults"),
        ("models/bert_77/untuned/replay/p50_us", 3.1e6, 3.2e6, "sizes"),
        ("models/resnet50_b32/tuned/replay/p50_us", 494, 495, "batches"),
        ("bandwidth/bias_gelu_1024_fp16/timing/device_us", 11.2, 11.3, "bandwidth"),
        ("models/ranker/cold_first_result_ms", 4990, 5010, "cold"),
        ("models/ranker/warm_first_result_ms", 990, 1010, "warm"),
        ("provider/p50_us", 144, 146, "provider"),
        ("language/decoder_fp16/torch_token/p50_us/compiled", 1161, 1159, "token_fp16"),
        ("language/decoder_int4/session/token_us", 399, 401, "token_int4"),
        ("language/decoder_int4/session/long_token_us", 399, 401, "long"),
        ("language/decoder_int4/session/spacious_token_us", 302, 304, "spacious"),
        ("language/decoder_fp16/onnxruntime/p50_us", 949, 951, "bound"),
        ("language/decoder_int4/session/prompt_us", 9999, 10_001, "prompt"),
        ("language/decoder_experts/session/token_us", 359, 361, "experts"),
        ("shapes/plans_convnet/pairs", pairs_of(66, 200), pairs_of(67, 200), "buckets"),
        ("shapes/decoding/host_p50_us", 29, 31, "token"),
        ("shapes/traffic_b8/p50_us", 439, 441, "arrival"),
        ("shapes/traffic_b1/warm_up_s", 14.9, 15.1, "warm_up"),
        ("shapes/traffic_b8/worst/us", 899, 901, "worst"),
        ("models/amp_b4/untuned/memory/total_bytes", 144 * MIB, 144 * MIB + 1, "memory"),
        ("models/amp/tuned/memory/total_bytes", 144 * MIB, 144 * MIB + 1, "memory"),
    ],
)
def test_each_limit(run, place, inside, outside, target):
    change(run, place, inside)
    assert unmet(run) == {}
    change(run, place, outside)
    assert unmet(run) == {target: "missed"}


@pytest.mark.parametrize(
    ("name", "inside", "outside", "target"), [("amp", 151, 149, "each"), ("bert", 241, 239, "bert")]
)
def test_limits_on_one_of_the_six(run, name, inside, outside, target):
    run["models"]["ranker"]["torch"] = {"plain": torch_figures(4000)}
    change(run, f"models/{name}/torch/compiled/p50_us", inside)
    assert unmet(run) == {}
    change(run, f"models/{name}/torch/compiled/p50_us", outside)
    assert unmet(run) == {target: "missed"}


@pytest.mark.parametrize(
    ("group", "limit", "target"),
    [("wide", 216, "wide_mean"), ("float32", 216, "fp32_mean"), ("tf32", 192, "tf32_mean"), ("main", 400, "mean")],
)
def test_the_means_are_geometric(run, group, limit, target):
    first, second, *others = run["groups"][group]
    for name, p50 in {first: limit * 1.3, second: limit / 1.3, **dict.fromkeys(others, limit + 0.1)}.items():
        run["models"][name]["torch"] = {"compiled": torch_figures(p50)}
    assert unmet(run) == {}
    change(run, f"models/{others[0]}/torch/compiled/p50_us", limit - 3)
    assert unmet(run) == {target: "missed"}


@pytest.mark.parametrize(
    ("place", "value", "targets"),
    [
        ("models/bert/torch", None, "mean each bert"),
        ("models/bert/tuned", None, "defaults"),
        ("models/bert_b4", None, "error sizes memory"),
        ("models/bert/errors/tuned", None, "error mean each bert"),
        ("copy_bytes_per_us", None, "bandwidth"),
        ("bandwidth_bytes", MIB, "bandwidth"),
        ("shapes/plans_decoder", {"compiled": True}, "buckets"),
        ("shapes/decoding", None, "token"),
        ("shapes/traffic_b1", None, "arrival warm_up worst"),
        ("models/hifigan/torch", None, "wide_mean wide_each"),
        ("models/hifigan_fp32", None, "error fp32_mean fp32_each narrowed cold"),
        ("models/bert_dyn8/float16", None, "dynamic"),
    ],
)
def test_what_did_not_run_is_never_met(run, place, value, targets):
    change(run, place, value)
    assert unmet(run) == dict.fromkeys(targets.split(), "not measured")


def test_one_case_can_miss_a_limit_but_not_a_mean(run):
    run["models"] = {"amp": run["models"]["amp"]}
    change(run, "models/amp/torch/plain/p50_us", 100)
    assert (unmet(run)["each"], unmet(run)["mean"]) == ("missed", "not measured")


def test_a_wrong_result_has_no_speed(run):
    change(run, "models/bert/errors/tuned", 0.011)
    change(run, "bandwidth/bias_gelu_1024_fp32/error", 0.011)
    assert [fault.partition(":")[0] for fault in wrong_results(run)] == ["bert, tuned", "bias_gelu_1024_fp32"]
    assert unmet(run) == {"error": "missed", **dict.fromkeys(["mean", "each", "bert", "bandwidth"], "not measured")}
    assert "bert" not in chart(run)
    copy_pages()
    with pytest.raises(ValueError, match="wrong results: bert, tuned"):
        publish(run, Path.cwd())


def test_a_narrowed_model_with_a_wrong_result_has_no_speed(run):
    change(run, "models/bert_fp32/errors/narrowed", 0.011)
    assert wrong_results(run) == ["bert_fp32, narrowed: an error of 1.1e-02, and the limit is 1.0e-02"]
    assert unmet(run) == {"narrowed": "not measured"}


def test_traffic_with_a_wrong_result_has_no_speed(run):
    change(run, "shapes/traffic_b8/error", 0.011)
    assert wrong_results(run) == ["traffic_b8: an error of 1.1e-02, and the limit is 1.0e-02"]
    assert unmet(run) == dict.fromkeys(["arrival", "warm_up", "worst"], "not measured")


def test_a_wrong_decoder_is_not_timed(run):
    change(run, "language/decoder_experts/errors/untuned", 0.011)
    assert wrong_results(run) == ["decoder_experts: an error of 1.1e-02, and the limit is 1.0e-02"]
    assert unmet(run) == {"experts": "not measured"}


def test_the_limit_follows_pytorchs_smaller_error(run):
    run["models"]["bert"]["errors"] |= {"compiled": 0.5, "plain": 0.02, "untuned": 0.039}
    assert wrong_results(run) == []
    run["models"]["bert"]["errors"] |= {"untuned": 0.041, "zeroed": 0.039}
    assert wrong_results(run) == [
        "bert, untuned: an error of 4.1e-02, and the limit is 4.0e-02",
        "bert: the check passes with a layer's weights zeroed",
    ]


@pytest.mark.parametrize(
    ("name", "inside", "outside", "targets"),
    [("bert_fp32", 1.9e-5, 2.1e-5, "fp32_mean fp32_each"), ("resnet50_int8", 0.19, 0.21, "static")],
)
def test_the_limit_follows_the_precision(run, name, inside, outside, targets):
    change(run, f"models/{name}/errors/untuned", inside)
    assert wrong_results(run) == []
    change(run, f"models/{name}/errors/untuned", outside)
    assert [fault.partition(":")[0] for fault in wrong_results(run)] == [f"{name}, untuned"]
    assert unmet(run) == {"error": "missed", **dict.fromkeys(targets.split(), "not measured")}


def rows_of(name, data):
    return TABLES[name](data).replace("\N{MULTIPLICATION SIGN}", "x").replace("\N{EN DASH}", "-").splitlines()


def test_the_headline_names_the_worst_case_and_a_missing_compilation(run):
    change(run, "models/esrgan/torch/compiled/p50_us", 294)
    change(run, "models/lstm_512/torch/compiled", None)
    assert (
        "| 16 vision, language and audio models in float16, untuned (`torch.compile` failed on lstm_512) "
        "| **3.50x** | 2.45x (esrgan) | 5.00x (lstm_512) | Card <1> |"
    ) in rows_of("headline", run)
    assert "| lstm_512 | 120.0 | - | 600.0 | 5.00x | 40 | 2.50 | 3.0e-03 | 1.0e-03 | 1.0e-02 |" in rows_of("wide", run)


def test_tables(run):
    change(run, "models/amp/torch", None)
    change(run, "failures/models amp torch", "no luck")
    rows = {name: rows_of(name, run) for name in TABLES}
    assert "| bert_fp32 | 120.0 | 420.0 | 600.0 | 3.50x | 40 | 2.50 | 3.0e-06 | 1.0e-06 | 2.0e-05 |" in rows["float32"]
    assert "| bert_dyn8 | 120.0 | 150.0 | 0.80x | 40 | 2.50 | 7.0e-02 | 1.0e-01 | 2.0e-01 |" in rows["int8"]
    assert "| minilm | fp16 | 100.0 | 120.0 | 420.0 | 600.0 | 4.20x | 3.50x |" in rows["latency"]
    assert "| amp | tf32 | 100.0 | 120.0 | - | - | - | - |" in rows["latency"]
    assert "| bert | 105.0 | 427.0 | 90.0 | 411.0 | 40 | 70 |" in rows["details"]
    assert "| bert | 4.0e-03 | 3.0e-03 | 1.0e-03 | 1.0e-02 | 2.0e-01 |" in rows["errors"]
    assert "| bert_b32 | 120.0 | 100.0 | 420.0 | 4.20x | 4.0e-03 |" in rows["sizes"]
    assert "| bert | 2.50 | 0.50 | 120.0 | 100.0 | 10.0 | 144.0 |" in rows["start_and_memory"]
    assert "| plans_encoder | 5 | 121.0 | 100.0 | 1.21x | 41 | 40 |" in rows["buckets"]
    assert "| plans_encoder | Geometric mean |  |  | **1.10x** |  |  |" in rows["buckets"]
    assert "| decoding | 150 | 900.0 | 990.0 | 12.0 | 20.0 | 860.0 | 40.0 |" in rows["decoding"]
    assert "| decoder_int4 | 300.0 | 1,200.0 | 4.00x | 60% | 360.0 | 300.0 | 370.0 |" in rows["tokens"]
    assert "| decoder_int4 | 8,000.0 | 10,000.0 | 1.25x | 2.0e-03 | 3.0e-03 |" in rows["prompts"]
    assert "| traffic_b8 | 6.0 | 420.0 | 400.0 | 1.05x | 800.0 | 600.0 | 2.00x | 1.0e-03 |" in rows["traffic"]
    assert "| bias_gelu_1024 | 90% | 90% |" in rows["bandwidth"]
    assert "| small | 5 | 20.0 | 25.0 | passed |" in rows["third_party"]
    assert [row.split()[1] for row in rows["headline"] if "**" in row] == ["16", "7", "4"]
    assert rows["setting"][-1] == "These steps failed: models amp torch."


def test_chart(run):
    picture = ElementTree.fromstring(chart(run))
    widths = [float(bar.get("width")) for bar in picture.iterfind("{*}rect[@x]")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 4.2] * 6, 1e-2)
    words = " ".join(text.text for text in picture.iterfind("{*}text"))
    assert "Card <1>" in words
    assert words.count("100.0 420.0 105.0 427.0 90.0 411.0 40 70 120.0 130.0 2.5 12.0") == 6


def copy_pages():
    Path("docs").mkdir()
    for page in (*PAGES, "docs/benchmark.json"):
        shutil.copy(ROOT / page, page)


def published():
    return json.loads(Path("docs/benchmark.json").read_text())


def test_publish_replaces_every_marked_part_and_nothing_else(run):
    copy_pages()
    publish(run, Path.cwd())
    change(run, "device/name", "Other card")
    publish(run, Path.cwd())
    before, after = ("".join((root / page).read_text() for page in PAGES) for root in (ROOT, Path.cwd()))
    assert MARKS.sub("", after) == MARKS.sub("", before)
    assert {mark[2] for mark in MARKS.finditer(after)} == {*TABLES, "chart"}
    assert all(write(run) and write(run) in after for write in TABLES.values())
    assert "Card <1>" not in after
    assert Path("docs/benchmark.svg").read_text() == chart(run)
    assert published() == {**run, "earlier_runs": [], "verdicts": verdicts(run)}


def test_groups_that_are_not_published_keep_their_figures_and_their_setting(run):
    copy_pages()
    run["failures"] = {"models amp torch_kernels": "old", "models esrgan errors compiled": "old"}
    publish(run, Path.cwd())
    later = copy.deepcopy(run) | {"commit": "def", "measured": ["wide", "tf32"], "bandwidth": {}, "failures": {}}
    for place, value in {"device/name": "Other", "provider": None, "bandwidth_bytes": 1}.items():
        change(later, place, value)
    for name in ("esrgan", "bert_tf32", "bert"):
        change(later, f"models/{name}/untuned/replay/p50_us", 125)
    change(later, "models/bert_tf32/errors/untuned", 1)
    with pytest.raises(ValueError, match="wrong results: bert_tf32"):
        publish(later, Path.cwd())
    with pytest.raises(ValueError, match="the whole group 'main'"):
        publish(later, Path.cwd(), ["main"])
    with pytest.raises(ValueError, match="no whole group"):
        publish(later | {"measured": []}, Path.cwd())
    assert publish(later, Path.cwd(), ["wide"]) == ["wide"]

    data = published()
    assert data["models"] == {**run["models"], "esrgan": later["models"]["esrgan"]}
    assert data["failures"] == {"models amp torch_kernels": "old"}
    assert unmet(data) == {}
    assert [row.split(" | ")[-1] for row in rows_of("headline", data)[-4:]] == ["Other |", *["Card <1> |"] * 3]
    latest, earlier = rows_of("setting", data)[2:4]
    assert latest.startswith("| wide | 2000-01-01 | def | Other ")
    assert "| float32, tf32, int8, main, " in earlier
    assert "| abc | Card <1> " in earlier
    assert "Other" not in chart(data)


@pytest.mark.parametrize("program", [["benchmarks/publish.py"], ["-m", "benchmarks.publish"]], ids=["file", "module"])
def test_publish_starts_without_any_installed_package(program, tmp_path):
    (path := tmp_path / "other.json").write_text("{}")
    ended = subprocess.run(
        [sys.executable, "-S", *program, path], cwd=ROOT, check=False, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "this is not a file that scripts/benchmark wrote" in ended.stderr
