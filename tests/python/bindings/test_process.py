"""The package in a process of its own: signals, its types, and the plugin beside it."""

import os
import subprocess
import sys

import pytest

from tests.support.interpreter import run_python
from tests.support.models.small import NEGATE, save
from tests.support.paths import PACKAGE, ROOT

pytestmark = pytest.mark.usefixtures("package")

COUNT = """(int64 n, float[1] x) => (float[1] y) {
    y = Loop<body = step (int64 i, bool going, float[1] before) => (bool more, float[1] after) {
        more = Identity(going)
        after = Neg(before)
    }>(n, "", x)
}"""
INTERRUPT = """
import numpy, os, reprise, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(300)
options = reprise.ModelOptions(limits={"loop_iterations": 2**61})
session = reprise.Session(reprise.Model.load(reprise.Device.best(), "model.onnx", options))
x = numpy.float32([1])
session.run({"n": numpy.array(100), "x": x})
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    session.run({"n": numpy.array(2**60), "x": x})
except KeyboardInterrupt:
    print(session.run({"n": numpy.array(101), "x": x})["y"])
"""
BOTH = """
import numpy, onnxruntime_ep_reprise, reprise
inputs = {"x": numpy.ones((1, 3), "f")}
session = reprise.Session(reprise.Model.load(reprise.Device.best(), "model.onnx"))
print(session.run(inputs)["y"].sum(), onnxruntime_ep_reprise.session("model.onnx").run(None, inputs)[0].sum())
"""


def test_ctrl_c_from_another_thread_ends_a_run_and_the_session_goes_on():
    save(COUNT)
    run = run_python(INTERRUPT, REPRISE_LOG="warn")
    assert (run.returncode, run.stdout, run.stderr) == (0, "[-1.]\n", "")


def test_the_plugin_runs_beside_it(plugin):
    save(NEGATE)
    run = run_python(BOTH)
    assert (run.returncode, run.stdout) == (0, "-3.0 -3.0\n"), run.stderr


def test_its_types_pass_the_sample_and_catch_a_mistake():
    sample = (ROOT / "samples/chat/chat.py").read_text()
    command = [sys.executable, "-m", "mypy", "--strict", "-c", f"{sample}session.rewind('all')"]
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    lines = subprocess.run(command, check=False, capture_output=True, text=True, env=environment).stdout.splitlines()
    assert [line for line in lines if ": error:" in line] == [lines[0]]
    assert '"rewind" of "Session" has incompatible type' in lines[0]
