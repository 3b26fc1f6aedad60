"""Times PyTorch as `reprise bench` times a plan: from a pinned input to a pinned output, on the host's clock."""

import time
from collections.abc import Callable

import numpy as np
import torch

WARM_UP_SECONDS = 0.2
TIMED_SECONDS = 1.0


def call_for(seconds: float, work: Callable[[], None]) -> list[float]:
    """Each call's time, in microseconds."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        work()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def graph_latency(model: Callable[[torch.Tensor], torch.Tensor], example: torch.Tensor) -> dict[str, float]:
    """Captures the model as a graph, and gives the percentiles of a round trip through it."""
    device_input = example.cuda()
    capture_stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(capture_stream):
        # Compilation, and the libraries' first allocations, cannot be captured.
        for _ in range(3):
            model(device_input)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=capture_stream):
        device_output = model(device_input)
    host_input, host_output = example.pin_memory(), device_output.cpu().pin_memory()

    def round_trip() -> None:
        device_input.copy_(host_input, non_blocking=True)
        graph.replay()
        host_output.copy_(device_output, non_blocking=True)
        torch.cuda.synchronize()

    call_for(WARM_UP_SECONDS, round_trip)
    p50, p99 = np.percentile(call_for(TIMED_SECONDS, round_trip), [50, 99])
    return {"p50_us": float(p50), "p99_us": float(p99)}
