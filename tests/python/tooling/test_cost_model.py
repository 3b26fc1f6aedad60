"""scripts/fit-cost-model finds the weights of a device whose timings are made up."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks.cost_model.__main__ import refit
from benchmarks.cost_model.collect import collect, layer_stack, races_in
from benchmarks.cost_model.fit import HEADER, Fit, estimator_for, read_weights
from benchmarks.cost_model.trials import Race, Trials
from tests.support.command import reprise_json
from tests.support.onnx_graph import Graph

PRESENT = read_weights(HEADER.read_text())


def as_array(weights):
    return np.array(list(weights.values()))


def made_up_trials(weights):
    races = []
    for seed, rows in enumerate([16, 49, 128, 200, 784] * 2):
        onnx.save(layer_stack(rows, seed % 2 == 1, np.float16, seed), "model.onnx")
        choices = reprise_json("inspect", "model.onnx", "--arch", "sm_90")["choices"]
        gemms = [each for each in choices if each["subject"].startswith("contraction")]
        races += [Race(each["subject"], dict.fromkeys(each["options"], 0.0)) for each in gemms]
    trials = Trials("Other\nGPU", "sm_90", 132, races)
    with estimator_for(trials) as estimate:
        cycles = iter(estimate(as_array(weights)))
    for race in races:
        times = {option: next(cycles) / 1500 for option in race.behind_us}
        race.behind_us = {option: us - min(times.values()) for option, us in times.items()}
    return trials


def mean_loss(trials, weights):
    with estimator_for(trials) as estimate:
        fit = Fit(trials, estimate, as_array(weights))
        return np.mean(fit.losses(fit.start, fit.subjects))


def test_another_device_gets_weights_that_choose_well_there():
    trials = made_up_trials(PRESENT | {"direct_iteration": 900, "staged_start": 100, "fetch_b": 0.05})
    trials.races[0].behind_us["a tiling that is gone"] = 0.0
    trials.write(Path("trials.json"))
    (header := Path("weights.hpp")).write_text(HEADER.read_text())
    refit(Trials.read(Path("trials.json")), header)
    assert "/// Fitted on: Other GPU\n" in header.read_text()
    assert mean_loss(trials, read_weights(header.read_text())) < mean_loss(trials, PRESENT) / 10


def test_weights_that_cannot_be_bettered_stay_and_are_the_compilers():
    trials = made_up_trials(PRESENT)
    assert all(next(iter(race.behind_us.values())) == 0 for race in trials.races)
    (header := Path("weights.hpp")).write_text(HEADER.read_text())
    refit(trials, header)
    assert header.read_text() == HEADER.read_text()


def test_whole_replays_become_races_of_one_kernel():
    gemm = "contraction float16 1x8x8x8"
    rows = [(gemm, "x", None), (gemm, "a", 10), (gemm, "b", 14), (gemm, "a", 20), (gemm, "c", 19), ("rows", "a", 1)]
    trials = [dict(zip(("subject", "option", "us"), row, strict=True)) for row in rows]
    races = races_in(trials, Counter({gemm: 2, "rows": 1}))
    assert races == [Race(gemm, {"a": 0, "b": 2}), Race(gemm, {"a": 0.5, "c": 0})]


def test_trials_come_from_the_tuner():
    g = Graph()
    g.case("MatMul", np.ones((16, 64), np.float16), g.constant(np.ones((64, 16), np.float16)))
    onnx.save(g.model(), "model.onnx")
    trials = collect("cpu:gfx942", [Path("model.onnx")], 60)
    assert (trials.target, trials.compute_units) == ("cpu:gfx942", 304)
    assert {race.subject for race in trials.races} == {"contraction float16 1x16x16x64"}
    with pytest.raises(ValueError, match="no GPU"):
        collect("cpu", [], 1)


def test_another_file_is_refused():
    Path("other.json").write_text("[]")
    with pytest.raises(ValueError, match="not a file of GEMM trials"):
        Trials.read(Path("other.json"))
