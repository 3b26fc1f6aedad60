"""Compares Reprise with ONNX Runtime, or with values that a test gives, through `reprise check`."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from tests.support.command import first_input_options, reprise, reprise_json
from tests.support.onnx_cases import Array, DataSet, write_case
from tests.support.onnx_graph import Graph, run_onnxruntime

# Read on import, because conftest.py sets REPRISE_DEVICE to cpu while each test runs.
DEVICE = os.environ.get("REPRISE_DEVICE") or "cpu"
# Without a GPU: plain cpu, and cpu posing as chips with waves of 64 and of 32 lanes. With a GPU: only that GPU.
WAVE_DEVICES = ["cpu", "cpu:gfx942", "cpu:gfx1151"] if DEVICE == "cpu" else [DEVICE]
# The same as a test's parameters, where only `scripts/test --full` runs those after the first.
WAVE_DEVICE_PARAMS = [WAVE_DEVICES[0], *(pytest.param(device, marks=pytest.mark.slow) for device in WAVE_DEVICES[1:])]


def random(*shape: int, dtype: Any = np.float32, low: float = -2, high: float = 2, seed: int = 0) -> Array:
    """Uniform in [low, high). The same arguments give the same values."""
    generator = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "b":
        return np.asarray(generator.random(shape) < 0.5)
    if np.dtype(dtype).kind in "iu":
        return np.asarray(generator.integers(max(int(low), np.iinfo(dtype).min), int(high), shape, dtype))
    return np.asarray(generator.uniform(low, high, shape)).astype(dtype)


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="case-", dir=Path.cwd()))


def check_folder(folder: Path, device: str = DEVICE) -> None:
    """Runs `reprise check` on a case. A skipped case is a failure."""
    report = reprise("check", "--device", device, folder)
    assert report.endswith(" passed, 0 failed, 0 skipped\n"), report


def check(graph: Graph, device: str = DEVICE, rtol: float = 1e-4, atol: float = 1e-5) -> Path:
    """Checks a graph, and returns its case's folder."""
    folder = graph.write(new_folder(), rtol=rtol, atol=atol)
    check_folder(folder, device)
    return folder


def check_model(
    model: onnx.ModelProto, *input_sets: dict[str, Array], device: str = DEVICE, rtol: float = 1e-4, atol: float = 1e-5
) -> Path:
    """Checks a model on each dict of inputs, in one session, and returns its case's folder."""
    order = [value.name for value in model.graph.input]
    sets = [
        DataSet({name: inputs[name] for name in order if name in inputs}, run_onnxruntime(model, inputs))
        for inputs in input_sets
    ]
    write_case(folder := new_folder(), model, sets, rtol=rtol, atol=atol)
    check_folder(folder, device)
    return folder


def inspect(folder: Path, *options: str) -> Any:
    """What `reprise inspect --json` says of a case with its first inputs."""
    return reprise_json("inspect", folder / "model.onnx", *first_input_options(folder), *options)
