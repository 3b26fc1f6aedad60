"""An index out of range is an error that names its node, wherever the index comes from."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.command import input_options, refusal
from tests.support.models.small import save

TABLE = "<float[3] table = {10, 20, 30}, int64 zero = {0}, int64 one = {1}, int64[2] fixed = {1, 3}>"
SOURCES = {
    "constants": "at = Identity(fixed)",
    "a shape": "size = Size(x) at = Range(zero, size, one)",
    "one number of a shape": "at = Size(x)",
    "data": "at = Cast<to = 7>(x)",
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("data", ["table", "few"])
def test_gather_names_its_node(source, data):
    graph = f"""(float[4] x, float[3] few) => (float y) {TABLE} {{
        {SOURCES[source]}
        [pick] picked = Gather({data}, at)
        y = ReduceSum<keepdims = 0>(picked)
    }}"""
    message = refusal("run", save(graph), *input_options({"x": np.arange(4, dtype=np.float32)}, Path()))
    assert "pick (Gather)" in message
    assert "out of range" in message


def test_decoder_past_its_last_position(models):
    inputs = {f"past_{layer}": np.zeros((2, 1, 2, 8, 2), np.float32) for layer in range(12)}
    options = input_options(inputs | {"input_ids": np.array([[1]])}, Path())
    message = refusal("run", models / "gpt2_past/model.onnx", *options)
    assert "(Gather)" in message
    assert "out of range" in message
