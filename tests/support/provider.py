"""Opens ONNX Runtime sessions on the plugin in the build folder."""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.onnx_cases import read_data_sets
from tests.support.paths import PLUGIN_PACKAGE
from tests.support.quiet_onnxruntime import onnxruntime


def package() -> Any:
    """The plugin's Python package. It is loaded on first use, so that other code works where it was not built."""
    name = PLUGIN_PACKAGE.name
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, PLUGIN_PACKAGE / "__init__.py")
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules.setdefault(name, module)
    return sys.modules[name]


def open_session(model: Path | bytes, fallback: bool = False, **options: Any) -> onnxruntime.InferenceSession:
    """Without `fallback`, it is an error if Reprise leaves a node to the CPU provider."""
    settings = options.pop("session_options", None) or onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not fallback)))
    return package().session(model, session_options=settings, **options)


def check_case(folder: Path, **options: Any) -> None:
    file = folder / "data.json"
    given = json.loads(file.read_bytes()) if file.exists() else {}
    rtol, atol = given.get("rtol", 1e-3), given.get("atol", 1e-7)
    session = open_session(folder / "model.onnx", **{"strict": True, **options})
    for data in read_data_sets(folder):
        for actual, (name, expected) in zip(session.run(None, data.inputs), data.outputs.items(), strict=True):
            np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=name, strict=True)
