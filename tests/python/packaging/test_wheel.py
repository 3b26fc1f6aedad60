"""The wheel installs and works without the checkout. Each case builds all of Reprise."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.models.small import DIGITS, SEVEN
from tests.support.paths import ROOT

pytestmark = pytest.mark.usefixtures("plugin")

SCRIPT = """
import importlib.resources, numpy, onnxruntime, onnxruntime_ep_reprise as ep, reprise
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = ep.session("digits.onnx", session_options=options, device="cpu")
assert type(session) is onnxruntime.InferenceSession
assert importlib.resources.files(ep).joinpath("py.typed").is_file()
scores = session.run(None, {session.get_inputs()[0].name: numpy.load("seven.npy")})[0]
print(session.get_providers()[0], scores.argmax())
assert importlib.resources.files(reprise).joinpath("_core.pyi").is_file()
native = reprise.Session(reprise.Model.load(reprise.Device.open("cpu"), "digits.onnx"))
print(native.run({"image": numpy.load("seven.npy")})["probabilities"].argmax())
"""


@pytest.mark.slow
@pytest.mark.parametrize("source", ["file", "git"])
def test_it_installs_into_a_clean_venv_and_runs_a_model(source):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "REPRISE_BUILD_DIR")}

    def run(*command):
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("git", "clone", "--quiet", ROOT, "clone")
    run(sys.executable, "-m", "venv", "venv")
    if source == "file":
        run("clone/scripts/wheel", "dist")
        (wanted,) = Path().glob("dist/onnxruntime_ep_reprise-*-manylinux_*.whl")
        assert "/licenses/libzstd\n" in run("unzip", "-Z1", wanted)
    else:
        wanted = f"git+{Path('clone').resolve().as_uri()}"
    run("venv/bin/pip", "install", "--quiet", wanted, f"onnxruntime=={version('onnxruntime')}")
    shutil.rmtree("clone")
    for path in (DIGITS, SEVEN):
        shutil.copy(path, ".")
    assert run("venv/bin/python", "-c", SCRIPT).split() == ["RepriseExecutionProvider", "7", "7"]
    assert "MIGraphX" in run("venv/bin/reprise", "route", "--arch", "gfx1100")
