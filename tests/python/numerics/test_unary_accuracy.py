"""Every unary operator in float32, against the same formula in float64, over the whole range of the type."""

import ctypes
import math
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.command import reprise, run_model
from tests.support.comparing import DEVICE
from tests.support.onnx_graph import Graph

MOST_ULP = 4
erf, erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))


def single(number):
    """Rounds to float32, as an ONNX attribute is."""
    return float(np.float32(number))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(0, x)


def elu(x, alpha):
    return np.where(x < 0, alpha * np.expm1(x), x)


def gelu(x):
    return x * erfc(-x / math.sqrt(2)) / 2


def gelu_by_tanh(x):
    # The usual 1 + tanh cancels in the negative tail, even in float64.
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


CASES = [
    *(
        (name, {}, getattr(np, name.lower()))
        for name in ["Abs", "Ceil", "Floor", "Round", "Sign", "Sqrt", "Reciprocal"]
    ),
    *((name, {}, getattr(np, name.lower())) for name in ["Exp", "Log", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"]),
    *((name, {}, getattr(np, "arc" + name[1:])) for name in ["Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"]),
    ("Expm1", {}, np.expm1),
    ("Log1p", {}, np.log1p),
    ("Neg", {}, np.negative),
    ("Erf", {}, erf),
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("LeakyRelu", {}, lambda x: np.where(x < 0, single(0.01) * x, x)),
    ("ThresholdedRelu", {}, lambda x: np.where(x > 1, x, 0)),
    ("Shrink", {"bias": 0.3}, lambda x: np.where(abs(x) > 0.5, x - np.sign(x) * single(0.3), 0)),
    ("Sigmoid", {}, sigmoid),
    ("Softplus", {}, softplus),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x))),
    ("Elu", {}, lambda x: elu(x, 1)),
    ("Elu", {"alpha": 0.7}, lambda x: elu(x, single(0.7))),
    ("Selu", {}, lambda x: single(1.05070102) * elu(x, single(1.67326319))),
    ("Celu", {}, lambda x: elu(x, 1)),
    ("Celu", {"alpha": 1.3}, lambda x: np.where(x < 0, single(1.3) * np.expm1(x / single(1.3)), x)),
    ("HardSigmoid", {}, lambda x: np.clip(single(0.2) * x + 0.5, 0, 1)),
    ("HardSigmoid", {"alpha": 0.3, "beta": 0.6}, lambda x: np.clip(single(0.3) * x + single(0.6), 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    ("Swish", {}, lambda x: x * sigmoid(x)),
    ("Swish", {"alpha": -0.3}, lambda x: x * sigmoid(single(-0.3) * x)),
    ("Gelu", {}, gelu),
    ("Gelu", {"approximate": "tanh"}, gelu_by_tanh),
    ("com.microsoft.Gelu", {}, gelu),
    ("com.microsoft.FastGelu", {}, gelu_by_tanh),
    ("com.microsoft.QuickGelu", {}, lambda x: x * sigmoid(single(1.702) * x)),
]


def arguments(count):
    """Inputs from every binade, more from where the functions curve most, and the neighbours of zeros and poles."""

    def between(low, high):
        return np.linspace(*np.float32([low, high]).view(np.int32), count).astype(np.int32)

    marks = np.float32([0.5, 1, 2, 2.5, 3, 65536, *(np.pi / 2 * np.arange(1, 300) ** 2)]).view(np.int32)
    near = (marks[:, None] + np.arange(-4, 5, dtype=np.int32)).ravel()
    magnitudes = np.concatenate([between(0, np.finfo(np.float32).max), between(0.01, 128), near]).view(np.float32)
    return np.concatenate([magnitudes, -magnitudes])


def ulp_errors(actual, exact):
    """Errors in units in the last place. A result that overflows must be infinity, and NaN matches only NaN."""
    ulp = 2.0 ** np.maximum(np.frexp(np.maximum(abs(exact), 1e-45))[1] - 24, -149)
    is_same = (actual == exact.astype(np.float32)) | (np.isnan(actual) & np.isnan(exact))
    errors = abs(actual - exact) / ulp
    return np.where(is_same & ~np.isfinite(errors), 0, np.nan_to_num(errors, nan=np.inf))


def save_model(x):
    graph = Graph(opset=24)
    name = graph.input(x)
    for operator, attributes, _ in CASES:
        graph.case(operator, name, expected=x, **attributes)
    onnx.save(graph.model(), "model.onnx")
    return graph


@pytest.mark.parametrize("count", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_within_4_ulp(count):
    x = arguments(count)
    graph = save_model(x)
    results = run_model(Path("model.onnx"), graph.inputs, DEVICE)
    too_far = []
    with np.errstate(all="ignore"):
        for name, (operator, attributes, formula) in zip(graph.outputs, CASES, strict=True):
            errors = ulp_errors(results[name], formula(x.astype(np.float64)))
            print(line := f"{operator} {attributes}: {errors.max():.2f} ULP at {x[errors.argmax()]:.9g}")
            if errors.max() > MOST_ULP:
                too_far.append(line)
    assert too_far == []


def test_the_measure_counts_units_in_the_last_place():
    actual = np.float32([1 + 5 * 2**-23, 3 * 2**-149, np.nan, np.inf, np.inf, np.nan])
    with np.errstate(all="ignore"):
        errors = ulp_errors(actual, np.array([1, 0, 1, 1, 1e39, np.nan]))
    assert (errors[:2] == [5, 3]).all()
    assert (errors[2:4] > 1e9).all()
    assert (errors[4:] == 0).all()


def test_no_double_arithmetic_for_amd(rocm, monkeypatch):
    monkeypatch.setenv("REPRISE_HIP_PATH", str(rocm))
    save_model(np.zeros(7, np.float32))
    reprise("compile", "model.onnx", "--arch", "gfx90a", "-o", "out")
    command = ["llvm-objdump-19", "--disassemble", *Path("out").glob("*.hsaco")]
    code = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "v_fma_f32" in code
    assert re.findall(r"\w+_f64\w*", code) == []


def test_no_double_arithmetic_for_nvidia(nvrtc):
    save_model(np.zeros(7, np.float32))
    source = reprise("inspect", "model.onnx", "--arch", "sm_90", "--source")
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    options = (ctypes.c_char_p * 3)(b"-arch=compute_90", b"-std=c++17", b"-default-device")
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, len(options), options) == 0
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetPTX(program, code := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert b"fma.rn.f32" in code.value
    assert re.findall(rb"\S+\.f64\S*", code.value) == []
