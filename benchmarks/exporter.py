"""Writes a case's files: its ONNX model, its input, and its result in float64."""

import copy
import importlib
import logging
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks import models
from benchmarks.cases import Case
from tests.support.onnx_cases import Array
from tests.support.quiet_onnxruntime import onnxruntime


def save_onnx(module: nn.Module, example: Tensor, path: Path, open_axes: dict[int, str], *, dynamo: bool) -> None:
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(module).cpu(),
            (example,),
            path,
            input_names=["input"],
            output_names=["output"],
            opset_version=18,
            dynamic_shapes=(open_axes,) if open_axes else None,
            external_data=False,
            verbose=False,
            dynamo=dynamo,
        )


def save_tensors(module: nn.Module, example: Tensor, folder: Path) -> None:
    """The reference is computed where the module is."""
    precise = copy.deepcopy(module).double()
    wide_input = example.double() if example.is_floating_point() else example
    folder.mkdir()
    np.save(folder / "input.npy", example.numpy())
    np.save(folder / "expected.npy", precise(wide_input.to(next(module.parameters()).device)).cpu().numpy())


@torch.no_grad()
def write(case: Case, device: str, seed: int, folder: Path, open_axes: dict[int, str]) -> tuple[nn.Module, Tensor]:
    """Returns the module on `device` and its input on the host, both in the case's precision."""
    module, example = models.build(case, device), models.random_input(case, seed)
    save_tensors(module, example, folder)
    torch.cuda.empty_cache()
    module = models.in_precision(module, case)
    # The older exporter writes each layer of an LSTM as one node, without tracing its steps.
    has_cells = any(isinstance(layer, nn.RNNBase) for layer in module.modules())
    save_onnx(module, example, folder / "model.onnx", open_axes, dynamo=not has_cells)
    return module, example


def export(case: Case, seed: int, folder: Path, open_axes: dict[int, str], parent: Connection) -> None:
    """A worker that only writes the files, on the CPU."""
    torch.set_num_threads(1)
    write(case, "cpu", seed, folder, open_axes)
    parent.send(True)


def quantise(path: Path, precision: str, example: Array) -> None:
    """Rewrites the file with ONNX Runtime's quantiser. Static scales are calibrated on the example."""
    quantization = importlib.import_module(f"{onnxruntime.__name__}.quantization")
    if precision == "dyn8":
        quantization.quantize_dynamic(path, path, weight_type=quantization.QuantType.QInt8)
    else:
        feeds = iter([{"input": example}])
        quantization.quantize_static(path, path, SimpleNamespace(get_next=lambda: next(feeds, None)), per_channel=True)


@torch.no_grad()
def export_quantised(case: Case, seed: int, folder: Path, parent: Connection) -> None:
    """A worker that also writes the same model as float16.onnx, and then sends ONNX Runtime's result."""
    torch.set_num_threads(1)
    module, example, path = models.build(case, "cpu"), models.random_input(case, seed), folder / "model.onnx"
    save_tensors(module, example, folder)
    save_onnx(module, example, path, {}, dynamo=False)
    quantise(path, case.precision, example.numpy())
    half_example = example.half() if example.is_floating_point() else example
    np.save(folder / "float16.npy", half_example.numpy())
    save_onnx(module.half(), half_example, folder / "float16.onnx", {}, dynamo=True)
    parent.send(True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    parent.send({"onnxruntime": session.run(None, {"input": example.numpy()})[0]})
