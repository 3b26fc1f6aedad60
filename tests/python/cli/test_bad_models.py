"""A damaged model gets a quick error that names the file or the node, under a cap on memory and time."""

from pathlib import Path

import onnx
import pytest
from onnx import TensorProto

from tests.support.command import capped_refusal
from tests.support.models.small import DIGITS, NEGATE, parse, save

WEIGHTED = "(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { [sum] y = Add(x, w) }"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1234\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (DIGITS.read_bytes()[:1000], "truncated"),
        (POINTER, "git lfs pull"),
        (POINTER.replace(b"\n", b"\r\n"), "git lfs pull"),
        (b"<!DOCTYPE html><title>404</title>", "not an ONNX model"),
        (b"\x3a" + b"\xff" * 9 + b"\x01", "damaged"),
    ],
    ids=["empty", "truncated", "pointer", "pointer_crlf", "web_page", "endless_field"],
)
def test_a_file_that_is_no_model(content, cause):
    Path("modèle 1.onnx").write_bytes(content)
    message = capped_refusal("run", "modèle 1.onnx")
    assert "modèle 1.onnx" in message
    assert cause in message


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("[one] a = Add(x, y) [two] y = Neg(a)", ["cycle", "one"]),
        ("[own] y = Add(x, y)", ["cycle", "own"]),
        ("[sum] y = Add(x, absent)", ["sum", "'absent'"]),
        ("[sum] y = Add(x)", ["sum", "input"]),
        ("a = Neg(x)", ["'y'"]),
        ('[soft] y = Softmax<axis = "last">(x)', ["soft", "'axis'"]),
        ("[soft] y = Softmax<axis = 1.0>(x)", ["soft", "'axis'"]),
        ("[turn] y = Transpose<perm = 0>(x)", ["turn", "'perm'"]),
        ("s = Constant<value_ints = [4294967296, 4294967296, 2]>() [grow] y = Expand(x, s)", ["grow"]),
        ("s = Constant<value_ints = [9223372036854775807]>() [grow] y = Tile(x, s)", ["grow"]),
        ("s = Constant<value_ints = [9223372036854775807, 9223372036854775807]>() [grow] y = Pad(x, s)", ["grow"]),
    ],
)
def test_a_wrong_graph(nodes, words):
    message = capped_refusal("run", save(f"(float[2] x) => (float[] y) {{ {nodes} }}"))
    assert [word for word in words if word not in message] == [], message


def test_an_input_whose_size_overflows():
    assert "'x'" in capped_refusal("run", save(NEGATE), "--shape", f"x={2**62}x3")
    assert "'x'" in capped_refusal("run", save(NEGATE.replace("rows", str(2**62))))


@pytest.mark.parametrize("shape", [[3], [2**31], [2**32, 2**32], [-2]])
@pytest.mark.parametrize("is_raw", [False, True])
def test_a_weight_whose_data_does_not_fill_its_shape(shape, is_raw):
    model = parse(WEIGHTED)
    weight = model.graph.initializer[0]
    weight.dims[:] = shape
    if is_raw:
        weight.ClearField("float_data")
        weight.raw_data = bytes(8)
    onnx.save(model, "model.onnx")
    message = capped_refusal("run", "model.onnx")
    assert "model.onnx" in message
    assert "'w'" in message


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("absent.bin", "is missing"),
        ("short.bin", "'w'"),
        ("pointer.bin", "git lfs pull"),
        ("../outside.bin", "outside the model's folder"),
        ("{here}/outside.bin", "outside the model's folder"),
        ("link.bin", "outside the model's folder"),
        ("absent/../link.bin", "absent/../link.bin"),
        ("short.bin\0", "names no file"),
    ],
)
def test_external_data(location, cause):
    Path("folder").mkdir()
    Path("outside.bin").write_bytes(bytes(8))
    Path("folder/short.bin").write_bytes(bytes(7))
    Path("folder/pointer.bin").write_bytes(POINTER)
    Path("folder/link.bin").symlink_to("../outside.bin")
    model = parse(WEIGHTED)
    weight = model.graph.initializer[0]
    weight.ClearField("float_data")
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=location.format(here=Path.cwd()))
    Path("folder/model.onnx").write_bytes(model.SerializeToString())
    message = capped_refusal("run", "folder/model.onnx")
    assert "model.onnx" in message
    assert cause in message
