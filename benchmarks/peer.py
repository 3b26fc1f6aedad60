"""PyTorch's side of one case, in a process of its own. It is timed as `reprise bench` times a plan."""

import fcntl
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch._dynamo
import torch._inductor.compile_fx
import torch._inductor.config
from torch import Tensor

from benchmarks import models
from benchmarks.cases import Case
from benchmarks.report.results import Json
from benchmarks.timing import latency

DEVICE_TIME_RUNS = 30
Model = Callable[[Tensor], Tensor]


class Replay:
    """A model as a captured graph, from a pinned input to a pinned output."""

    def __init__(self, model: Model, example: Tensor, device_input: Tensor) -> None:
        self.device_input = device_input
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            # Warm up first: autotuning and the libraries' first allocations cannot be captured.
            for _ in range(3):
                model(device_input)
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        with torch.cuda.graph(self.graph, stream=stream):
            self.device_output = model(device_input)
        self.activation_bytes = torch.cuda.max_memory_allocated() - held
        self.host_input, self.host_output = example.pin_memory(), self.device_output.cpu().pin_memory()

    def round_trip(self) -> Tensor:
        self.device_input.copy_(self.host_input, non_blocking=True)
        self.graph.replay()
        self.host_output.copy_(self.device_output, non_blocking=True)
        torch.cuda.synchronize()
        return self.host_output

    def device_time(self) -> float | None:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(DEVICE_TIME_RUNS):
            self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / DEVICE_TIME_RUNS

    def kernels(self) -> int | None:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            self.graph.replay()
            torch.cuda.synchronize()
        on_device = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
        return sum(not event.name.startswith(("Memcpy", "Memset")) for event in on_device) or None


class Call:
    """Replay's counterpart for the CPU, which has no graphs."""

    def __init__(self, model: Model, example: Tensor, _: Tensor) -> None:
        self.model, self.example, self.activation_bytes = model, example, 0

    def round_trip(self) -> Tensor:
        return self.model(self.example)

    def device_time(self) -> float | None:
        return None

    def kernels(self) -> int | None:
        return None


def load_libraries(device: str) -> None:
    """Loads the GPU libraries early. That takes seconds, which would otherwise be spent holding the device's lock."""
    small = torch.ones(8, 8, 8, 8, device=device)
    torch.nn.functional.conv2d(small, small) @ small[0, 0, :1]


@torch.no_grad()
def serve(case: Case, device: str, seed: int, lock_file: Path, parent: Connection) -> None:
    """Sends each mode's output, and when the parent asks, its times and then its kernel count."""
    torch.set_num_threads(1)
    torch.backends.cuda.matmul.allow_tf32 = True
    torch._inductor.config.freezing = True
    torch._inductor.config.compile_threads = 1  # The other cases have the other cores.
    if device != "cpu":
        torch.cuda.set_device(device)
    load_libraries(device)
    torch.backends.cudnn.benchmark = True
    example = models.random_input(case, seed)
    module = models.in_precision(models.build(case.model), case).to(device)
    if example.dim() == 4:
        module = module.to(memory_format=torch.channels_last)
    device_input = example.to(device)

    with lock_file.open("w") as lock:
        # The first call of compiled code autotunes its kernels, which is fair only on an idle device.
        def compile_then_lock(graph: Any, inputs: Any) -> Any:
            code = torch._dynamo.lookup_backend("inductor")(graph, inputs)
            waits.append(time.perf_counter())
            fcntl.flock(lock, fcntl.LOCK_EX)
            waits[-1] = time.perf_counter() - waits[-1]
            return code

        waits: list[float] = []
        start = time.perf_counter()
        compiled = torch.compile(module, backend=compile_then_lock)
        runner = Call if device == "cpu" else Replay
        modes = {"compiled": runner(compiled, example, device_input)}
        plain_start = time.perf_counter()
        modes["plain"] = runner(module, example, device_input)
        seconds = {"compiled": plain_start - start - sum(waits), "plain": time.perf_counter() - plain_start}
        outputs = {name: np.array(mode.round_trip().numpy()) for name, mode in modes.items()}
    parent.send(outputs)

    def figures(name: str) -> Json:
        return {
            **latency(modes[name].round_trip),
            "device_us": modes[name].device_time(),
            "peak_bytes": sum(weight.nbytes for weight in module.parameters()) + modes[name].activation_bytes,
            "first_result_ms": seconds[name] * 1e3,
        }

    parent.recv()
    parent.send({name: figures(name) for name in modes})
    # The profiler slows every later launch, so it comes last.
    parent.recv()
    parent.send({name: mode.kernels() for name, mode in modes.items()})
