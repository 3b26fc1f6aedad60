"""Random matrices whose rows are quantised in blocks, as com.microsoft's and com.amd's operators take them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tests.support.command import first_input_options, reprise
from tests.support.comparing import random
from tests.support.onnx_cases import Array

# Tolerances for float16, in which the weights and the results (of about 1) are each rounded to 11 bits.
HALF = {"rtol": 4e-3, "atol": 4e-3}


class BlockMatrix(NamedTuple):
    bytes: Array
    scales: Array
    zero_points: Array | None
    values: Array


def pack(numbers: Array, bits: int) -> Array:
    """Packs numbers into bytes along the last axis, low bits first."""
    count = 8 // bits
    padded = np.pad(numbers, [(0, 0)] * (numbers.ndim - 1) + [(0, -numbers.shape[-1] % count)])
    return np.asarray(sum(padded[..., i::count] << i * bits for i in range(count))).astype(np.uint8)


def block_matrix(
    rows: Sequence[int], length: int, bits: int, block: int, dtype: Any, zeros: str | None = None, seed: int = 0
) -> BlockMatrix:
    """`zeros` is None, "packed" or "float". The scales make a matmul's outputs about as large as its inputs."""
    blocks = -(-length // block)
    codes = random(*rows, blocks, block, dtype=np.uint8, high=1 << bits, seed=seed)
    scales = (random(*rows, blocks, low=1, high=3, seed=seed) / (1 << bits) / np.sqrt(length)).astype(dtype)
    middle: Array = np.full((*rows, blocks), 1 << bits - 1)
    zero_points = None
    if zeros:
        middle = random(*rows, blocks, dtype=np.uint8, high=1 << bits, seed=seed + 1)
        zero_points = pack(middle, bits) if zeros == "packed" else (middle := middle + 0.25).astype(dtype)
    values = (codes.astype(np.float64) - middle[..., None]) * scales.astype(np.float64)[..., None]
    return BlockMatrix(pack(codes, bits), scales, zero_points, values.reshape(*rows, -1)[..., :length])


def constant_bytes(folder: Path) -> int:
    """How many bytes the weights of a case take on a GPU."""
    reprise(
        "compile", folder / "model.onnx", *first_input_options(folder), "--arch", "cpu:sm_90", "-o", folder / "plan"
    )
    buffers = json.loads((folder / "plan" / "plan.json").read_text())["buffers"]
    return sum(buffer["bytes"] for buffer in buffers if buffer["kind"] == "constant")
