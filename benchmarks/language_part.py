"""Generating text: a decoder's tokens and prompts through Session and ONNX Runtime, against PyTorch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import decoder
from benchmarks.growth_bench import GrowthBench
from benchmarks.language_cases import Decoding, token_error
from benchmarks.part import Job, Part
from benchmarks.report.results import Json
from benchmarks.workers import Worker, stop


@dataclass
class LanguagePart(Part):
    cases: list[Decoding]
    seed: int
    benches: dict[str, GrowthBench] = field(default_factory=dict)
    workers: dict[tuple[str, str], Worker] = field(default_factory=dict)
    """By case and by what they time: onnxruntime, torch_token or torch_prompt."""

    def model(self, case: Decoding) -> Path:
        return self.folder / case.name / "model.onnx"

    def write(self, case: Decoding) -> int:
        self.model(case).parent.mkdir()
        return decoder.write(self.model(case), case.sizes)

    def prepare(self) -> None:
        def is_written(case: Decoding) -> bool:
            return self.results.attempt(f"language/{case.name}/step_bytes", self.write, case)

        with ThreadPoolExecutor() as pool:
            done = list(pool.map(is_written, self.cases))
        self.cases = [case for case, is_done in zip(self.cases, done, strict=True) if is_done]
        for case in self.cases:
            for kind in ("torch_token", "torch_prompt") if case.sizes.bits == 16 else ():
                self.start(case, kind, f"benchmarks.decoder_peer.{kind}")

    def start(self, case: Decoding, kind: str, function: str) -> Worker:
        self.workers[case.name, kind] = Worker(self.timeout, function, case, self.model(case), self.device, self.seed)
        return self.workers[case.name, kind]

    def compile(self, case: Decoding) -> bool:
        arguments = ["generate", str(self.model(case)), f"--lengths={case.cached},{case.long}"]
        arguments += [f"--{name}={getattr(case, name)}" for name in ("capacity", "prompt", "tokens")]
        bench = GrowthBench(arguments, self.device, self.runs, self.folder / case.name, self.timeout)
        bench.wait_until_ready()
        self.benches[case.name] = bench
        return True

    def errors(self, case: Decoding) -> Json:
        reference = Worker(
            self.timeout, "benchmarks.decoder_peer.logits", case, self.model(case), self.device, self.seed
        )
        ours = self.start(case, "onnxruntime", "benchmarks.bound_decoding.serve").receive()
        expected, theirs = reference.receive()
        steps = [case.cached]
        return {
            name: max(map(token_error, np.split(logits, steps), np.split(expected, steps)))
            for name, logits in (("untuned", ours), ("plain", theirs))
        }

    def checks(self) -> list[Job]:
        attempt = self.results.attempt
        steps = {"compiled": self.compile, "errors": self.errors}
        ours: list[Job] = [
            partial(attempt, f"language/{case.name}/{key}", steps[key], case) for key in steps for case in self.cases
        ]
        peers = self.workers.items()
        return ours + [partial(attempt, f"language/{name}/{kind}", peer.receive) for (name, kind), peer in peers]

    def measure(self) -> None:
        attempt = self.results.attempt
        for name, bench in self.benches.items():
            attempt(f"language/{name}/session", bench.time)
        for (name, kind), worker in self.workers.items():
            attempt(f"language/{name}/{kind}", worker.ask)
        stop(list(self.workers.values()))
