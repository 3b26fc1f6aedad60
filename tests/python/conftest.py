import contextlib
import ctypes
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.paths import BUILD, PACKAGE, PLUGIN_PACKAGE, ROOT

# Shows the values in a failed assertion of the support package too.
pytest.register_assert_rewrite("tests.support.command", "tests.support.comparing", "tests.support.sound")

STARTING_FOLDER = Path.cwd()
DEBIAN_LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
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
def package():
    if not PACKAGE.exists():
        pytest.skip("the Python package was left out of the build")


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
def language():
    return folder_named_by("REPRISE_TEST_LANGUAGE")


@pytest.fixture(scope="session")
def minilm():
    return folder_named_by("REPRISE_TEST_MINILM")


@pytest.fixture(scope="session")
def exported():
    return folder_named_by("REPRISE_TEST_EXPORTED")


@pytest.fixture(scope="session")
def hip_headers():
    return folder_named_by("REPRISE_TEST_HIP_HEADERS")


@pytest.fixture(scope="session")
def device_libs():
    return folder_named_by("REPRISE_TEST_DEVICE_LIBS")


@pytest.fixture(scope="session")
def rocm():
    return folder_named_by("REPRISE_TEST_ROCM")


@pytest.fixture
def emulate(request):
    """Runs a command through scripts/emulate, checks its exit status, and returns the finished process.

    A target is a chip, which may be followed by "-reversed", or by "-5.2.3" for Debian's HIP.
    """
    if not (BUILD / "lib/emulator").exists():
        pytest.skip("the emulator was left out of the build")

    def run(target, *command, status=0, **variables):
        chip, _, variant = target.partition("-")
        if variant == "5.2.3" and not (DEBIAN_LIBRARIES / "libamdhip64.so.5").exists():
            pytest.skip("HIP 5.2.3 (libamdhip64-5) is not installed")
        libraries = DEBIAN_LIBRARIES if variant == "5.2.3" else request.getfixturevalue("rocm")
        options = ["--no-build", "--rocm", libraries, *(["--reverse"] if variant == "reversed" else [])]
        line = [ROOT / "scripts/emulate", *options, chip, *command]
        environment = os.environ | {"REPRISE_BUILD_DIR": str(BUILD)} | variables
        done = subprocess.run(line, check=False, capture_output=True, text=True, env=environment, timeout=1800)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
