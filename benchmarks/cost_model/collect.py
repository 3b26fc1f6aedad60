"""Runs the tuner on models, and keeps its timings of GEMM tilings."""

import itertools
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from benchmarks.cost_model.trials import Race, Trials
from tests.support.command import reprise_json
from tests.support.onnx_graph import Graph

Model = tuple[Path, list[str]]
"""A file, and its options for `reprise`."""

WIDTHS = [192, 256, 384, 512, 768, 1024, 1536, 2048, 3072]
CHANNELS = [64, 96, 128, 192, 256, 384, 512]


def layer_stack(rows: int, is_convolution: bool, dtype: Any, seed: int) -> onnx.ModelProto:
    """Matmuls or convolutions in a row, each twice. Both ends are tiny, so that copies add no noise to the timing."""
    chance, numbers, graph = random.Random(seed), np.random.default_rng(seed), Graph()
    widths = chance.sample(CHANNELS if is_convolution else WIDTHS, 5)
    taps = [[chance.choice([1, 3])] * 2 if is_convolution else [] for _ in widths]
    places = [round(rows**0.5)] * 2
    start = numbers.normal(size=[1, widths[0], *places] if is_convolution else [rows, widths[0]]).astype(dtype)
    x = graph.node("Mul", np.ones(1, dtype), graph.constant(start))
    for i in [*range(len(widths))] * 2:
        before, after = widths[i], widths[(i + 1) % len(widths)]
        shape = [after, before, *taps[i]] if is_convolution else [before, after]
        weights = graph.constant(numbers.normal(size=shape) * (2 / before / np.prod(taps[i])) ** 0.5, dtype)
        if is_convolution:
            x = graph.node("Relu", graph.node("Conv", x, weights, auto_pad="SAME_UPPER"))
        else:
            x = graph.node("Relu", graph.node("MatMul", x, weights))
    graph.output(graph.node("ReduceMax", x, graph.constant([1])))
    return graph.model()


def generated_models(folder: Path) -> Iterator[Model]:
    kinds = itertools.product([16, 49, 128, 200, 784, 3136], [False, True], ["float16", "float32", "tf32"])
    for seed, (rows, is_convolution, precision) in enumerate(kinds):
        dtype = np.float16 if precision == "float16" else np.float32
        onnx.save(layer_stack(rows, is_convolution, dtype, seed), path := folder / "model.onnx")
        yield path, ["--tf32"] if precision == "tf32" else []


def races_in(trials: Sequence[dict[str, Any]], kernels: Counter[str]) -> list[Race]:
    """`trials` are whole replays, in the tuner's order. `kernels` counts those that follow each subject."""
    times: list[tuple[str, dict[str, float]]] = []
    for trial in trials:
        subject, option = trial["subject"], trial["option"]
        if not subject.startswith("contraction ") or trial["us"] is None or not kernels[subject]:
            continue
        # Each race begins with the option that is held, so one that comes again begins another.
        if not times or times[-1][0] != subject or option in times[-1][1]:
            times.append((subject, {}))
        times[-1][1][option] = trial["us"] / kernels[subject]
    return [
        Race(subject, {option: round(us - min(each.values()), 3) for option, us in each.items()})
        for subject, each in times
        if len(each) > 1
    ]


def collect(device: str, files: Sequence[Path], seconds: float) -> Trials:
    """Without files, on generated models. The user's own tuning results are neither read nor changed."""
    devices = reprise_json("devices")["devices"]
    found = next((each for each in devices if device in ("", each["spec"], each["provider"])), None)
    if found is None or found["spec"] == "cpu":
        raise ValueError(f"{device or 'the best device'} is no GPU here, and only GPUs have tilings to choose")
    races = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for number, (path, options) in enumerate([(each, []) for each in files] or generated_models(folder)):
            common = [str(path), "--device", found["spec"], *options]
            launches = reprise_json("inspect", *common, "--untuned")["launches"]
            kernels = Counter(choice["subject"] for launch in launches for choice in launch["choices"])
            (tuning := folder / "tuning.json").write_text('{"format": "reprise-tuning", "version": 1, "choices": {}}')
            report = reprise_json(
                "bench", *common, "--tune", f"--tune-seconds={seconds}", f"--tuning={tuning}", "--runs=1"
            )
            races += races_in(report["tuning"]["trials"], kernels)
            print(f"model {number + 1}: {sum(len(race.behind_us) for race in races)} trials so far", file=sys.stderr)
    target = found["spec"] if found["provider"] == "cpu" else found["architecture"]
    return Trials(found["name"], target, found["compute_units"], races)
