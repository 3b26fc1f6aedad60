"""ONNX Runtime without its telemetry, which starts on import unless a variable forbids it."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

__all__ = ["onnxruntime"]
