"""Runs a model with open extents at many shapes, through tests/sizes/check_orders.cpp."""

import os
import random
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from tests.support.paths import BUILD

# Each is the largest extent of a bucket.
EDGES = [4, 4, 8, 8, 16, 32, 64, 128]


def extents_around(edge: int, count: int, chance: random.Random) -> list[list[int]]:
    """Values of `count` extents for each of several runs, most of which reuse the plan of the run before."""
    below, above = range(2 if edge == 4 else edge // 2 + 1, edge), range(edge + 2, 2 * edge + 1)

    def but_one(value: int, axis: int) -> list[int]:
        return [value if each == axis else chance.choice(below) for each in range(count)]

    grows, is_one, is_empty = (chance.randrange(count) for _ in range(3))
    return [
        [edge] * count,
        [below[-1 - each % len(below)] for each in range(count)],
        but_one(edge, grows),
        but_one(edge + 1, grows),
        but_one(chance.choice(above), grows),
        but_one(1, is_one),
        but_one(1, is_one),
        but_one(0, is_empty),
    ]


def open_extents(model: onnx.ModelProto, names: Mapping[str, Sequence[str | None]]) -> None:
    """Opens the inputs' extents that have a name, which may be empty, and drops the outputs' shapes."""
    for declared in model.graph.input:
        for dimension, name in zip(declared.type.tensor_type.shape.dim, names.get(declared.name, []), strict=False):
            if name is not None:
                dimension.Clear()
            if name:
                dimension.dim_param = name
    for declared in model.graph.output:
        if declared.type.HasField("tensor_type"):
            declared.type.tensor_type.ClearField("shape")


@dataclass
class Report:
    wrong_sets: dict[int, str]
    """The first error or wrong result of each data set that has one."""
    faults: list[str]
    """Crashes, and results that depend on the order of the data sets."""
    plans: list[str]
    """What the first session logged about each plan that it made."""
    segments: list[str]
    """The same for each segment after a cut."""

    def refuses(self, number: int) -> bool:
        """Whether a node refused the data set as invalid. Any other error, and a wrong result, is not a refusal."""
        return self.wrong_sets.get(number, "").startswith(f"test_data_set_{number}: refused ")


def check_orders(case: Path, device: str, rtol: float, atol: float) -> Report:
    """Runs a case's data sets in one session, and in reverse in another."""
    command: list[str | Path] = [BUILD / "bin" / "reprise-check-orders", device, str(rtol), str(atol), case]
    environment = {**os.environ, "REPRISE_LOG": "debug"}
    run = subprocess.run(command, check=False, capture_output=True, text=True, errors="replace", env=environment)
    log = run.stderr.partition("backwards\n")[0].splitlines()
    report = Report({}, [], *([line for line in log if f"new {kind}: " in line] for kind in ("plan", "segment")))
    for line in run.stdout.splitlines():
        if found := re.match(r"test_data_set_(\d+): ", line):
            report.wrong_sets.setdefault(int(found[1]), line)
        else:
            report.faults.append(line)
    if run.returncode != 0:
        report.faults.append(f"it ended with status {run.returncode}: {run.stderr[-500:].strip()}")
    return report
