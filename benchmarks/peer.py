"""PyTorch's side of one case, in a process of its own. It is timed as `reprise bench` times a plan."""

import fcntl
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np
import torch
import torch._dynamo
import torch._inductor.compile_fx
import torch._inductor.config
from torch import Tensor, nn

from benchmarks import exporter
from benchmarks.cases import WIDE, Case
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
            self.device_output = model(device_input).contiguous()
        self.activation_bytes = torch.cuda.max_memory_allocated() - held
        self.host_input, self.host_output = example.pin_memory(), self.device_output.cpu().pin_memory()

    def round_trip(self) -> Tensor:
        self.device_input.copy_(self.host_input, non_blocking=True)
        self.graph.replay()
        self.host_output.copy_(self.device_output, non_blocking=True)
        torch.cuda.synchronize()
        return self.host_output

    def on_device(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()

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

    def on_device(self) -> None:
        self.round_trip()

    def device_time(self) -> float | None:
        return None

    def kernels(self) -> int | None:
        return None


def torch_device(spec: str) -> str:
    """PyTorch's name for one of Reprise's devices, which becomes the current one."""
    if spec.startswith("cpu"):
        return "cpu"
    torch.cuda.set_device(device := f"cuda:{spec.partition(':')[2]}")
    return device


def load_libraries(device: str) -> None:
    """Loads the GPU libraries early. That takes seconds, which would otherwise be spent holding the device's lock."""
    for dtype in (torch.float, torch.half):
        small = torch.ones(8, 8, 8, 8, device=device, dtype=dtype)
        torch.nn.functional.conv2d(small, small) @ small[0, 0, :1]


@dataclass
class DeviceLock:
    """A model's first call searches for its fastest kernels, which is fair only while no other case does so."""

    file: IO[str]
    waited: float = 0
    niceness: int = field(default_factory=lambda: os.nice(0))

    def acquire(self) -> None:
        start, seconds_left = time.perf_counter(), signal.alarm(0)
        fcntl.flock(self.file, fcntl.LOCK_EX)
        signal.alarm(seconds_left)
        self.waited += time.perf_counter() - start
        # The other cases wait for this one, so it should not have to share its core.
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, self.niceness - 15)

    def release(self) -> None:
        os.setpriority(os.PRIO_PROCESS, 0, self.niceness)
        fcntl.flock(self.file, fcntl.LOCK_UN)

    def finish(self) -> None:
        """Also ends the time limit that `compiled` has set."""
        signal.alarm(0)
        self.release()

    def clock(self) -> float:
        """Seconds, without those spent waiting."""
        return time.perf_counter() - self.waited


class OutOfTime(BaseException):
    """No Exception, because the compiler catches those in many places and carries on."""


def compiled(module: nn.Module, lock: DeviceLock, seconds: int) -> Model:
    """The first call of the result must end in time. It holds the lock from the end of each compilation on."""

    def expire(*_: object) -> NoReturn:
        raise OutOfTime(f"torch.compile took over {seconds} s")

    def compile_then_lock(graph: Any, inputs: Any) -> Any:
        lock.release()
        code = torch._dynamo.lookup_backend("inductor")(graph, inputs)
        lock.acquire()
        return code

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    model: Model = torch.compile(module, backend=compile_then_lock)
    return model


def configure(case: Case, device: str) -> None:
    if case not in WIDE:
        os.nice(5)  # The slowest cases to export and compile get the processor first.
    torch.set_num_threads(1)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.precision != "fp32"
    torch._inductor.config.freezing = True
    torch._inductor.config.compile_threads = 1  # The other cases have the other cores.
    load_libraries(device)


@torch.no_grad()
def serve(case: Case, spec: str, seed: int, folder: Path, compile_seconds: int, parent: Connection) -> None:
    """Writes the case's files into `folder` and says so. Sends each mode's output, or the reason that it has none.

    Then, each time that the parent asks, it sends the times and the kernel counts.
    """
    configure(case, device := torch_device(spec))
    module, example = exporter.write(case, device, seed, folder, {})
    parent.send(True)

    torch.backends.cudnn.benchmark = True
    if example.dim() == 4:
        module = module.to(memory_format=torch.channels_last)
    device_input = example.to(device)
    runner = Call if device == "cpu" else Replay
    modes: dict[str, Call | Replay] = {}
    outputs: Json = {}
    seconds: dict[str, float] = {}
    with (folder.parent / "device.lock").open("w") as file:
        lock = DeviceLock(file)

        def start(name: str, model: Model) -> None:
            begin = lock.clock()
            mode = runner(model, example, device_input)
            outputs[name] = np.array(mode.round_trip().numpy())
            modes[name], seconds[name] = mode, lock.clock() - begin

        lock.acquire()
        start("plain", module)
        lock.release()
        try:
            start("compiled", compiled(module, lock, compile_seconds))
        except (Exception, OutOfTime) as error:
            outputs["compiled"] = RuntimeError(f"{type(error).__name__}: {error}")
        lock.finish()
    torch.cuda.empty_cache()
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
