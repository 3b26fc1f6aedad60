"""The Ray sample on a local cluster, in a network namespace that has only loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.interpreter import link_packages
from tests.support.models.small import NEGATE, save
from tests.support.paths import ROOT

pytestmark = pytest.mark.usefixtures("plugin")

BATCHES = 1500


def test_no_row_is_lost_when_a_worker_is_killed():
    np.save("rows.npy", rows := np.arange(3 * (2 * BATCHES - 1), dtype=np.float32).reshape(-1, 3))
    link_packages()
    sample = [
        sys.executable,
        shutil.copy(ROOT / "samples/ray/batch_inference.py", Path.cwd()),
        save(NEGATE),
        "rows.npy",
        "results.npy",
        "--batch=2",
    ]
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory() as folder:
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DEDUP_LOGS": "0", "RAY_ADDRESS": "local", "RAY_TMPDIR": folder}
        environment = {**os.environ, **settings, "PYTHONUNBUFFERED": "1"}
        with subprocess.Popen(
            ["timeout", "300", *alone, *sample], env=environment, stdout=subprocess.PIPE, text=True
        ) as run:
            workers, done, killed_at = [], 0, None
            for line in run.stdout:
                workers += map(int, re.findall(r"worker (\d+) is ready", line))
                done += line.endswith(" batches\n")
                if killed_at is None and len(workers) == 2 and done >= 20:
                    os.kill(workers[0], signal.SIGKILL)
                    killed_at = done
    assert run.returncode == 0
    assert killed_at < BATCHES
    assert len(set(workers)) == 3
    np.testing.assert_array_equal(np.load("results.npy"), -rows)
    assert list(Path("kernels").glob("*.code"))
