"""Nothing in the repository lets ONNX Runtime start its telemetry."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.interpreter import link_packages
from tests.support.paths import ROOT

SOURCES = [
    path for folder in ("scripts", "benchmarks", "samples", "tests/support") for path in (ROOT / folder).rglob("*.py")
]
WITHOUT = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}


def test_only_one_module_imports_onnxruntime():
    importing = [path.name for path in SOURCES if re.search(r"^ *(import|from) onnxruntime\b", path.read_text(), re.M)]
    assert importing == ["quiet_onnxruntime.py"]


@pytest.mark.parametrize(
    "modules",
    [
        "tests.support.onnx_graph",
        "tests.support.provider",
        "benchmarks.model_part",
        "tests.python.conftest, onnxruntime",
    ],
    ids=["onnx_graph", "provider", "model_part", "conftest, onnxruntime"],
)
def test_the_variable_is_set_before_the_import(modules):
    Path("onnxruntime.py").write_text(
        'import os\nprint(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)\nos._exit(0)'
    )
    link_packages()
    command = [sys.executable, "-c", f"import {modules}"]
    assert subprocess.check_output(command, env=WITHOUT, text=True) == "1\n"


def test_shell_scripts_set_it():
    command = ["bash", "-c", 'source "$0" && printenv ORT_DISABLE_TELEMETRY', ROOT / "scripts/lib/common.sh"]
    assert subprocess.check_output(command, env=WITHOUT, text=True) == "1\n"
