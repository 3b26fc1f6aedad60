import contextlib
import ctypes
import os
from pathlib import Path

import pytest

from tests.support.paths import PLUGIN_PACKAGE

# Shows the values in a failed assertion of the support package too.
pytest.register_assert_rewrite("tests.support.command", "tests.support.comparing", "tests.support.sound")

STARTING_FOLDER = Path.cwd()
# ONNX Runtime reads this when it is imported, which is before any fixture runs.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    """Each test works in an empty folder, on the cpu device, whatever the machine has."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REPRISE_DEVICE", "cpu")
    monkeypatch.delenv("REPRISE_LOG", raising=False)


@pytest.fixture
def plugin():
    if not PLUGIN_PACKAGE.exists():
        pytest.skip("the ONNX Runtime plugin was left out of the build")


@pytest.fixture
def nvrtc():
    for library in ("libnvrtc.so.13", "libnvrtc.so.12"):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(library)
    pytest.skip("NVRTC is not installed")


def folder_named_by(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return (STARTING_FOLDER / os.environ[variable]).resolve(strict=True)


@pytest.fixture(scope="session")
def data():
    return folder_named_by("REPRISE_TEST_DATA")


@pytest.fixture(scope="session")
def models(data):
    return data / "models"


@pytest.fixture(scope="session")
def node_cases():
    return folder_named_by("REPRISE_TEST_NODE_CASES")


@pytest.fixture(scope="session")
def speech():
    return folder_named_by("REPRISE_TEST_SPEECH")


@pytest.fixture(scope="session")
def minilm():
    return folder_named_by("REPRISE_TEST_MINILM")


@pytest.fixture(scope="session")
def rocm():
    return folder_named_by("REPRISE_TEST_ROCM")
