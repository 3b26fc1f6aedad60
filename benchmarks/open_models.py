"""Writes the models with open extents, side by side, each as FOLDER/NAME/model.onnx."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks import decoder
from benchmarks.cases import BERT, RESNET, Case
from benchmarks.workers import Worker

# Round and odd, from the bottom, the middle and the top of buckets.
LENGTHS = (4, 9, 16, 33, 50, 128, 129, 200, 257, 512)
SIDES = (32, 33, 50, 64, 65, 128, 129, 224, 257, 512)


@dataclass(frozen=True)
class OpenModel:
    name: str
    lengths: tuple[int, ...]
    options: tuple[str, ...]
    """For `reprise-growth-bench plans`."""


ENCODER = OpenModel("encoder", LENGTHS, ("--vary=length",))
DECODER = OpenModel("decoder", LENGTHS, ("--vary=past,total+1", "--on-device"))
CONVNET = OpenModel("convnet", SIDES, ("--vary=height,width",))
OPEN_MODELS = [ENCODER, DECODER, CONVNET]

# The exporter would fix a batch of 1.
EXPORTS: dict[OpenModel, tuple[Case, dict[int, str]]] = {
    ENCODER: (BERT.of_batch(3).of_extent(77), {0: "batch", 1: "length"}),
    CONVNET: (RESNET, {2: "height", 3: "width"}),
}


def write(model: OpenModel, folder: Path, seed: int, timeout: float) -> None:
    """An exported model also gets an input.npy, and PyTorch's result in expected.npy."""
    if model in EXPORTS:
        case, open_axes = EXPORTS[model]
        Worker(timeout, "benchmarks.exporter.export", case, seed, folder, open_axes).receive()
    else:
        folder.mkdir()
        decoder.write(folder / "model.onnx", decoder.Sizes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(OPEN_MODELS)) as pool:
        list(pool.map(lambda model: write(model, folder / model.name, 0, 900), OPEN_MODELS))


if __name__ == "__main__":
    main()
