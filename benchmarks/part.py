"""What the parts of the benchmark have in common."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.report.results import Json, Results
from tests.support.command import reprise
from tests.support.onnx_cases import Array

Job = Callable[[], object]

# NVRTC and hipRTC have caches of their own.
NO_COMPILER_CACHES = {"CUDA_CACHE_DISABLE": "1", "AMD_COMGR_CACHE": "0"}


@dataclass
class Part:
    """One section of the benchmark. Every part finishes `prepare`, then every part `checks`, then each `measure`s."""

    results: Results
    folder: Path
    device: str
    timeout: float
    runs: int | None
    """If set, it replaces each case's own number of timed runs."""

    def prepare(self) -> None:
        """Does the setup that needs no Reprise."""

    def checks(self) -> list[Job]:
        """The checks of correctness, which run in parallel. They also fill the kernel cache."""
        return []

    def measure(self) -> None:
        """Takes the timings. Nothing else runs meanwhile."""

    def reprise(self, *arguments: str | Path, environment: dict[str, str] | None = None) -> str:
        return reprise(*arguments, f"--device={self.device}", environment=environment, timeout=self.timeout)

    def bench(self, model: Path, runs: int, *options: str, environment: dict[str, str] | None = None) -> Json:
        report = json.loads(self.reprise("bench", model, "--json", f"--runs={runs}", *options, environment=environment))
        return {key: value for key, value in report.items() if key not in ("version", "device")}


def relative_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        raise ValueError(f"the result's shape is {actual.shape}, and should be {expected.shape}")
    wide = expected.astype(np.float64)
    distance, size = float(np.linalg.norm(actual - wide)), float(np.linalg.norm(wide))
    if not (math.isfinite(distance) and size > 0):
        raise ValueError("the result is not finite, or its reference is zero")
    return distance / size
