import pytest

from tests.support.paths import BUILD
from tests.support.quiet_onnxruntime import onnxruntime


@pytest.fixture
def added_providers(monkeypatch):
    """The other GPU providers that `session` adds, on the stand-in for HIP with MIGraphX and CUDA seemingly installed.

    No real session is made: `session` returns its SessionOptions.
    """
    added = []
    monkeypatch.setenv("REPRISE_HIP_PATH", str(BUILD / "lib/stand-in"))
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["MIGraphXExecutionProvider", "CUDAExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime.SessionOptions, "add_provider", lambda _, name, __: added.append(name))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda _, settings, **__: settings)
    return added
