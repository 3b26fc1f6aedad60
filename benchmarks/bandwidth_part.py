"""The models of bandwidth.py, against a copy on the device."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from benchmarks.bandwidth import TYPES, Sweep
from benchmarks.part import Job, Part, relative_error
from benchmarks.report.results import Json
from tests.support.onnx_cases import Array
from tests.support.onnx_graph import run_onnxruntime

INPUT = "input_0"
# A prime, so that rows differ. Drawing every element would take longer than the measurements.
PERIOD = 1_000_003


def reference(sweep: Sweep, rows: Array) -> Array:
    model = sweep.model(rows.nbytes)
    return next(iter(run_onnxruntime(model, {INPUT: rows}).values()))


@dataclass
class BandwidthPart(Part):
    sweeps: list[Sweep]
    size: int

    def model(self, sweep: Sweep) -> Path:
        return self.folder / f"{sweep.name}.onnx"

    def input(self, sweep: Sweep) -> Path:
        return self.folder / f"{'x'.join(map(str, sweep.shape(self.size)))}_{sweep.type_name}.npy"

    def prepare(self) -> None:
        noise = np.random.default_rng(0).standard_normal(PERIOD)
        for sweep in self.sweeps:
            onnx.save(sweep.model(self.size), self.model(sweep))
        for sweep in {self.input(sweep): sweep for sweep in self.sweeps}.values():
            np.save(self.input(sweep), np.resize(noise.astype(TYPES[sweep.type_name]), sweep.shape(self.size)))

    def error(self, sweep: Sweep) -> float:
        """The relative error at the first, middle and last index of the input's first axis, which no case reduces."""
        values = np.load(self.input(sweep), mmap_mode="r")
        places = [0, len(values) // 2, len(values) - 1]
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            self.reprise("run", self.model(sweep), f"--input={INPUT}={self.input(sweep)}", f"--output={folder}")
            output = np.load(next(Path(folder).iterdir()), mmap_mode="r")
            return relative_error(output.take(places, sweep.first_axis_in_result()), reference(sweep, values[places]))

    def checks(self) -> list[Job]:
        attempt = self.results.attempt
        return [partial(attempt, f"bandwidth/{sweep.name}/error", self.error, sweep) for sweep in self.sweeps]

    def time(self, sweep: Sweep, *options: str) -> Json:
        return self.bench(self.model(sweep), 1, f"--input={INPUT}={self.input(sweep)}", *options)

    def copy_rate(self) -> float:
        return float(self.time(self.sweeps[0], "--profile")["profile"]["bytes_per_us"])

    def rate(self, sweep: Sweep) -> Json:
        report = self.time(sweep)
        moved = 2 * sweep.bytes_of(sweep.shape(self.size))
        return {"bytes": moved, "kernels": report["kernels"], "device_us": report["device_without_copies_us"]}

    def measure(self) -> None:
        self.results.attempt("copy_bytes_per_us", self.copy_rate)
        for sweep in self.sweeps:
            self.results.attempt(f"bandwidth/{sweep.name}/timing", self.rate, sweep)
