"""The benchmark models through Reprise and PyTorch."""

import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.cases import BATCHES, MAIN, MINILM, Case
from benchmarks.part import NO_COMPILER_CACHES, Job, Part, relative_error
from benchmarks.report.results import Json
from benchmarks.timing import latency
from benchmarks.workers import Worker, stop
from tests.support.onnx_cases import Array
from tests.support.provider import open_session


def weight_bytes(path: Path) -> int:
    return sum(numpy_helper.to_array(tensor).nbytes for tensor in onnx.load(path).graph.initializer)


def zero_a_layer(model: onnx.ModelProto) -> str:
    """Zeroes the weights of the middle matmul or convolution among those of at least mean size. Returns their name."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    matmuls = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    layers = [weights[node.input[1]] for node in matmuls if node.input[1] in weights]
    mean_size = np.mean([math.prod(layer.dims) for layer in layers])
    large = [layer for layer in layers if math.prod(layer.dims) >= mean_size]
    chosen = large[len(large) // 2]
    chosen.CopyFrom(numpy_helper.from_array(np.zeros_like(numpy_helper.to_array(chosen)), chosen.name))
    return str(chosen.name)


@dataclass
class ModelPart(Part):
    cases: list[Case]
    seed: int
    tune_seconds: float
    """0 leaves tuning out."""
    with_profiles: bool
    peers: dict[Case, Worker] = field(default_factory=dict)

    def file(self, case: Case, name: str = "model.onnx") -> Path:
        return self.folder / case.name / name

    def options(self, case: Case) -> list[str]:
        return [f"--input=input={self.file(case, 'input.npy')}", *(["--tf32"] if case.precision == "tf32" else [])]

    def error_of(self, case: Case, output: Array) -> float:
        return relative_error(output, np.load(self.file(case, "expected.npy")))

    def prepare(self) -> None:
        torch_device = "cpu" if self.device.startswith("cpu") else f"cuda:{self.device.partition(':')[2]}"
        lock = self.folder / "device.lock"
        start = partial(Worker, self.timeout)
        self.peers = {case: start("benchmarks.peer.serve", case, torch_device, self.seed, lock) for case in self.cases}
        exports = {
            case: start("benchmarks.exporter.export", case, self.seed, self.folder / case.name, {})
            for case in self.cases
        }

        def describe(case: Case) -> Json:
            exports[case].receive()
            return {**asdict(case), "weight_bytes": weight_bytes(self.file(case))}

        def peer_errors(case: Case) -> Json:
            return {mode: self.error_of(case, output) for mode, output in self.peers[case].receive().items()}

        self.cases = [case for case in self.cases if self.results.attempt(f"models/{case.name}", describe, case)]
        for case in list(self.peers):
            if case not in self.cases or not self.results.attempt(f"models/{case.name}/errors", peer_errors, case):
                stop([self.peers.pop(case)])

    def our_error(self, case: Case, model: Path, *options: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            self.reprise("run", model, "--output", folder, *self.options(case), *options)
            return self.error_of(case, np.load(Path(folder, "output.npy")))

    def check_untuned(self, case: Case) -> None:
        place = f"models/{case.name}/errors"
        self.results.attempt(f"{place}/untuned", self.our_error, case, self.file(case), "--untuned")
        if case in MAIN:
            self.results.attempt(f"{place}/zeroed", self.zeroed_error, case)

    def zeroed_error(self, case: Case) -> float:
        zero_a_layer(model := onnx.load(self.file(case)))
        onnx.save(model, path := self.file(case, "zeroed.onnx"))
        return self.our_error(case, path, "--untuned")

    def checks(self) -> list[Job]:
        return [partial(self.check_untuned, case) for case in self.cases]

    def time_ours(self, case: Case, *options: str, with_profile: bool = False) -> Json:
        options += ("--profile",) * with_profile
        report = self.bench(self.file(case), self.runs or case.runs, *self.options(case), *options)
        if with_profile:
            self.results.set(f"profiles/{case.name}", report.pop("profile"))
        return report

    def time_tuned(self, case: Case) -> Json:
        report = self.time_ours(case, "--tune", f"--tune-seconds={self.tune_seconds}", with_profile=self.with_profiles)
        report["tuning"]["trials"] = len(report["tuning"]["trials"])
        del report["tuning"]["file"], report["first_result_ms"]
        return report

    def cold_start(self, case: Case) -> float:
        with tempfile.TemporaryDirectory() as empty:
            environment = {"REPRISE_CACHE_DIR": empty, **NO_COMPILER_CACHES}
            report = self.bench(self.file(case), 1, *self.options(case), environment=environment)
        return float(report["first_result_ms"])

    def measure_case(self, case: Case) -> None:
        attempt, place = self.results.attempt, f"models/{case.name}"
        is_tunable = case in MAIN + BATCHES
        if case in self.peers and not attempt(f"{place}/torch", self.peers[case].ask):
            stop([self.peers.pop(case)])
        with_profile = self.with_profiles and is_tunable and not self.tune_seconds
        attempt(f"{place}/untuned", partial(self.time_ours, case, "--untuned", with_profile=with_profile))
        if is_tunable and self.tune_seconds and attempt(f"{place}/tuned", self.time_tuned, case):
            attempt(f"{place}/errors/tuned", self.our_error, case, self.file(case))
        if case in MAIN:
            attempt(f"{place}/cold_first_result_ms", self.cold_start, case)

    def time_through_onnxruntime(self) -> Json:
        """Times the plugin, and the C++ API again beside it, because a host's speed drifts. Both are untuned."""
        session = open_session(self.file(MINILM), device=self.device, strict=True)
        run = partial(session.run, None, {"input": np.load(self.file(MINILM, "input.npy"))})
        error = self.error_of(MINILM, run()[0])
        return {
            "error": error,
            **latency(run),
            "direct_p50_us": self.time_ours(MINILM, "--untuned")["replay"]["p50_us"],
        }

    def count_peer_kernels(self, case: Case) -> None:
        self.results.attempt(f"models/{case.name}/torch_kernels", self.peers[case].ask)

    def measure(self) -> None:
        for case in self.cases:
            self.measure_case(case)
        if MINILM in self.cases:
            self.results.attempt("provider", self.time_through_onnxruntime)
        with ThreadPoolExecutor(self.results.data["host"]["cores"]) as pool:
            list(pool.map(self.count_peer_kernels, [case for case in self.peers if case in MAIN]))
        stop(list(self.peers.values()))
