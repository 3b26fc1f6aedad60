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


@dataclass
class Part:
    """Each stage ends for all parts before the next begins."""

    results: Results
    folder: Path
    device: str
    timeout: float
    runs: int | None
    """Replaces each case's own number."""

    def prepare(self) -> None:
        """Whatever needs no Reprise."""

    def checks(self) -> list[Job]:
        """These run side by side. They also fill the kernel cache."""
        return []

    def measure(self) -> None:
        """Has the machine to itself."""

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
