"""Reprise as an execution provider of ONNX Runtime 1.24 or later, which is installed separately."""

from __future__ import annotations

import json
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnxruntime

__all__ = ["device_tensor", "get_ep_name", "get_ep_names", "get_library_path", "session"]

_FOLDER = Path(__file__).parent
_CPU = "CPUExecutionProvider"
# kVendorId in src/ort/device_context.hpp
_VENDOR_ID = 0x5250
_ROUTING_OPTIONS = ("device", "model_arch", "model_fw", "routes")
_registration = threading.Lock()

Option = str | bool | int | float | os.PathLike[str] | None
# One size, or the least and the most, both included.
Extent = int | tuple[int, int]
# For an input, a list of its extents. For the name of an open extent, a list of one.
Ranges = Mapping[str, Sequence[Extent]]


def get_library_path() -> str:
    """For `onnxruntime.register_execution_provider_library`."""
    return str(_FOLDER / "libonnxruntime_ep_reprise.so")


def get_ep_names() -> list[str]:
    """The provider that takes host tensors, and then the one that takes device tensors."""
    return ["RepriseExecutionProvider", "RepriseDeviceExecutionProvider"]


def get_ep_name() -> str:
    """The default provider."""
    return get_ep_names()[0]


def session(
    model: str | os.PathLike[str] | bytes,
    *,
    session_options: onnxruntime.SessionOptions | None = None,
    device_tensors: bool = False,
    warm_up: Ranges | str | None = None,
    **options: Option,
) -> onnxruntime.InferenceSession:
    """A session with Reprise first, and after it the providers that routing names.

    With `device_tensors`, only the CPU provider follows. The providers are added to `session_options`, so those serve
    one session. `options` are the provider's. `warm_up` may be its text, or such as `{"ids": [(1, 8), (4, 512)]}`.
    """
    import onnxruntime

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24):
        raise ImportError(f"Reprise needs onnxruntime 1.24 or later, but {onnxruntime.__version__} is installed")
    settings = session_options or onnxruntime.SessionOptions()
    if settings.has_providers():
        raise ValueError("session_options has providers already; give each session new options")
    name = get_ep_names()[device_tensors]
    with _registration:
        if not any(device.ep_name == name for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library("reprise", get_library_path())
    devices = onnxruntime.get_ep_devices()
    texts = {key: str(value) for key, value in options.items() if value is not None}
    if warm_up is not None:
        texts["warm_up"] = warm_up if isinstance(warm_up, str) else _ranges_text(warm_up)
    settings.add_provider_for_devices([next(device for device in devices if device.ep_name == name)], texts)

    built_in = onnxruntime.get_available_providers()
    installed = {*built_in, *(device.ep_name for device in devices)}
    # ONNX Runtime has one maker of streams for all GPUs. A provider after ours would take our streams for its own.
    for provider in [] if device_tensors else _providers_after_ours(texts, installed):
        if provider in built_in:
            settings.add_provider(provider, {})
        else:
            settings.add_provider_for_devices([next(device for device in devices if device.ep_name == provider)], {})
    # Otherwise ONNX Runtime would answer a failure by moving the model to the CPU.
    return onnxruntime.InferenceSession(model, settings, enable_fallback=False)


def device_tensor(shape: Sequence[int], element_type: type | int) -> onnxruntime.OrtValue:
    """Uninitialised device memory, to bind in a session that has `device_tensors`. Open that session first.

    `element_type` is NumPy's, or ONNX's number for it.
    """
    import onnxruntime

    return onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, element_type, "gpu", 0, _VENDOR_ID)


def _ranges_text(ranges: Ranges) -> str:
    def text_of(extent: Extent) -> str:
        return "..".join(map(str, extent)) if isinstance(extent, Sequence) else str(extent)

    return ";".join(f"{name}={'x'.join(map(text_of, extents))}" for name, extents in ranges.items())


def _providers_after_ours(options: Mapping[str, str], installed: set[str]) -> list[str]:
    """Without the CPU provider, which ONNX Runtime adds itself."""
    if installed <= {_CPU, "AzureExecutionProvider", *get_ep_names()}:
        return []
    command = [str(_FOLDER / "reprise"), "route", "--json", "--installed", ",".join(sorted(installed))]
    command += [f"--{key.replace('_', '-')}={options[key]}" for key in _ROUTING_OPTIONS if options.get(key)]
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    if run.returncode != 0:
        raise ValueError(run.stderr.strip() or f"`reprise route` ended with status {run.returncode}")
    return [provider for provider in json.loads(run.stdout)["next"] if provider != _CPU]
