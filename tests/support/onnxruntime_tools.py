"""ONNX Runtime's quantisers and optimisers, each as a function from one model file to another."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.support.onnx_cases import Array
from tests.support.quiet_onnxruntime import onnxruntime

quantization = importlib.import_module(f"{onnxruntime.__name__}.quantization")
optimize_model = importlib.import_module(f"{onnxruntime.__name__}.transformers.optimizer").optimize_model

Inputs = dict[str, Array]
Tool = Callable[[Path, Path, Inputs], None]
"""Reads the first file and writes the second. The inputs are for calibration."""


class Samples:
    def __init__(self, inputs: Inputs) -> None:
        self.left = [inputs]

    def get_next(self) -> Inputs | None:
        return self.left.pop() if self.left else None


def dynamic(**settings: Any) -> Tool:
    # The quantiser cannot infer the types of what the transformer optimiser's operators give.
    extra = {"DefaultTensorType": 1, **settings.pop("extra_options", {})}
    return lambda source, target, _: quantization.quantize_dynamic(source, target, extra_options=extra, **settings)


def static(form: str, activations: str = "QInt8", weights: str = "QInt8", **settings: Any) -> Tool:
    """`form` is QDQ or QOperator."""
    settings |= {
        "quant_format": quantization.QuantFormat[form],
        "activation_type": quantization.QuantType[activations],
        "weight_type": quantization.QuantType[weights],
    }
    return lambda source, target, inputs: quantization.quantize_static(source, target, Samples(inputs), **settings)


def transformer(kind: str, half: bool = False, **settings: Any) -> Tool:
    """`kind` is the optimiser's model type, such as bert, vit or unet. An `opt_level` above 0 needs PyTorch."""

    def run(source: Path, target: Path, _: Inputs) -> None:
        model = optimize_model(str(source), kind, **{"opt_level": 0} | settings)
        if half:
            model.convert_float_to_float16(keep_io_types=True)
        model.save_model_to_file(str(target))

    return run


def extended(source: Path, target: Path, _: Inputs) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def apply_tools(tools: list[Tool], source: Path, inputs: Inputs, folder: Path) -> Path:
    """Applies the tools in turn, and returns the last file."""
    for number, tool in enumerate(tools):
        tool(source, target := folder / f"step_{number}.onnx", inputs)
        source = target
    return source
