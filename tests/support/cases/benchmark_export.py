"""Writes the benchmark's models into FOLDER as NAME.onnx, with open extents. They are compiled and never run."""

import argparse
import warnings
from pathlib import Path

import torch

from benchmarks import cases, models


def export(case: cases.Case, folder: Path) -> None:
    module = models.ARCHITECTURES[case.model]().eval()
    models.randomise(module)
    # A small image is traced sooner.
    example = models.random_input(case.of_extent(min(case.extent, 32)), 0)
    open_axes = {axis: f"extent_{axis}" for axis in ((0, 2, 3) if example.dim() == 4 else range(example.dim()))}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            models.in_precision(module, case),
            (example,),
            folder / f"{case.model}.onnx",
            input_names=["input"],
            opset_version=18,
            dynamic_axes={"input": open_axes},
            dynamo=False,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    destination = parser.parse_args().folder
    destination.mkdir(exist_ok=True)
    for each in cases.MAIN:
        export(each, destination)
