"""Cases in ONNX's test-data layout, beside ONNX Runtime on one CPU thread."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx
from onnx import numpy_helper

from benchmarks.part import Job, Part
from benchmarks.report.results import Json
from benchmarks.timing import latency
from tests.support.command import first_input_options
from tests.support.quiet_onnxruntime import onnxruntime

RUNS = 200


def time_onnxruntime(case: Path) -> Json:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(case / "model.onnx", options, providers=["CPUExecutionProvider"])
    inputs = {
        value.name: numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb"))
        for index, value in enumerate(session.get_inputs())
    }
    return latency(partial(session.run, None, inputs))


@dataclass
class ThirdPartyPart(Part):
    cases: list[Path]

    def check(self, case: Path) -> str:
        self.reprise("check", case)
        return "passed"

    def checks(self) -> list[Job]:
        attempt = self.results.attempt
        return [partial(attempt, f"third_party/{case.name}/check", self.check, case) for case in self.cases]

    def time_ours(self, case: Path) -> Json:
        report = self.bench(case / "model.onnx", self.runs or RUNS, *first_input_options(case))
        return {"kernels": report["kernels"], **report["replay"]}

    def measure(self) -> None:
        for case in self.cases:
            self.results.attempt(f"third_party/{case.name}/reprise", self.time_ours, case)
            self.results.attempt(f"third_party/{case.name}/onnxruntime", time_onnxruntime, case)
