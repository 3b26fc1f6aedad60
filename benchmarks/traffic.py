"""Sends requests of random shapes to an encoder through the ONNX Runtime plugin, and prints the times as JSON.

The session is warmed up first, with every cache empty. FOLDER is one that benchmarks.open_models has written.
"""

import argparse
import gc
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.part import NO_COMPILER_CACHES, relative_error
from benchmarks.report.results import Json
from tests.support.onnx_cases import Array
from tests.support.provider import open_session
from tests.support.quiet_onnxruntime import onnxruntime

SHORTEST, LONGEST = 4, 256
REQUESTS = 600


def time_run(session: onnxruntime.InferenceSession, inputs: dict[str, Array]) -> float:
    start = time.perf_counter()
    session.run(None, inputs)
    return (time.perf_counter() - start) * 1e6


def summary(shapes: list[tuple[int, ...]], arriving: list[float], repeated: list[float]) -> Json:
    """The worst request is the one that is slowest against its own repeat."""
    worst = int(np.argmax(np.divide(arriving, repeated)))
    return {
        "requests": len(shapes),
        "p50_us": float(np.median(arriving)),
        "p99_us": float(np.percentile(arriving, 99)),
        "repeat_p50_us": float(np.median(repeated)),
        "worst": {"index": worst, "shape": list(shapes[worst]), "us": arriving[worst], "repeat_us": repeated[worst]},
    }


def measure(folder: Path, device: str | None, most_batch: int, count: int, seed: int) -> Json:
    sample, random = np.load(folder / "input.npy"), np.random.default_rng(seed)
    ranges = [(1, most_batch), (SHORTEST, LONGEST)]
    shapes = [tuple(int(random.integers(least, most + 1)) for least, most in ranges) for _ in range(count)]
    requests = [{"input": random.choice(sample.ravel(), shape)} for shape in shapes]

    start = time.perf_counter()
    session = open_session(folder / "model.onnx", device=device, strict=True, warm_up={"input": ranges})
    warm_up_seconds = time.perf_counter() - start

    arriving, repeated = [], []
    gc.disable()
    for inputs in requests:
        arriving.append(time_run(session, inputs))
        repeated.append(min(time_run(session, inputs), time_run(session, inputs)))
    gc.enable()

    output = session.run(None, {"input": sample[:most_batch]})[0]
    error = relative_error(output, np.load(folder / "expected.npy")[:most_batch])
    return {"error": error, "warm_up_s": warm_up_seconds, **summary(shapes, arriving, repeated)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device")
    parser.add_argument("--batch", type=int, default=1, help="the largest")
    parser.add_argument("--requests", type=int, default=REQUESTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty:
        os.environ.update(NO_COMPILER_CACHES, REPRISE_CACHE_DIR=empty)
        print(json.dumps(measure(options.folder, options.device, options.batch, options.requests, options.seed)))


if __name__ == "__main__":
    main()
