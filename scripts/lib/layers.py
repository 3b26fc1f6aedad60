"""Checks, from the repository's root, that each layer includes only itself and those below it."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from scripts.lib.includes import direct_includes, included_names

PUBLIC = Path("include/reprise")

# Each folder, with those directly below it. docs/architecture.md draws this.
BELOW = {
    "src/core": [],
    "src/driver": ["src/core"],
    "src/device": ["src/driver"],
    "module": ["src/device"],
    "graph": ["module"],
    "src/onnx": ["src/core"],
    "src/ir": ["src/core"],
    "src/lowering": ["src/ir", "src/onnx"],
    "src/ops": ["src/lowering"],
    "src/kernels": [],
    "src/compiler": ["src/ir", "src/kernels"],
    "src/plan": ["src/ops", "src/compiler"],
    "src/runtime": ["graph", "src/plan"],
    "src/routing": ["module"],
    "src/cli": ["src/runtime", "src/routing"],
    "src/ort": ["src/runtime", "src/routing"],
    "src/python": ["src/runtime"],
    "benchmarks/cost_model": ["src/compiler"],
    "benchmarks/growth": ["src/runtime"],
    # These two call the driver's table. Every other sample sees the public API alone.
    "samples/replay_bench": ["graph"],
    "samples/repros": ["graph"],
}

# The public headers that each layer implements.
HEADERS = {
    "src/core": ["element_type", "error", "limits", "tensor", "version"],
    "src/device": ["device", "device_tensor", "dlpack", "memory", "stream"],
    "module": ["argument_type", "module"],
    "graph": ["executable", "graph", "hip", "launch", "native"],
    "src/runtime": ["compile", "model", "plan", "reach", "session"],
}

# Each layer defines the calls of native.hpp that take its own objects.
ALLOWED = {("src/device/native.cpp", "native.hpp"), ("module/module.cpp", "native.hpp")}
# HIP's types are this header's purpose.
FOREIGN = {"hip.hpp": "hip/hip_runtime_api.h"}


def layer_of(path: Path) -> str | None:
    if path.parent == PUBLIC:
        return next((layer for layer, names in HEADERS.items() if path.stem in names), None)
    return next((layer for layer in BELOW if path.is_relative_to(layer)), None)


def within_reach(layer: str) -> set[str]:
    return {layer}.union(*map(within_reach, BELOW[layer]))


def faults_of_public_header(path: Path) -> Iterator[str]:
    for name in included_names(path):
        is_standard = "." not in name and "/" not in name
        if not is_standard and (PUBLIC.parent / name).parent != PUBLIC and name != FOREIGN.get(path.name):
            yield f"includes {name}, which is neither public nor standard"


def faults_of_sample(path: Path) -> Iterator[str]:
    sample = Path(*path.parts[:2])
    for header in sorted(direct_includes(path)):
        if header.parent != PUBLIC and not header.is_relative_to(sample):
            yield f"includes {header}, but may use only the public API"


def faults_of(path: Path) -> Iterator[str]:
    if path.parent == PUBLIC:
        yield from faults_of_public_header(path)
    if layer := layer_of(path):
        for header in sorted(direct_includes(path)):
            if layer_of(header) not in within_reach(layer) and (str(path), header.name) not in ALLOWED:
                yield f"includes {header}, which is not below {layer}"
    elif path.parts[0] in ("samples", "benchmarks"):
        yield from faults_of_sample(path)
    elif not path.is_relative_to("tests"):
        yield "belongs to no layer; give it one in scripts/lib/layers.py"


def main(files: Iterable[Path]) -> int:
    faults = [f"{path}: {fault}" for path in files for fault in faults_of(path)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="the project's sources and headers")
    parser.add_argument("--root", type=Path, default=Path.cwd(), help="the tree that holds them")
    options = parser.parse_args()
    os.chdir(options.root)
    sys.exit(main(options.files))
