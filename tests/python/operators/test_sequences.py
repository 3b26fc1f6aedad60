"""Sequences and optionals inside a model, and optional inputs, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.support.command import refusal, reprise_json
from tests.support.comparing import check, check_model, random
from tests.support.models.sequences import SEQUENCE_MODELS, SEQUENCE_OPERATORS, sequence_model
from tests.support.models.small import parse, save
from tests.support.onnx_graph import Graph
from tests.support.operator_table import listed_operators
from tests.support.recipes.oracle import TYPES


@pytest.mark.parametrize("name", SEQUENCE_MODELS)
@pytest.mark.parametrize(
    "lengths", [[10], pytest.param([1, 2, 3, 8, 9, 12, 11, 21, 3], marks=pytest.mark.slow)], ids=["one", "many"]
)
def test_models(name, lengths):
    check_model(sequence_model(name), *({"x": random(length, 6, seed=seed)} for seed, length in enumerate(lengths)))


def test_each_operator_in_each_type():
    g = Graph(18)
    (types,) = {each.types for each in listed_operators() if each.operator in SEQUENCE_OPERATORS}
    for name in types.split(","):
        x = random(3, 2, low=0, high=100).astype(TYPES[name])
        number = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        body = parse("(float a) => (float b) { b = Identity(a) }").graph
        for end in (*body.input, *body.output):
            end.ClearField("type")
        rows = g.node("SequenceMap", g.node("SplitToSequence", given := g.input(x)), body=body)
        one = g.node("SequenceInsert", g.node("SequenceEmpty", dtype=number), g.node("SequenceAt", rows, g.constant(1)))
        parts = [g.node("ConcatFromSequence", each, axis=0) for each in (g.node("SequenceErase", rows), one)]
        maybe = g.node("Optional", g.node("SequenceConstruct", *parts, given))
        g.case("OptionalHasElement", maybe, expected=True)
        g.case("SequenceLength", rows, expected=3)
        g.case("ConcatFromSequence", g.node("OptionalGetElement", maybe), axis=0, expected=x[[0, 1, 1, 0, 1, 2]])
    assert {node.op_type for node in g.nodes} == set(SEQUENCE_OPERATORS)
    check(g, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["unbound", "mapped", "read_in_loop", "appended", "appended_twice", "read_back"])
def test_one_plan_without_cuts_serves_a_bucket(name):
    onnx.save(sequence_model(name), "model.onnx")
    (plan,) = reprise_json("inspect", "model.onnx", "--arch", "gfx942", "--shape", "n=33..64")["plans"]
    assert plan["segments"] == 1
    assert plan["kernels"] < 10


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("s = SplitToSequence(x)  y = SequenceAt(s, far)", "position 5 is out of range for a sequence of 2 tensors"),
        ("s = SplitToSequence(x)  t = SequenceErase(s, far)  y = Neg(x)", "position 5 is out of range"),
        ("s = SplitToSequence(x)  y = Neg(s)", "a sequence stands where a tensor is needed"),
        ("y = SequenceAt(x, far)", "a tensor stands where a sequence is needed"),
        ("s = SequenceConstruct(x, far)  y = Neg(x)", "a sequence of float32 cannot hold int64"),
        ("s = SequenceEmpty()  y = ConcatFromSequence<axis = 0>(s)", "the sequence is empty"),
        ("o = Optional<type = float[]>()  y = OptionalGetElement(o)", "the optional is empty"),
        ("y = SplitToSequence(x)", "a sequence as the model's output 'y', from node y (SplitToSequence), is not"),
    ],
)
def test_mistakes_are_named(nodes, words):
    assert words in refusal("inspect", save(f"(float[2] x) => (float[] y) <int64 far = {{5}}> {{ {nodes} }}"))


def test_an_optional_input_may_be_left_out():
    model = parse("""(float[3] x, optional(float[3]) bias) => (float[3] y) {
        has = OptionalHasElement(bias)
        y = If(has) <then_branch = add () => (float[3] a) { b = OptionalGetElement(bias)  a = Add(x, b) },
                     else_branch = negate () => (float[3] c) { c = Neg(x) }>
    }""")
    x = random(3)
    check_model(model, {"x": x}, {"x": x, "bias": random(3, seed=1)}, {"x": 2 * x})


def test_an_input_overrides_its_initializer():
    model = parse("""(float[n, 2] x, float[2] gain, int64[2] shape) => (float[?, ?] y)
        <float[2] gain = {2, 3}, int64[2] shape = {-1, 1}> { scaled = Mul(x, gain)  y = Reshape(scaled, shape) }""")
    x, gain, shape = random(6, 2), random(2), np.array([3, -1])
    check_model(
        model,
        {"x": x},
        {"x": x, "gain": gain},
        {"x": x, "shape": shape},
        {"x": x, "gain": gain, "shape": shape},
        {"x": x},
    )
