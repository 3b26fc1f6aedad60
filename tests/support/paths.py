"""Where the checkout and the build are, and how many cores there are. Needs only Python's standard library."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REPRISE_BUILD_DIR") or ROOT / "build").resolve()
PROGRAM = BUILD / "bin" / "reprise"
PLUGIN_PACKAGE = BUILD / "python" / "onnxruntime_ep_reprise"
PACKAGE = BUILD / "python" / "reprise"
CORES = len(os.sched_getaffinity(0))
