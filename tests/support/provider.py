"""Opens ONNX Runtime sessions on the plugin in the build folder."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from command import BUILD
from onnx_cases import read_data_sets
from quiet_onnxruntime import onnxruntime

sys.path.insert(0, str(BUILD / "python"))


def package() -> Any:
    """Imported late, so that scripts which do not use the plugin work where it was not built."""
    return importlib.import_module("onnxruntime_ep_reprise")


def open_session(model: Path | bytes, fallback: bool = False, **options: Any) -> onnxruntime.InferenceSession:
    """Without `fallback`, a node that Reprise leaves is an error."""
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
