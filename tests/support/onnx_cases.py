"""Reads and writes ONNX's test-data layout: model.onnx, data.json and test_data_set_N/{input,output}_N.pb."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy.typing as npt
import onnx
from onnx import numpy_helper

Array = npt.NDArray[Any]


@dataclass
class DataSet:
    """Tensors by name, in the model's order."""

    inputs: dict[str, Array]
    outputs: dict[str, Array]


def write_case(folder: Path, model: onnx.ModelProto, data_sets: list[DataSet], **tolerance: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    if tolerance:
        (folder / "data.json").write_text(json.dumps(tolerance))
    for number, data_set in enumerate(data_sets):
        set_folder = folder / f"test_data_set_{number}"
        set_folder.mkdir(exist_ok=True)
        for kind, tensors in (("input", data_set.inputs), ("output", data_set.outputs)):
            for index, (name, value) in enumerate(tensors.items()):
                onnx.save_tensor(numpy_helper.from_array(value, name), set_folder / f"{kind}_{index}.pb")


def tensor_names(folder: Path) -> tuple[list[str], list[str]]:
    """The names of a case's inputs and outputs, in the model's order. Optional inputs do not count."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    optional = {tensor.name for tensor in graph.initializer}
    optional |= {value.name for value in graph.input if value.type.HasField("optional_type")}
    return [value.name for value in graph.input if value.name not in optional], [value.name for value in graph.output]


def read_data_sets(folder: Path) -> list[DataSet]:
    inputs, outputs = tensor_names(folder)

    def read(set_folder: Path, kind: str, names: list[str]) -> dict[str, Array]:
        count = len(list(set_folder.glob(f"{kind}_*.pb")))
        tensors = [onnx.load_tensor(set_folder / f"{kind}_{index}.pb") for index in range(count)]
        if count > len(names):  # Optional inputs have their names in their files.
            return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
        if {tensor.name for tensor in tensors} == set(names):
            tensors.sort(key=lambda tensor: names.index(tensor.name))
        return {name: numpy_helper.to_array(tensor) for name, tensor in zip(names, tensors, strict=True)}

    set_folders = sorted(folder.glob("test_data_set_*"))
    if not set_folders:
        raise FileNotFoundError(f"{folder} has no test_data_set_N folder")
    return [DataSet(read(path, "input", inputs), read(path, "output", outputs)) for path in set_folders]
