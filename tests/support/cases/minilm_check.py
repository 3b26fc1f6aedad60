"""Checks the fp16 case of minilm_cases.py on a device: few kernels, on matrix cores, and the same embeddings."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.command import reprise_json, run_model, shape_options
from tests.support.onnx_cases import Array, DataSet, read_data_sets

MAX_KERNELS = 55
MIN_COSINE = 0.999


def lowest_cosine(actual: Array, expected: Array) -> float:
    """The lowest cosine similarity of the vectors along the last axis. NaN if any is NaN."""
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    return float(np.min((a * b).sum(-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))))


def cosine_on(device: str, case: Path, data_set: DataSet) -> float:
    ((name, expected),) = data_set.outputs.items()
    return lowest_cosine(run_model(case / "model.onnx", data_set.inputs, device)[name], expected)


def has_matrix_cores(architecture: str) -> bool:
    """This repeats the compiler's table on purpose, to catch an architecture that the compiler leaves out."""
    if architecture.startswith("sm_"):
        return int(architecture.removeprefix("sm_").rstrip("af")) >= 80
    return architecture.startswith(("gfx90a", "gfx942", "gfx950", "gfx110", "gfx115", "gfx120"))


def plan_faults(plan: Any, architecture: str) -> list[str]:
    """What is wrong with the output of `reprise inspect --json`."""
    faults = []
    if plan["kernels"] > MAX_KERNELS:
        faults.append(f"{plan['kernels']} kernels, more than {MAX_KERNELS}")
    if plan["segments"] != 1:
        faults.append(f"{plan['segments']} graphs in place of one")
    matmuls = [launch for launch in plan["launches"] if launch["kind"] in ("contraction", "attention")]
    on_cores = sum(launch["matrix_unit"] for launch in matmuls)
    if not matmuls or on_cores != (len(matmuls) if has_matrix_cores(architecture) else 0):
        faults.append(f"{on_cores} of {len(matmuls)} matmuls use matrix cores on {architecture}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--device", required=True)
    options = parser.parse_args()
    architecture = reprise_json("devices", "--device", options.device)["devices"][0]["architecture"]
    faults = []
    for data_set in read_data_sets(options.case):
        shapes = shape_options(data_set.inputs)
        plan = reprise_json("inspect", options.case / "model.onnx", "--device", options.device, *shapes)
        cosine = cosine_on(options.device, options.case, data_set)
        on_cores = sum(launch["matrix_unit"] for launch in plan["launches"])
        print(f"{shapes[1]}: {plan['kernels']} kernels, {on_cores} on matrix cores, lowest cosine {cosine:.6f}")
        faults += plan_faults(plan, architecture)
        if not cosine > MIN_COSINE:
            faults.append(f"the cosine {cosine:.6f} is not above {MIN_COSINE}")
    for fault in faults:
        print(f"FAIL {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
