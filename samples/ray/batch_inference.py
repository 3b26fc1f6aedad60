"""Runs a model of one input over the rows of a .npy file, on Ray's workers, and saves its first output.

Each worker has one session, and all share one kernel cache. Ray restarts a worker that dies and gives it the same
rows again. Across machines, the model and the cache must be on a shared file system.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import ray
from ray.util import ActorPool

import onnxruntime_ep_reprise

Rows = npt.NDArray[Any]
RETRIES = 3


class Worker:
    def __init__(self, model: Path, cache: Path, device: str | None) -> None:
        # Here, since a cluster's workers do not have the driver's environment.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        self.session = onnxruntime_ep_reprise.session(model, cache_dir=cache, device=device)
        print(f"worker {os.getpid()} is ready")

    def infer(self, rows: Rows) -> Rows:
        return np.asarray(self.session.run(None, {self.session.get_inputs()[0].name: rows})[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=Path, help="a .npy file whose first axis is the batch")
    parser.add_argument("results", type=Path, help="the .npy file to write")
    parser.add_argument("--cache", type=Path, default=Path("kernels"), help="the kernel cache (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--gpus", type=float, default=0, help="the share of a GPU that each worker reserves")
    parser.add_argument("--device", help="default: the GPU that Ray gives the worker")
    options = parser.parse_args()
    rows = np.load(options.rows, mmap_mode="r")
    if min(options.workers, options.batch, len(rows)) < 1:
        parser.error("there must be at least one worker, one row, and one row in a batch")

    ray.init(include_dashboard=False)  # RAY_ADDRESS names a cluster; without one, this starts a local one.
    actor: Any = ray.remote(num_gpus=options.gpus, max_restarts=RETRIES, max_task_retries=RETRIES)(Worker)
    arguments = (options.model.resolve(), options.cache.resolve(), options.device)
    pool = ActorPool([actor.remote(*arguments) for _ in range(options.workers)])
    starts = range(0, len(rows), options.batch)
    results = []
    for result in pool.map(
        lambda worker, start: worker.infer.remote(np.array(rows[start : start + options.batch])), list(starts)
    ):
        results.append(result)
        print(f"{len(results)} of {len(starts)} batches", flush=True)
    np.save(options.results, np.concatenate(results))


if __name__ == "__main__":
    main()
