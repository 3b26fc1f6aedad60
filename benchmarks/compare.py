"""Times a model through Reprise and through torch.compile with a CUDA or HIP graph, on one GPU, host to host.

Fails if Reprise's result is wrong, or if it is not the faster. scripts/gpu-check runs this. By hand:

    PYTHONPATH=scripts/lib python3 benchmarks/compare.py minilm --device cuda
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from command import input_options, reprise_json, run_model
from models import BENCHMARKS
from onnx_cases import Array
from torch_timing import graph_latency

# Relative to the float32 result's norm. Rounding to float16 at every step gives about a tenth of this.
MAX_ERROR = 4e-3


def relative_error(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected))


def export(module: torch.nn.Module, example: torch.Tensor, path: Path) -> None:
    names = {"input_names": ["input"], "output_names": ["output"]}
    torch.onnx.export(module, (example,), path, opset_version=18, external_data=False, verbose=False, **names)


def compare(options: argparse.Namespace, scratch: Path) -> bool:
    torch.manual_seed(0)
    benchmark = BENCHMARKS[options.model]()
    expected = benchmark.module(benchmark.example).numpy()
    module = benchmark.module.to(benchmark.dtype)
    path = options.export or scratch / "model.onnx"
    export(module, benchmark.example, path)
    if options.export:
        return True

    inputs = {"input": benchmark.example.numpy()}
    error = relative_error(run_model(path, inputs, options.device)["output"], expected)
    ours = reprise_json("bench", path, "--device", options.device, *input_options(inputs, scratch))
    print(f"{options.model} on {ours['device']['name']}: {ours['kernels']} kernels, error {error:.1e} against float32")

    torch.cuda.set_device(int(ours["device"]["spec"].partition(":")[2]))
    module.cuda()
    tuning = {"max_autotune": True, "coordinate_descent_tuning": True} if options.autotune else {}
    compiled = torch.compile(module, options={"freezing": True, **tuning})
    theirs = {
        "torch.compile, graph": graph_latency(compiled, benchmark.example),
        "torch, graph": graph_latency(module, benchmark.example),
    }
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    for name, latency in {"reprise, replay": ours["replay"], "reprise, launches": ours["launch"], **theirs}.items():
        print(f"{name:22} p50 {latency['p50_us']:8.1f} us   p99 {latency['p99_us']:8.1f} us")

    speedup: float = min(latency["p50_us"] for latency in theirs.values()) / ours["replay"]["p50_us"]
    print(f"{'PASS' if error < MAX_ERROR else 'FAIL'} the error must be below {MAX_ERROR}")
    print(f"{'PASS' if speedup > 1 else 'FAIL'} Reprise runs at {speedup:.2f} times the speed of PyTorch's best")
    return error < MAX_ERROR and speedup > 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=BENCHMARKS)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--device", help="hip[:N] or cuda[:N]")
    action.add_argument("--export", type=Path, metavar="FILE", help="only write the ONNX file, which needs no GPU")
    parser.add_argument("--autotune", action="store_true", help="let torch.compile search for kernels (minutes)")
    options = parser.parse_args()
    if options.device and not (options.device.startswith(("hip", "cuda")) and torch.cuda.is_available()):
        parser.error("the comparison needs a GPU that both Reprise and this PyTorch can use")
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        return 0 if compare(options, Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
