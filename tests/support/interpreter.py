"""Runs Python code in a new process. Needs only Python's standard library."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.paths import PACKAGE, PLUGIN_PACKAGE, ROOT


def module_command(module: str, *arguments: str | Path, python: str = sys.executable) -> list[str | Path]:
    """The command for one of the repository's programs. It runs in the root, so give it absolute paths."""
    return ["env", f"--chdir={ROOT}", python, "-m", module, *arguments]


def link_packages() -> None:
    """Links the repository's packages and the built ones into the current folder, for a script there to import."""
    for package in (ROOT / "tests", ROOT / "benchmarks", PACKAGE, PLUGIN_PACKAGE):
        if not (link := Path(package.name)).is_symlink():
            link.symlink_to(package)


def run_python(script: str, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs the script in the current folder, which must be a test's own. `environment` adds to ours."""
    link_packages()
    command = [sys.executable, "-c", script]
    return subprocess.run(command, check=False, capture_output=True, text=True, env=os.environ | environment)
