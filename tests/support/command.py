"""Calls the reprise command from Python."""

import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from tests.support.onnx_cases import Array, tensor_names
from tests.support.paths import PROGRAM


def reprise(*arguments: str | Path, environment: dict[str, str] | None = None, timeout: float | None = None) -> str:
    """Runs the command and returns its standard output.

    Raises, with all that it printed, if it fails. `environment` is added to this process's.
    """
    command, variables = [PROGRAM, *arguments], {**os.environ, **(environment or {})}
    run = subprocess.run(command, check=False, capture_output=True, text=True, env=variables, timeout=timeout)
    if run.returncode != 0:
        raise RuntimeError(f"reprise {arguments[0]} ended with status {run.returncode}:\n{run.stdout}{run.stderr}")
    return run.stdout


def reprise_json(*arguments: str | Path) -> Any:
    return json.loads(reprise(*arguments, "--json"))


def call(*arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the command, which may fail. `options` are those of subprocess.run."""
    streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([PROGRAM, *arguments], check=False, text=True, timeout=600, **streams | options)


def refusal(*arguments: str | Path, status: int = 1, **options: Any) -> str:
    """Checks that the command refuses these arguments with exactly one error message, and returns the message."""
    run = call(*arguments, **options)
    assert run.returncode == status, run.stderr
    assert not run.stdout
    assert run.stderr.count("reprise: error: ") == 1, run.stderr
    return run.stderr.partition("reprise: error: ")[2]


def capped_refusal(*arguments: str | Path) -> str:
    """Like `refusal`, with the process limited to 20 seconds of processor time and 2 GiB of data."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    return refusal(*arguments, preexec_fn=cap)


def input_options(inputs: dict[str, Array], folder: Path) -> list[str]:
    """Saves the inputs in `folder`, and returns the --input options that name them."""
    options = []
    for index, (name, value) in enumerate(inputs.items()):
        np.save(path := folder / f"input_{index}.npy", value)
        options += ["--input", f"{name}={path}"]
    return options


def first_input_options(case: Path) -> list[str]:
    """The --input options for a case's first data set, whose files are numbered in the model's order."""
    names, _ = tensor_names(case)
    return [f"--input={name}={case}/test_data_set_0/input_{index}.pb" for index, name in enumerate(names)]


def shape_options(inputs: dict[str, Array]) -> list[str]:
    return [word for name, value in inputs.items() for word in ("--shape", f"{name}={'x'.join(map(str, value.shape))}")]


def run_model(model: Path, inputs: dict[str, Array], device: str, *options: str) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as temporary:
        outputs = Path(temporary, "outputs")
        reprise(
            "run", model, "--device", device, "--output", outputs, *input_options(inputs, Path(temporary)), *options
        )
        return {unquote(path.stem): np.load(path) for path in outputs.iterdir()}
