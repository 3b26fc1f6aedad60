"""Writes the seed corpus of one parser's fuzzer (onnx, plan, code_object, npy or cache_entry) into a folder."""

import argparse
import ctypes
import ctypes.util
import io
import json
import os
import shutil
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import onnx

from tests.support.command import input_options, reprise
from tests.support.fuzzing.random_graphs import joined
from tests.support.models.small import LOOK_UP, parse
from tests.support.onnx_graph import Graph
from tests.support.recipes import RECIPES
from tests.support.recipes.draft import Draft
from tests.support.recipes.oracle import TYPES, UnfitError
from tests.support.recipes.step import Step

PTX = b""".version 7.0 /* by hand */
.target sm_75 // .global
.address_size 64
.file 1 "k.cu"
.visible .global .align 4 .u32 number = 9;
.visible .entry put(.param .u64 .ptr .global out, .param .align 8 .b8 pair[16]) { ld.const.u32 %r0, [number]; ret; }
"""
SOURCE = """
__attribute__((device)) int table[3] = {4, 5, 6};
extern "C" __attribute__((global)) void some(short i, float* p) { *p = table[i]; }
"""
EM_CUDA, EM_AMDGPU = 190, 224


def elf(machine: int, name: str, kind: int, content: bytes) -> bytes:
    """The smallest ELF file that the readers accept: a kernel "k", a variable "v" and one more section."""
    names = b"\0k\0v\0" + name.encode() + b"\0"
    symbols = struct.pack("<IBBHQQ", 1, 0x12, 0x10, 3, 0, 8) + struct.pack("<IBBHQQ", 3, 0x01, 0, 3, 0, 4)
    body, table = b"", bytes(64)
    for name_at, section_kind, data in [(0, 3, names), (0, 2, symbols), (5, kind, content)]:
        table += struct.pack("<IIQQQQIIQQ", name_at, section_kind, 0, 0, 64 + len(body), len(data), 1, 0, 1, 0)
        body += data
    header = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, machine, 1, 0, 0, 64 + len(body), 90, 64, 0, 0, 64, 4, 1)
    return header + body + table


def message_pack(value: object) -> bytes:
    """Encodes a value as MessagePack. It handles only small values."""
    if isinstance(value, dict):
        return bytes([0x80 + len(value)]) + b"".join(message_pack(part) for pair in value.items() for part in pair)
    if isinstance(value, list):
        return bytes([0x90 + len(value)]) + b"".join(map(message_pack, value))
    if isinstance(value, str):
        return bytes([0xD9, len(value)]) + value.encode()
    assert isinstance(value, int)
    return bytes([value])


def packed(method: str, data: bytes) -> bytes:
    """Compresses the data with the libraries that Reprise itself links."""
    if method == "zlib":
        return zlib.compress(data)
    library = ctypes.CDLL(ctypes.util.find_library(method))
    room = ctypes.create_string_buffer(2 * len(data) + 64)
    if method == "lz4":
        size = library.LZ4_compress_default(data, room, len(data), len(room))
    else:
        size = library.ZSTD_compress(room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)), 1)
    return room.raw[:size]


def bundles(code: bytes) -> Iterator[bytes]:
    bundle = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2)
    for name, size in [(b"host-x86_64-unknown-linux-gnu-", 0), (b"hipv4-amdgcn-amd-amdhsa--gfx942:xnack+", len(code))]:
        bundle += struct.pack("<3Q", 160, size, len(name)) + name
    bundle = bundle.ljust(160, b"\0") + code
    yield bundle
    for number, method in enumerate(["zlib", "zstd"]):
        data = packed(method, bundle)
        yield b"CCOB" + struct.pack("<HHIQ", 1, number, len(bundle), 0) + data
        yield b"CCOB" + struct.pack("<HHIIQ", 2, number, 24 + len(data), len(bundle), 0) + data
        yield b"CCOB" + struct.pack("<HH3Q", 3, number, 32 + len(data), len(bundle), 0) + data


def fatbins(cubin: bytes) -> Iterator[bytes]:
    for method, flags in [("", 0x100011), ("lz4", 0x2011), ("zstd", 0x8011)]:
        body = b""
        for kind, code in [(1, PTX), (2, cubin)]:
            data = packed(method, code) if method else code
            body += struct.pack("<HHIQ6I3Q", kind, 0x101, 64, len(data), len(data), 0, 0, 90, 0, 0, flags, 0, len(code))
            body += data
        yield struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def compiled() -> Iterator[bytes]:
    """Code objects from the real GPU compilers, where those are installed."""
    nvcc = str(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc"))
    clang = ["clang-19", "-xhip", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-O2", "--offload-arch=gfx942"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cu").write_text(SOURCE)
        for command in [clang, [*clang, "--no-gpu-bundle-output"], [nvcc, "--cubin"], [nvcc, "--fatbin"]]:
            if shutil.which(command[0]):
                subprocess.run([*command, "k.cu", "-o", "out"], cwd=folder, check=True)
                yield Path(folder, "out").read_bytes()


def code_objects() -> Iterator[bytes]:
    arguments = [{".value_kind": "by_value", ".size": 4}, {".value_kind": "hidden_none", ".size": 8}]
    kernels = [{".name": "k", ".args": arguments}]
    metadata = message_pack({"amdhsa.target": "amdgcn-amd-amdhsa--gfx942", "amdhsa.kernels": kernels})
    amd = elf(EM_AMDGPU, ".note", 7, struct.pack("<3I8s", 7, len(metadata), 32, b"AMDGPU") + metadata)
    cubin = elf(EM_CUDA, ".nv.info.k", 0x70000000, struct.pack("<BBHIHHI", 4, 0x17, 12, 0, 0, 0, 8 << 18))
    yield from [PTX, amd, cubin, *bundles(amd), *fatbins(cubin), *compiled()]


def arrays() -> Iterator[bytes]:
    shapes = [(), (0, 3), (5,), (2, 1, 3)]
    for index, kind in enumerate(["?", "<f2", ">f4", "<f8", "i1", ">i2", "<i4", ">i8", "u1", "<u2", ">u4", "<u8"]):
        for shape in shapes:
            array = np.arange(np.prod(shape)).astype(kind).reshape(shape)
            file = io.BytesIO()
            np.lib.format.write_array(file, array.T if index % 2 else array, (1 + index % 3, 0))
            yield file.getvalue()


def cache_entries() -> Iterator[bytes]:
    """The first byte says what the rest is: see tests/fuzz/cache_entry_fuzzer.cpp."""
    yield b"\0reprise-obj\0" + struct.pack("<I4Q", 1, 1, 2, 0, 0) + b"code"
    yield b"\1" + struct.pack("<BBB", 20, 1, 60) + b"some code"
    yield b"\1\0\0\xffsome code"
    results = {"format": "reprise-tuning", "version": 1, "choices": {"größe": "16x32"}, "note": [1.5, {"a": None}]}
    yield b"\2" + json.dumps(results).encode()
    yield b"\2" + json.dumps(results, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode("utf-8-sig")


def models() -> Iterator[bytes]:
    """A few small nodes of each operator, in old and new operator sets."""
    types = [TYPES[name] for name in ("f32", "i32", "u8", "bool")]
    for (operator, recipe), opset in product(RECIPES.items(), (9, 13, 24)):
        for attempt in range(40):
            draft = Draft(Graph(opset), f"{operator}{opset}_{attempt}", 2e-4, types)
            with suppress(UnfitError):
                recipe.cook(Step(draft, operator, recipe.new_data(draft, types[attempt // 10], 24, False)))
                yield joined([draft], fused=True).model().SerializeToString()
                if attempt % 10 >= 2:
                    break


def plans() -> Iterator[bytes]:
    """The manifests of both versions. They are compiled by the ordinary build."""
    loop = """(float[n] x, int64[1] to) => (float[?] y, float[?, 1] rows, float[?] z)
        <int64 steps = {3}, bool yes = {1}> {
        y, rows = Loop(steps, yes, x) <body = body (int64 i, bool go, float[] a) => (bool on, float[] b, float[] c) {
            c = ReduceSum(a)
            on = Cast<to = 9>(c)
            b = Neg(a)
        }>
        z = Tile(x, to)
    }"""
    with tempfile.TemporaryDirectory() as folder:
        value = input_options({"to": np.array([2])}, Path(folder))
        for graph, options in [(LOOK_UP, []), (loop, ["--shape=x=2..4", "--most-data-size=1", *value])]:
            onnx.save(parse(graph), path := Path(folder, "model.onnx"))
            reprise("compile", path, "--arch=cpu", "-o", folder, *options)
            yield Path(folder, "plan.json").read_bytes()


def main() -> None:
    seeds = {"onnx": models, "plan": plans, "code_object": code_objects, "npy": arrays, "cache_entry": cache_entries}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=seeds)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds[options.name]()):
        (options.folder / f"seed-{index}").write_bytes(seed)


if __name__ == "__main__":
    main()
