"""Writes a case's ONNX file, its input and its result in float32. Runs in a process of its own, on the CPU."""

import logging
import os
import warnings
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch

from benchmarks import models
from benchmarks.cases import Case


@torch.no_grad()
def export(case: Case, seed: int, folder: Path, open_axes: dict[int, str], parent: Connection) -> None:
    os.nice(10)  # torch.compile takes longer than the export, so it gets the processor first.
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    module, example = models.build(case.model), models.random_input(case, seed)
    folder.mkdir()
    np.save(folder / "input.npy", example.numpy())
    np.save(folder / "expected.npy", module(example.float() if example.is_floating_point() else example).numpy())
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            models.in_precision(module, case),
            (example,),
            folder / "model.onnx",
            input_names=["input"],
            output_names=["output"],
            opset_version=18,
            dynamic_shapes=(open_axes,) if open_axes else None,
            external_data=False,
            verbose=False,
        )
    parent.send(True)
