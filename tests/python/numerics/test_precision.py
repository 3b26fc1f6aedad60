"""float32 models with --precision fp16 and bf16: what runs in 16 bits, and what must not."""

import re

import numpy as np
import onnx
import pytest

from tests.support.command import input_options, refusal, reprise, reprise_json, run_model
from tests.support.comparing import DEVICE, random
from tests.support.onnx_graph import Graph

TOLERANCES = {"fp16": 3e-3, "bf16": 3e-2}
WIDTH = 32


def weights(g, *shape, scale=1.0):
    return g.constant(random(*shape, seed=len(g.nodes)) * np.float32(scale / shape[0] ** 0.5))


def dense(g, x, scale=1.0):
    return g.node("MatMul", x, weights(g, WIDTH, WIDTH, scale=scale))


def number(g, value):
    return g.constant(value, np.float32)


def attention(g, x, mask):
    """With `mask` as integers, 0 for padding. Its second sequence is all padding."""
    hidden = g.node("Mul", g.node("Sub", number(g, 1), g.node("Cast", mask, to=1)), number(g, np.finfo(np.float32).min))
    scores = g.node("MatMul", dense(g, x, 0.3), g.node("Transpose", dense(g, x, 0.3), perm=[0, 2, 1]))
    return g.node("Softmax", g.node("Add", scores, hidden))


def hazards():
    """Each output is lost if one of its steps is rounded to 16 bits."""
    g = Graph(18)
    x = g.input(random(2, 8, WIDTH))
    mask = g.input(np.int64([[[1, 1, 1, 1, 1, 0, 0, 0]], [[0] * 8]]))
    last = g.constant([-1])
    cases = {}
    cases["mask_in_attention"] = g.node("MatMul", attention(g, x, mask), dense(g, x))
    cases["mask_in_softmax"] = attention(g, x, mask)
    given_mask = np.where(random(2, 8, WIDTH, dtype=bool), 0, -3e38).astype(np.float32)
    given_mask[0, 0] = -3e38
    cases["given_mask"] = g.node("Softmax", g.node("Add", dense(g, x), given_mask))

    loud = dense(g, g.input(random(8, WIDTH, low=-900, high=900)))
    centred = g.node("Sub", loud, g.node("ReduceMean", loud, last))
    variance = g.node("ReduceMean", g.node("Pow", centred, number(g, 2)), last)
    cases["written_out_norm"] = dense(
        g, g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, number(g, 1e-12))))
    )
    cases["norm"] = g.node("LayerNormalization", loud, g.constant(random(WIDTH)))
    cases["power_spectrum"] = g.node("MatMul", g.node("Mul", loud, loud), g.constant(random(WIDTH, 8, low=0)))
    cases["long_sum"] = dense(
        g,
        g.node("ReduceSum", g.node("Abs", dense(g, g.input(random(400, WIDTH, low=-900, high=900)))), g.constant([0])),
    )
    cases["large_factor"] = dense(g, g.node("Mul", dense(g, x), number(g, 1e6)))
    cases["large_weights"] = dense(g, x, 1e7)
    cases["tiny_weights"] = dense(g, x, 1e-8)
    cases["exponential"] = g.node("Log", g.node("Exp", g.node("Add", dense(g, x), number(g, 30))))
    nothing = g.node("Mul", dense(g, x), number(g, 0))
    cases["epsilon"] = g.node(
        "Add", g.node("Div", nothing, g.node("Add", g.node("Abs", nothing), number(g, 1e-9))), number(g, 1)
    )

    frequencies = g.constant(random(1, WIDTH, low=0, high=1))
    positions = g.node("Cast", g.input(np.arange(5001, 5009).reshape(8, 1)), to=1)
    cases["rotary_angles"] = g.node("Mul", dense(g, x), g.node("Sin", g.node("MatMul", positions, frequencies)))
    cases["time_step"] = dense(g, g.node("Cos", g.node("Mul", np.float32([[981.3]]), frequencies)))
    cases["index_arithmetic"] = g.node("Cast", g.node("Floor", g.node("Mul", positions, number(g, 1.5))), to=7)
    for value in cases.values():
        g.output(value)
    return g, cases


@pytest.mark.parametrize("precision", TOLERANCES)
def test_what_needs_float32_keeps_it(precision):
    g, cases = hazards()
    expected = g.results()
    onnx.save(g.model(), "model.onnx")
    results = run_model("model.onnx", g.inputs, DEVICE, "--precision", precision)
    for name, value in cases.items():
        got, wanted = results[value], expected[value]
        assert got.dtype == wanted.dtype, name
        limit = 0 if name == "index_arithmetic" else TOLERANCES[precision]
        assert np.linalg.norm(got.astype(np.float64) - wanted) <= limit * np.linalg.norm(wanted.astype(np.float64)), (
            name
        )


def layers():
    g = Graph(20)
    x = g.input(random(1, 16, 12, 12))
    x = g.node("Relu", g.node("Conv", x, g.constant(random(WIDTH, 16, 3, 3) / 12), g.constant(random(WIDTH))))
    x = g.node("Conv", x, g.constant(random(WIDTH, 1, 3, 3) / 3), group=WIDTH)
    x = g.node("Transpose", g.node("Reshape", x, g.constant([1, WIDTH, 64])), perm=[0, 2, 1])
    x = g.node("Add", x, g.node("MatMul", attention(g, x, g.input(np.ones((1, 1, 64), np.int64))), dense(g, x)))
    x = g.node("LayerNormalization", x, g.constant(random(WIDTH)), g.constant(random(WIDTH)))
    g.case("Add", x, dense(g, g.node("Gelu", dense(g, x))))
    onnx.save(g.model(), "model.onnx")
    return g


@pytest.mark.parametrize(("precision", "name"), [("fp16", "float16"), ("bf16", "bfloat16")])
def test_every_matmul_takes_the_type(precision, name):
    layers()
    plan = reprise_json("inspect", "model.onnx", "--arch", "gfx1151", "--precision", precision)
    subjects = [choice["subject"] for choice in plan["choices"] if not re.match("map|row", choice["subject"])]
    assert len(subjects) >= 3
    assert all(f" {name} " in subject for subject in subjects), subjects


@pytest.mark.parametrize("precision", TOLERANCES)
def test_the_command_reports_the_error(precision, tmp_path):
    g = layers()
    options = ["--precision", precision, "--report-error", *input_options(g.inputs, tmp_path)]
    report = reprise("run", "model.onnx", "--device", DEVICE, "-o", ".", *options)
    ((name, expected),) = g.results().items()
    error = np.load(f"{name}.npy") - expected
    relative = np.linalg.norm(error) / np.linalg.norm(expected)
    assert TOLERANCES[precision] / 30 < relative < TOLERANCES[precision]
    figures = re.search(r"largest error (.*), relative RMS error (.*), cosine (.*)", report).groups()
    assert list(map(float, figures)) == pytest.approx([np.abs(error).max(), relative, 1 - relative**2 / 2], rel=0.02)


def test_mistakes_in_the_options():
    layers()
    assert "fp8" in refusal("run", "model.onnx", "--precision", "fp8", status=2)
    assert "needs --precision" in refusal("run", "model.onnx", "--report-error")
