import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.paths import BUILD, ROOT

DEBIAN_LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")


@pytest.fixture
def emulate(rocm):
    """Runs a command through scripts/emulate, checks its exit status, and returns the finished process.

    A target is a chip, which may be followed by "-reversed", or by "-5.2.3" for Debian's HIP.
    """
    if not (BUILD / "lib/emulator").exists():
        pytest.skip("the emulator was left out of the build")

    def run(target, *command, status=0, **variables):
        chip, _, variant = target.partition("-")
        if variant == "5.2.3" and not (DEBIAN_LIBRARIES / "libamdhip64.so.5").exists():
            pytest.skip("HIP 5.2.3 (libamdhip64-5) is not installed")
        options = ["--no-build", "--rocm", DEBIAN_LIBRARIES if variant == "5.2.3" else rocm]
        options += ["--reverse"] if variant == "reversed" else []
        line = [ROOT / "scripts/emulate", *options, chip, *command]
        environment = os.environ | {"REPRISE_BUILD_DIR": str(BUILD)} | variables
        done = subprocess.run(line, check=False, capture_output=True, text=True, env=environment, timeout=1800)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
