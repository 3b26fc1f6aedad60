"""Model, Session and Plan from Python."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.models.small import DIGITS, LOOK_UP, NEGATE, SEVEN, X, parse, save

SUM = "(float[3] x, float[3] before) => (float[3] y, float[3] after) { after = Add(x, before) y = Neg(after) }"
CACHE = """(float[n] x, float[m] past) => (float[?] present, float[1] y) {
    present = Concat<axis = 0>(past, x)
    y = ReduceSum(present)
}"""


@pytest.fixture
def load(reprise, device):
    return lambda graph: reprise.Model.from_bytes(device, parse(graph).SerializeToString())


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_a_model_describes_itself_and_runs(reprise, device):
    model = reprise.Model.load(device, DIGITS)
    assert [(each.name, each.type) for each in model.inputs] == [("image", "float32")]
    assert model.device == device
    assert reprise.Session(model).run({"image": np.load(SEVEN)})["probabilities"].argmax() == 7


@pytest.mark.parametrize(
    "given",
    [
        X,
        X[::-1],
        np.asfortranarray(X),
        np.broadcast_to(X[0], (4, 3)),
        X[:0],
        np.arange(12, dtype="f").reshape(2, 6)[:, ::2],
    ],
)
def test_any_layout_of_an_array(reprise, load, given):
    session = reprise.Session(load(NEGATE))
    np.testing.assert_array_equal(session.run({"x": given})["y"], -given, strict=True)


@pytest.mark.parametrize("name", ["bool", "int8", "uint8", "int16", "int32", "uint64", "float16", "double"])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_each_type_comes_back(reprise, load, name, shape):
    declared = f"{name}[3]" if shape else name
    session = reprise.Session(load(f"({declared} x) => ({declared} y) {{ y = Identity(x) }}"))
    np.testing.assert_array_equal(session.run({"x": np.ones(shape, name)})["y"], np.ones(shape, name), strict=True)


def test_a_type_that_numpy_lacks_passes_by_dlpack(reprise, load):
    narrow = reprise.Session(load("(float[2, 3] x) => (bfloat16[2, 3] y) { y = Cast<to = 16>(x) }"))
    widen = reprise.Session(load("(bfloat16[2, 3] x) => (float[2, 3] y) { y = Cast<to = 1>(x) }"))
    np.testing.assert_array_equal(widen.run({"x": narrow.run({"x": X})["y"]})["y"], X)


def test_results_are_the_callers(reprise, load):
    session = reprise.Session(load(NEGATE))
    first = session.run({"x": X})["y"]
    session.run({"x": X + 1})["y"][:] = 0
    del session
    gc.collect()
    np.testing.assert_array_equal(first, -X)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"x": X.astype(np.float64)}, "float64"),
        ({"x": X.tolist()}, "the input 'x' is of the type list"),
        ({"x": X.astype(">f4")}, "the input 'x'"),
        ({"x": np.array(["a"])}, "the input 'x'"),
        ({"x": X.T}, "'x'"),
        ({"z": X}, "'z'"),
    ],
)
def test_bad_inputs_are_named(reprise, load, inputs, words):
    with pytest.raises(reprise.Error, match=words) as caught:
        reprise.Session(load(NEGATE)).run(inputs)
    assert caught.value.code == reprise.ErrorCode.invalid_argument


def test_an_error_names_its_node(reprise, load):
    with pytest.raises(reprise.Error) as caught:
        reprise.Session(load(LOOK_UP)).run({"ids": np.array([0, 3])})
    assert "look_up" in caught.value.node


def test_state_grows_rewinds_and_resets(reprise, load):
    session = reprise.Session(load(CACHE), state={"present": "past"})
    assert session.run({"x": np.float32([1, 2]), "past": np.float32([])}) == {"y": 3}
    assert session.run({"x": np.float32([4])}) == {"y": 7}
    session.rewind(1)
    assert session.run({"x": np.float32([8])}) == {"y": 9}
    fixed = reprise.Session(load(SUM), state={"after": "before"})
    fixed.run({"x": X[0]})
    fixed.reset()
    np.testing.assert_array_equal(fixed.run({"x": X[1]})["y"], -X[1])


def test_nothing_compiles_after_a_warm_up(reprise, load):
    session, parts = reprise.Session(model := load(NEGATE)), []
    report = session.warm_up({"x": [(1, 4), 3]}, progress=parts.append)
    assert (parts[-1], report.compiled_kernels) == (1, model.compiled_kernels)
    for rows in range(1, 5):
        np.testing.assert_array_equal(session.run({"x": np.ones((rows, 3), "f")})["y"], -np.ones((rows, 3)))
    assert model.compiled_kernels == report.compiled_kernels > 0


def test_an_exception_in_a_callback_ends_the_warm_up(reprise, load):
    with pytest.raises(ZeroDivisionError):
        reprise.Session(load(NEGATE)).warm_up({"x": [(1, 4), 3]}, progress=lambda _: 1 / 0)


def test_device_tensors_are_read_and_written_in_place(reprise, device, load):
    session, stream = reprise.Session(load(NEGATE)), reprise.Stream(device)
    once = session.run({"x": OnlyDlpack(X)}, stream=stream)["y"]
    assert (once.type, once.shape) == ("float32", [2, 3])
    twice = session.run({"x": once}, outputs={"y": (memory := reprise.Memory.device(device, X.nbytes))})["y"]
    stream.download(memory, copy := np.empty_like(X))
    np.testing.assert_array_equal(copy, X)
    with pytest.raises(BufferError):
        np.from_dlpack(twice, copy=True)
    view = np.from_dlpack(twice)
    stream.upload(X * 2, memory)
    stream.wait()
    np.testing.assert_array_equal(view, X * 2)


def test_a_plan_changes_shape_and_its_arrays_outlive_it(reprise, device, load):
    plan = reprise.Session(load(NEGATE)).prepare_range({"x": [(2, 4), 3]})
    plan.resize({"x": [2, 3]})
    plan.input("x")[:] = X
    run, result = plan.replay(reprise.Stream(device)), plan.output("y")
    del plan
    run.wait()
    del run
    assert not result.flags.writeable
    np.testing.assert_array_equal(result, -X)


def test_a_plan_joins_a_graph_and_keeps_its_state(reprise, device, load):
    plan = reprise.Session(load(SUM), state={"after": "before"}).prepare()
    plan.input("x")[:] = X[0]
    plan.add_to(graph := reprise.Graph(device))
    executable, stream = graph.instantiate(), reprise.Stream(device)
    for _ in range(3):
        executable.replay(stream).wait()
    np.testing.assert_array_equal(plan.output("y"), -3 * X[0])


def test_a_compiled_model(reprise, device):
    reprise.compile_model(save(NEGATE), "compiled", arch="cpu", shapes={"x": [(1, 2), 3]})
    session = reprise.Session(reprise.Model.load(device, "compiled"))
    np.testing.assert_array_equal(session.run({"x": X})["y"], -X)
    with pytest.raises(reprise.Error, match="It holds"):
        session.run({"x": np.ones((3, 3), "f")})


def test_threads_may_share_a_session(reprise, load):
    session = reprise.Session(load(NEGATE))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: session.run({"x": X * k})["y"], range(200)))
    np.testing.assert_array_equal(results, [-X * k for k in range(200)])
