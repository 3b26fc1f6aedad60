"""WAV files, and calls of reprise-audio."""

import json
import struct
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.comparing import DEVICE
from tests.support.onnx_cases import Array
from tests.support.paths import BUILD

PROGRAM = BUILD / "bin/reprise-audio"


def audio(*arguments: object, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    run = subprocess.run([PROGRAM, *map(str, arguments)], check=False, capture_output=True, text=True, **options)
    assert run.returncode == status, run.stderr
    return run


def render(source: str | Path, *options: object) -> Array:
    audio("render", source, "out.wav", "--device", DEVICE, *options)
    return read("out.wav")[0]


def error_db(actual: Array, expected: Array) -> float:
    assert actual.shape == expected.shape
    return float(20 * np.log10(np.abs(actual - expected).max() / np.abs(expected).max() + 1e-30))


def write_chain(*stages: dict[str, Any]) -> str:
    Path("chain.json").write_text(json.dumps({"version": 1, "stages": stages}))
    return "chain.json"


def read(path: str | Path) -> tuple[Array, int]:
    """Returns the samples as float64 [channels, frames], and the sample rate."""
    rest, chunks = Path(path).read_bytes()[12:], {}
    while len(rest) >= 8:
        name, size = struct.unpack_from("<4sI", rest)
        chunks[name], rest = rest[8 : 8 + size], rest[8 + size + size % 2 :]
    kind, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if (chunks[b"fmt "][24] if kind == 0xFFFE else kind) == 3:
        samples = np.frombuffer(chunks[b"data"], f"<f{bits // 8}")
    else:
        raw = np.frombuffer(chunks[b"data"], np.uint8).reshape(-1, bits // 8) ^ np.uint8(128 * (bits == 8))
        samples = np.pad(raw, ((0, 0), (4 - bits // 8, 0))).view("<i4") / 2**31
    return samples.astype(np.float64).reshape(-1, channels).T, rate


def write(path: str | Path, x: Any, rate: int = 48000) -> str | Path:
    data = np.asarray(x, "<f4").T.tobytes()
    form = struct.pack("<IHHIIHH", 16, 3, len(x), rate, 4 * len(x) * rate, 4 * len(x), 32)
    sizes = [struct.pack("<I", len(data) + extra) for extra in (36, 0)]
    Path(path).write_bytes(b"RIFF" + sizes[0] + b"WAVEfmt " + form + b"data" + sizes[1] + data)
    return path
