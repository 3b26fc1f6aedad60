"""Times recurrent cells, Fourier transforms and linear attention, host to host, around each switch of algorithm.

python3 -m benchmarks.sequences --device cuda
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from tests.support.command import reprise_json
from tests.support.onnx_cases import Array
from tests.support.onnx_graph import Graph

STEPS = 200


def noise(*shape: int) -> Array:
    return np.random.default_rng(0).uniform(-0.1, 0.1, shape).astype(np.float32)


def cell(kind: str, width: int, steps: int, graph: Graph) -> None:
    rows = {"GRU": 3, "LSTM": 4}[kind] * width
    weights = [graph.constant(noise(1, rows, 64)), graph.constant(noise(1, rows, width))]
    state = noise(1, 1, width)
    results = graph.node_outputs(kind, noise(steps, 1, 64), *weights, None, None, state, outputs=2, hidden_size=width)
    graph.output(results[1])


def transform(length: int, graph: Graph) -> None:
    graph.case("DFT", noise(1, length, 1), onesided=1)


def linear_attention(steps: int, graph: Graph) -> None:
    tokens = noise(1, steps, 16 * 128)
    operator = "com.microsoft.LinearAttention"
    graph.case(operator, tokens, tokens, tokens, q_num_heads=16, kv_num_heads=16, update_rule="linear")


CASES: dict[str, Callable[[Graph], None]] = {
    **{
        f"{kind} of {width}, {steps} steps": partial(cell, kind, width, steps)
        for kind, widths in {"LSTM": [32, 128, 192, 256, 264], "GRU": [128, 288, 304]}.items()
        for width in widths
        for steps in (1, STEPS)
    },
    **{f"DFT of {length}": partial(transform, length) for length in (64, 80, 509, 512, 521, 4096, 65536)},
    **{f"LinearAttention, 16 heads of 128, {steps} steps": partial(linear_attention, steps) for steps in (1, STEPS)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", required=True)
    parser.add_argument("--runs", default="200")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, add in CASES.items():
            add(graph := Graph())
            onnx.save(graph.model(), path := Path(folder, "model.onnx"))
            report = reprise_json("bench", path, "--device", options.device, "--runs", options.runs)
            print(f"{name:45} {report['kernels']:4} kernels {report['replay']['p50_us']:10.1f} us", flush=True)


if __name__ == "__main__":
    main()
