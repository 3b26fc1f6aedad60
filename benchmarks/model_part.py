"""The benchmark models through Reprise and PyTorch."""

import math
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.cases import BATCHES, FLOAT32, INT8, MAIN, MINILM, OTHER_SIZES, Case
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
    compile_seconds: int
    """For torch.compile, for each case."""
    peers: dict[Case, Worker] = field(default_factory=dict)

    def file(self, case: Case, name: str = "model.onnx") -> Path:
        return self.folder / case.name / name

    def options(self, case: Case) -> list[str]:
        return [f"--input=input={self.file(case, 'input.npy')}", *(["--tf32"] if case.precision == "tf32" else [])]

    def error_of(self, case: Case, output: Array) -> float:
        return relative_error(output, np.load(self.file(case, "expected.npy")))

    def start_peer(self, case: Case) -> Worker:
        folder = self.folder / case.name
        if case in INT8:
            return Worker(self.timeout, "benchmarks.exporter.export_quantised", case, self.seed, folder)
        return Worker(self.timeout, "benchmarks.peer.serve", case, self.device, self.seed, folder, self.compile_seconds)

    def attempt_with_peer(self, place: str, measure: Callable[[Case], object], case: Case) -> bool:
        """A peer that fails is asked nothing more."""
        if case not in self.peers:
            return False
        if not self.results.attempt(place, measure, case):
            stop([self.peers.pop(case)])
        return case in self.peers

    def describe(self, case: Case) -> Json:
        self.peers[case].receive()
        return {**asdict(case), "weight_bytes": weight_bytes(self.file(case))}

    def prepare(self) -> None:
        def is_exported(case: Case) -> bool:
            return self.attempt_with_peer(f"models/{case.name}", self.describe, case)

        self.peers = {case: self.start_peer(case) for case in self.cases}
        with ThreadPoolExecutor(max(1, len(self.cases))) as pool:
            self.cases = list(compress(self.cases, list(pool.map(is_exported, self.cases))))

    def check_peer(self, case: Case) -> None:
        def error_of(output: Array | Exception) -> float:
            if isinstance(output, Exception):
                raise output
            return self.error_of(case, output)

        def check_modes(_: Case) -> list[str]:
            outputs = self.peers[case].receive().items()
            return [mode for mode, output in outputs if attempt(f"{place}/errors/{mode}", error_of, output)]

        attempt, place = self.results.attempt, f"models/{case.name}"
        self.attempt_with_peer(f"{place}/peer_modes", check_modes, case)

    def our_error(self, case: Case, model: Path, *options: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            self.reprise("run", model, "--output", folder, *self.options(case), *options)
            return self.error_of(case, np.load(Path(folder, "output.npy")))

    def narrowed_pair(self, case: Case) -> dict[str, tuple[Case, *tuple[str, ...]]]:
        """A float32 file with --precision fp16, and its float16 export, if the run has that. Each has its options."""
        export = replace(case, name=case.name.removesuffix("_fp32"), precision="fp16")
        if case not in FLOAT32 or export not in self.cases:
            return {}
        return {"narrowed": (case, "--untuned", "--precision=fp16"), "float16": (export, "--untuned")}

    def check_untuned(self, case: Case) -> None:
        place = f"models/{case.name}/errors"
        self.results.attempt(f"{place}/untuned", self.our_error, case, self.file(case), "--untuned")
        for mode, (each, *options) in self.narrowed_pair(case).items():
            self.results.attempt(f"{place}/{mode}", self.our_error, each, self.file(each), *options)
        if case in MAIN:
            self.results.attempt(f"{place}/zeroed", self.zeroed_error, case)

    def zeroed_error(self, case: Case) -> float:
        zero_a_layer(model := onnx.load(self.file(case)))
        onnx.save(model, path := self.file(case, "zeroed.onnx"))
        return self.our_error(case, path, "--untuned")

    def checks(self) -> list[Job]:
        """Reprise's come first, since the others mostly wait for torch.compile."""
        return [partial(check, case) for check in (self.check_untuned, self.check_peer) for case in self.cases]

    def time_ours(self, case: Case, *options: str, environment: dict[str, str] | None = None) -> Json:
        runs = self.runs or case.runs
        return self.bench(self.file(case), runs, *self.options(case), *options, environment=environment)

    def time_tuned(self, case: Case) -> Json:
        report = self.time_ours(case, "--tune", f"--tune-seconds={self.tune_seconds}")
        report["tuning"]["trials"] = len(report["tuning"]["trials"])
        del report["tuning"]["file"], report["first_result_ms"]
        return report

    def time_cold(self, case: Case) -> Json:
        """Times the first result with an empty cache, and then the replays."""
        with tempfile.TemporaryDirectory() as empty:
            report = self.time_ours(case, environment={"REPRISE_CACHE_DIR": empty, **NO_COMPILER_CACHES})
        self.results.set(f"models/{case.name}/cold_first_result_ms", report.pop("first_result_ms"))
        return report

    def time_float16(self, case: Case) -> Json:
        options = f"--input=input={self.file(case, 'float16.npy')}", "--untuned"
        return self.bench(self.file(case, "float16.onnx"), self.runs or case.runs, *options)

    def ask_peer(self, case: Case) -> object:
        return self.peers[case].ask()

    def measure_case(self, case: Case) -> None:
        attempt, place = self.results.attempt, f"models/{case.name}"
        if case in INT8:
            attempt(f"{place}/float16", self.time_float16, case)
        else:
            self.attempt_with_peer(f"{place}/torch", self.ask_peer, case)
        if case in BATCHES + OTHER_SIZES:
            attempt(f"{place}/untuned", self.time_ours, case, "--untuned")
        else:
            attempt(f"{place}/untuned", self.time_cold, case)
        for mode, (each, *options) in self.narrowed_pair(case).items():
            attempt(f"{place}/{mode}", self.time_ours, each, *options)
        if case in MAIN:
            attempt(f"{place}/warm_first_result_ms", lambda: self.time_ours(case, "--untuned")["first_result_ms"])
        if case in MAIN + BATCHES and self.tune_seconds and attempt(f"{place}/tuned", self.time_tuned, case):
            attempt(f"{place}/errors/tuned", self.our_error, case, self.file(case))

    def profile(self, case: Case) -> Json:
        return dict(self.bench(self.file(case), 1, *self.options(case), "--profile")["profile"])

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
        self.attempt_with_peer(f"models/{case.name}/torch_kernels", self.ask_peer, case)

    def measure(self) -> None:
        for case in self.cases:
            self.measure_case(case)
        if MINILM in self.cases:
            self.results.attempt("provider", self.time_through_onnxruntime)
        with ThreadPoolExecutor(self.results.data["host"]["cores"]) as pool:
            list(pool.map(self.count_peer_kernels, [case for case in self.peers if case in MAIN]))
        stop(list(self.peers.values()))
        for case in self.cases if self.with_profiles else []:
            self.results.attempt(f"profiles/{case.name}", self.profile, case)
