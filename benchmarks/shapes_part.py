"""Shapes that change: a bucket's plan against an exact one, a decoder's tokens, and traffic through ONNX Runtime."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from benchmarks import open_models
from benchmarks.growth_bench import GrowthBench
from benchmarks.open_models import DECODER, ENCODER, OPEN_MODELS, OpenModel
from benchmarks.part import Job, Part
from benchmarks.report.results import Json
from tests.support.interpreter import module_command

PLANS = {f"plans_{model.name}": model for model in OPEN_MODELS}
DECODING = "decoding"
TRAFFIC = {"traffic_b1": 1, "traffic_b8": 8}
"""The largest batch of each."""
SHAPE_CASES: dict[str, OpenModel] = {**PLANS, DECODING: DECODER, **dict.fromkeys(TRAFFIC, ENCODER)}


@dataclass
class ShapesPart(Part):
    cases: list[str]
    seed: int
    benches: dict[str, GrowthBench] = field(default_factory=dict)

    def prepare(self) -> None:
        def write(model: OpenModel) -> bool:
            open_models.write(model, self.folder / model.name, self.seed, self.timeout)
            return True

        models = list({SHAPE_CASES[case] for case in self.cases})
        with ThreadPoolExecutor(len(OPEN_MODELS)) as pool:
            done = pool.map(lambda model: self.results.attempt(f"open_models/{model.name}", write, model), models)
            written = dict(zip(models, done, strict=True))
        self.cases = [case for case in self.cases if written[SHAPE_CASES[case]]]

    def compile(self, case: str) -> bool:
        model = SHAPE_CASES[case]
        path = str(self.folder / model.name / "model.onnx")
        lengths = f"--lengths={','.join(map(str, model.lengths))}"
        arguments = ["plans", path, lengths, *model.options] if case in PLANS else ["decode", path]
        bench = GrowthBench(arguments, self.device, self.runs, self.folder / case, self.timeout)
        bench.wait_until_ready()
        self.benches[case] = bench
        return True

    def checks(self) -> list[Job]:
        attempt = self.results.attempt
        compiled = [case for case in self.cases if case not in TRAFFIC]
        return [partial(attempt, f"shapes/{case}/compiled", self.compile, case) for case in compiled]

    def traffic(self, case: str) -> Json:
        """In a process of its own, so that the driver starts with its cache off."""
        options = [f"--device={self.device}", f"--batch={TRAFFIC[case]}", f"--seed={self.seed}"]
        options += [f"--requests={self.runs}"] if self.runs else []
        command = module_command("benchmarks.traffic", self.folder / ENCODER.name, *options)
        run = subprocess.run(command, check=False, capture_output=True, text=True, timeout=self.timeout)
        if run.returncode != 0:
            raise RuntimeError(run.stderr)
        return dict(json.loads(run.stdout))

    def measure(self) -> None:
        for case in self.cases:
            if case in TRAFFIC:
                self.results.attempt(f"shapes/{case}", self.traffic, case)
            elif case in self.benches:
                self.results.attempt(f"shapes/{case}", self.benches[case].time)
