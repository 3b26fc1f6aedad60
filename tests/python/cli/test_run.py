import re
import resource
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from tests.support.command import call, refusal, reprise, run_model
from tests.support.models.small import ADD, DIGITS, LOOK_UP, NEGATE, RESHAPE, SEVEN, X, parse, save, save_with_names


def result(*arguments):
    reprise("run", *arguments, "-o", "out")
    return np.load("out/y.npy")


def test_bundled_model_reads_its_seven():
    text = reprise("run", DIGITS, "-i", f"image={SEVEN}", "-o", "out")
    session = onnxruntime.InferenceSession(DIGITS, providers=["CPUExecutionProvider"])
    (expected,) = session.run(None, {"image": np.load(SEVEN)})
    assert expected.argmax() == 7
    np.testing.assert_allclose(np.load("out/probabilities.npy"), expected, rtol=1e-4, strict=True)
    lines = text.splitlines()
    assert lines[0] == "probabilities: float32 [1, 10]"
    np.testing.assert_allclose([float(word) for word in lines[1].split()], expected[0], rtol=1e-3)
    assert re.search(r"^device:  cpu .*\nkernels: [1-9]\nreplay:  \d+\.\d us", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("array", "version"),
    [(X, (1, 0)), (X, (2, 0)), (X, (3, 0)), (np.asfortranarray(X), None), (X.astype(">f4"), None)],
    ids=["1.0", "2.0", "3.0", "Fortran order", "big-endian"],
)
def test_every_kind_of_npy_file_gives_the_same(array, version):
    with Path("données 1=2.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    np.testing.assert_array_equal(result(save(NEGATE), "-i", "x=données 1=2.npy"), -X, strict=True)


def test_big_endian_fortran_order_of_three_axes():
    x = np.asfortranarray(np.arange(24, dtype=">i8").reshape(2, 3, 4))
    np.save("x.npy", x)
    model = save("(int64[2, 3, 4] x) => (int64[2, 3, 4] y) { y = Neg(x) }")
    np.testing.assert_array_equal(result(model, "-i", "x=x.npy"), -x)


@pytest.mark.parametrize("name", ["Mes données, été", '-@"a\'b" $(c) \\ [d]'])
def test_every_path_may_have_spaces_accents_and_signs(name, monkeypatch):
    folder = Path(name).absolute()
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", name)
    monkeypatch.setenv("REPRISE_CACHE_DIR", f"{name}/{name}")
    np.save(folder / f"{name}.npy", X)
    reprise("run", save(NEGATE, folder / f"{name}.onnx"), "-i", f"x={folder}/{name}.npy", "-o", folder / "résultats 1")
    np.testing.assert_array_equal(np.load(folder / "résultats 1/y.npy"), -X)
    assert len(list((folder / name).iterdir())) > 0
    assert len(list(folder.iterdir())) == 4


@pytest.mark.parametrize("path", ["x.pb", "X.PB"])
def test_pb_input(path):
    onnx.save_tensor(numpy_helper.from_array(X), path, format="protobuf")
    np.testing.assert_array_equal(result("-i", f"x={path}", save(NEGATE)), -X)


def test_every_element_type_goes_in_and_out():
    arrays = [np.array([True, False]), np.array(3, np.float32), np.zeros((0, 2), np.float32)]
    arrays += [np.array([np.finfo(kind).min, np.finfo(kind).tiny], kind) for kind in ("f2", "f4", "f8")]
    arrays += [np.array([np.iinfo(s + n).min, np.iinfo(s + n).max], s + n) for s in "iu" for n in "1248"]
    model = parse("() => () {}")
    for index, array in enumerate(arrays):
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(f"x{index}", kind, array.shape))
        model.graph.output.append(onnx.helper.make_tensor_value_info(f"y{index}", kind, array.shape))
        model.graph.node.append(onnx.helper.make_node("Identity", [f"x{index}"], [f"y{index}"]))
    onnx.save(model, "model.onnx")
    outputs = run_model(Path("model.onnx"), {f"x{index}": array for index, array in enumerate(arrays)}, "cpu")
    for index, array in enumerate(arrays):
        np.testing.assert_array_equal(outputs[f"y{index}"], array, strict=True)


def test_missing_inputs_are_seeded_random_values_and_it_says_so():
    assert re.search(r"'x'.*random.*seed 0", call("run", save(NEGATE)).stderr)
    first, again, other = (result("model.onnx", "--shape", "x=2x3", "--seed", seed) for seed in "112")
    np.testing.assert_array_equal(first, again)
    assert len({*first.flat, *other.flat}) == 12


def test_open_extent_follows_a_given_one_of_its_name():
    assert result(save(ADD), "--shape", "b=5").shape == (5,)
    assert result("model.onnx").shape == (1,)


@pytest.mark.parametrize("text", ["2x3", "2X3", "2,3", "2, 3", "[2, 3]", "(2,3)", "2 x 3"])
def test_shape_as_people_write_it(text):
    assert result(save(NEGATE), "--shape", f"x={text}").shape == (2, 3)


def test_input_that_decides_a_shape():
    outputs = run_model(save(RESHAPE), {"x": X.ravel(), "shape": np.array([3, -1])}, "cpu")
    np.testing.assert_array_equal(outputs["y"], X.reshape(3, 2).T, strict=True)


def test_external_data_is_found_beside_the_model():
    Path("some folder").mkdir()
    onnx.save(onnx.load(DIGITS), "some folder/digits.onnx", save_as_external_data=True, size_threshold=0)
    inputs = {"image": np.load(SEVEN)}
    np.testing.assert_equal(run_model(Path("some folder/digits.onnx"), inputs, "cpu"), run_model(DIGITS, inputs, "cpu"))


def test_names_stay_text():
    np.save("x.npy", X)
    model = save_with_names("a=b:0", '*/ "\n#error', "../up\x1b[2J")
    text = reprise("run", model, "-i", "a=b:0=x.npy", "-o", "out")
    assert text.startswith("../up\\x1b[2J: float32 [2, 3]\n")
    np.testing.assert_array_equal(np.load("out/%2E.%2Fup%1B%5B2J.npy"), -X)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-i", "x.npy"], "NAME=FILE.*'x'"),
        (["-i", "z=x.npy"], "z=x.npy.*'x'"),
        (["-i", "x=x.npy", "-i", "x=x.npy"], "twice"),
        (["-i", "x=absent.npy"], "absent.npy.*No such file"),
        (["-i", "x=x.npy", "--shape", "x=4x3"], r"\[4, 3\].*\[2, 3\]"),
        (["--shape", "x=2x4"], r"\[\?, 3\].*\[2, 4\]"),
        (["--shape", "x=6"], r"\[\?, 3\].*\[6\]"),
        (["--shape", "x=2x"], "'2x' is not a shape"),
        (["--shape", "x=2 3"], "'2 3' is not a shape"),
        (["--shape", "x=-1x3"], "'-1x3' is not a shape"),
        (["--shape", "x=99999999999999999999x3"], "not a shape"),
        (["--shape", "x=999999999999999999x3"], "elements"),
        (["--shape", "x=1000000000x3"], "limited to 1 GiB"),
        (["-o", "x.npy"], "cannot create the folder 'x.npy'"),
    ],
)
def test_mistaken_options(arguments, cause):
    np.save("x.npy", X)
    assert re.search(cause, refusal("run", save(NEGATE), *arguments))


def save_with_many_axes(file):
    np.lib.format.write_array_header_2_0(file, {"descr": "<f4", "fortran_order": True, "shape": (1,) * 65})


def save_truncated(file):
    np.save(file, X)
    file.truncate(file.tell() - 1)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: np.save(file, X.astype(np.float64)), "float64.*float32"),
        (lambda file: np.save(file, X.astype(np.complex64)), "c8"),
        (lambda file: np.save(file, np.array([{}])), r"\|O"),
        (lambda file: np.save(file, np.zeros(2, "f4,i4")), "records"),
        (lambda file: np.savez(file, x=X), "npz"),
        (lambda file: np.savetxt(file, X), "numpy.save"),
        (lambda file: None, "numpy.save"),
        (save_truncated, "24 bytes, but 23"),
        (save_with_many_axes, "more than 64 axes"),
    ],
)
def test_input_file_that_does_not_fit(write, cause):
    with Path("x.npy").open("wb") as file:
        write(file)
    assert re.search(f"'x.npy'.*{cause}", refusal("run", save(NEGATE), "-i", "x=x.npy"))


def test_index_out_of_range_names_the_node():
    np.save("ids.npy", np.array([0, 3]))
    assert "look_up" in refusal("run", save(LOOK_UP), "-i", "ids=ids.npy")


def test_failed_write_keeps_the_earlier_result():
    earlier = result(save(NEGATE), "--shape", "x=100000x3")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (earlier.nbytes // 2, earlier.nbytes // 2))

    run = call("run", "model.onnx", "--shape", "x=100000x3", "--seed", "1", "-o", "out", preexec_fn=limit_file_size)
    assert run.returncode == 1
    assert "cannot write 'out/y.npy'" in run.stderr
    assert [path.name for path in Path("out").iterdir()] == ["y.npy"]
    np.testing.assert_array_equal(np.load("out/y.npy"), earlier)
