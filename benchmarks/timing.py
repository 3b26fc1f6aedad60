"""Times a call on the host's clock."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.report.results import Json

WARM_UP_SECONDS = 0.05
TIMED_SECONDS = 0.2
MIN_RUNS = 20


def call_for(seconds: float, runs: int, work: Callable[[], object]) -> list[float]:
    """Returns each call's time, in microseconds."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < runs:
        work()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def latency(work: Callable[[], object]) -> Json:
    call_for(WARM_UP_SECONDS, 1, work)
    times = call_for(TIMED_SECONDS, MIN_RUNS, work)
    p50, p99 = np.percentile(times, [50, 99], method="inverted_cdf")
    return {"runs": len(times), "p50_us": float(p50), "p99_us": float(p99)}
