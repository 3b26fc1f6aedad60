"""Replays a plan.json through HIP's C interface. It knows docs/plan-format.md, and nothing else of Reprise."""

import json
from ctypes import CDLL, addressof, byref, c_int32, c_int64, c_size_t, c_uint, c_void_p, create_string_buffer
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

MEMCPY_DEFAULT = 4
INTEGERS: dict[str, type[c_int32 | c_int64]] = {"int32": c_int32, "int64": c_int64}


class Hip:
    def __init__(self, library: Path) -> None:
        self.library = CDLL(str(library))
        self.call("hipInit", 0)
        self.stream = self.create("hipStreamCreateWithFlags", 1)

    def call(self, name: str, *arguments: object) -> None:
        status = getattr(self.library, name)(*arguments)
        assert status == 0, f"{name} returned {status}"

    def create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def allocate(self, size: int) -> int:
        address = self.create("hipMalloc", c_size_t(max(size, 1))).value
        assert address is not None
        return address

    def copy(self, to: int, source: int, size: int) -> None:
        if size:
            self.call("hipMemcpyAsync", c_void_p(to), c_void_p(source), c_size_t(size), MEMCPY_DEFAULT, self.stream)
        self.call("hipStreamSynchronize", self.stream)

    def write(self, address: int, data: bytes) -> None:
        host = create_string_buffer(data)
        self.copy(address, addressof(host), len(data))

    def read(self, address: int, size: int) -> bytes:
        host = create_string_buffer(size)
        self.copy(addressof(host), address, size)
        return host.raw


class IndexOutOfRangeError(Exception):
    pass


class Replayer:
    def __init__(self, hip: Hip, folder: Path) -> None:
        self.hip = hip
        self.plan = plan = json.loads((folder / "plan.json").read_text())
        assert (plan["format"], plan["version"]) == ("reprise-plan", 1)
        self.modules = [hip.create("hipModuleLoad", bytes(folder / name)) for name in plan["modules"]]
        constants = (folder / plan["constants"]).read_bytes()
        bases = {"constant": hip.allocate(len(constants)), "arena": hip.allocate(plan["arena_bytes"])}
        hip.write(bases["constant"], constants)
        self.addresses = [
            bases[buffer["kind"]] + buffer["offset"] if buffer["kind"] in bases else hip.allocate(buffer["bytes"])
            for buffer in plan["buffers"]
        ]
        assert all(address % plan["alignment"] == 0 for address in self.addresses)

    def launch(self, launch: dict[str, Any]) -> None:
        function = self.hip.create("hipModuleGetFunction", self.modules[launch["module"]], launch["kernel"].encode())
        values = [
            c_void_p(self.addresses[each["value"]])
            if each["type"] == "buffer"
            else INTEGERS[each["type"]](each["value"])
            for each in launch["arguments"]
        ]
        pointers = (c_void_p * len(values))(*map(addressof, values))
        geometry = map(c_uint, [*launch["grid"], *launch["block"], launch["shared_bytes"]])
        self.hip.call("hipModuleLaunchKernel", function, *geometry, self.hip.stream, pointers, None)

    def read(self, tensor: dict[str, Any]) -> npt.NDArray[Any]:
        data = self.hip.read(self.addresses[tensor["buffer"]], self.plan["buffers"][tensor["buffer"]]["bytes"])
        return np.frombuffer(data, tensor["type"], int(np.prod(tensor["shape"]))).reshape(tensor["shape"])

    def run(self, inputs: dict[str, npt.NDArray[Any]]) -> dict[str, npt.NDArray[Any]]:
        buffers = zip(self.plan["buffers"], self.addresses, strict=True)
        statuses = [address for buffer, address in buffers if buffer["kind"] == "status"]
        for address in statuses:
            self.hip.write(address, bytes(4))
        for tensor in self.plan["inputs"]:
            value = inputs[tensor["name"]]
            assert (value.dtype, list(value.shape)) == (tensor["type"], tensor["shape"])
            self.hip.write(self.addresses[tensor["buffer"]], value.tobytes())
        for launch in self.plan["launches"]:
            self.launch(launch)
        for address in statuses:
            if fault := int.from_bytes(self.hip.read(address, 4), "little"):
                raise IndexOutOfRangeError(self.plan["faults"][fault - 1])
        return {tensor["name"]: self.read(tensor) for tensor in self.plan["outputs"]}
