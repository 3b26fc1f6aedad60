"""Reprise inside the newest ONNX Runtime: what it claims, and how partitions work together."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support.cases.third_party import CASES
from tests.support.comparing import DEVICE, random
from tests.support.interpreter import run_python
from tests.support.models.sequences import SEQUENCE_MODELS, sequence_model
from tests.support.onnx_graph import Graph, open_onnxruntime
from tests.support.provider import check_case, open_session

pytestmark = pytest.mark.usefixtures("plugin")

both_providers = pytest.mark.parametrize("device_tensors", [False, True], ids=["host", "device"])


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 3]> test {graph}')


# Reprise runs nothing of ai.onnx.ml, so these nodes are the CPU provider's.
SAME = "ai.onnx.ml.Scaler<offset = [0.0], scale = [1.0]>"
MIXED = f"""(float[n, 6] x) => (float[?, ?] y, float[?, ?] z) {{
    waved = Sin(x)
    passed = {SAME}(waved)
    extents = Shape(x)
    as_floats = {SAME}(extents)
    shape = Cast<to = 7>(as_floats)
    zero = Constant<value_ints = [0]>()
    one = Constant<value_ints = [1]>()
    two = Constant<value_ints = [2]>()
    rows = Slice(shape, zero, one)
    unary = Tanh(passed)
    joined = Concat<axis = 1>(unary, passed, waved)
    rest = Constant<value_ints = [-1]>()
    turned = Concat<axis = 0>(rest, rows)
    folded = Reshape(joined, turned)
    cut = Slice(folded, one, rows, zero)
    repeats = Concat<axis = 0>(two, rows)
    y = Tile(cut, repeats)
    again = {SAME}(folded)
    z = Neg(again)
}}"""
LOOP = f"""(float[n, 6] x) => (float[?, ?] y, float[?, ?, ?] steps) {{
    count = Constant<value_int = 3>()
    start = Cos(x)
    y, steps = Loop(count, , start)<body = step(int64 i, bool go, float[?, 6] state)
            => (bool goes_on, float[?, 6] next, float[?, ?] row) {{
        goes_on = Identity(go)
        mixed = Add(state, x)
        passed = {SAME}(mixed)
        extents = Shape(state)
        as_floats = {SAME}(extents)
        shape = Cast<to = 7>(as_floats)
        flat = Flatten<axis = 0>(passed)
        folded = Reshape(flat, shape)
        next = Tanh(folded)
        zero = Constant<value_ints = [0, 0]>()
        cut = Slice(passed, zero, shape)
        joined = Concat<axis = 1>(cut, next)
        row = Tile(joined, shape)
    }}>
}}"""
LENGTHS = [3, 3, 20, 20, 3, 7, 20, 7, 7, 3] * 3


def expect_as_on_the_cpu(session, model, inputs):
    for actual, expected in zip(session.run(None, inputs), open_onnxruntime(model).run(None, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, strict=True)


def open_and_list(model, capfd, **options):
    """The session, the sizes of Reprise's partitions, and the whole log."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 1
    assert settings.enable_mem_pattern
    session = open_session(model.SerializeToString(), True, session_options=settings, device=DEVICE, **options)
    log = capfd.readouterr().err
    return session, [int(count) for count in re.findall(r"Reprise runs (\d+) nodes", log)], log


@both_providers
@pytest.mark.parametrize("case", CASES)
def test_cases_pass_on_our_kernels_alone(data, case, device_tensors):
    check_case(data / case, device=DEVICE, device_tensors=device_tensors)


@both_providers
@pytest.mark.parametrize(("graph", "partitions"), [(MIXED, 3), (LOOP, 3)], ids=["plain", "loop"])
def test_mixed_partitions_over_changing_shapes(graph, partitions, device_tensors, capfd):
    session, sizes, _ = open_and_list(model := parse(graph), capfd, device_tensors=device_tensors)
    assert len(sizes) == partitions
    for seed, length in enumerate(LENGTHS):
        expect_as_on_the_cpu(session, model, {"x": random(length, 6, seed=seed)})


def warnings_in(log):
    return re.findall(r"\[W:.*Reprise runs this model as (\d+) partitions.* these operators: (.*)\. The log", log)


# The first and the last node are the CPU provider's too, but lie outside Reprise's partitions.
AT_THE_ENDS = """(float[n, 6] x) => (float[n, 6] y) {{
    first = ai.onnx.ml.Binarizer(x)
    waved = Sin(first)
    passed = {}(waved)
    bent = Tanh(passed)
    y = ai.onnx.ml.Normalizer(bent)
}}"""
# ONNX Runtime offers this model once before it inlines the function, which Reprise then cannot take.
FUNCTION = '<domain: "own", opset_import: ["": 20]> Bend(a) => (b) { b = Cos(a) }'


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (MIXED, [("3", "ai.onnx.ml.Scaler (3 nodes)")]),
        (LOOP, [("3", "Loop (1 node), ai.onnx.ml.Scaler (2 nodes)")]),
        (AT_THE_ENDS.format(SAME), [("2", "ai.onnx.ml.Scaler (1 node)")]),
        (AT_THE_ENDS.format("Cos"), []),
        (AT_THE_ENDS.format("own.Bend") + FUNCTION, []),
    ],
    ids=["plain", "loop", "ends", "whole", "function"],
)
def test_one_warning_names_what_splits_a_model(graph, expected, capfd):
    model = parse(graph)
    model.opset_import.add(domain="own", version=1)
    assert warnings_in(open_and_list(model, capfd)[2]) == expected


def read_backs(graph, device_tensors, inputs):
    """Counts the read-backs in runs whose plans already exist. It needs a new process to set the log level."""
    onnx.save(parse(graph), "model.onnx")
    script = f"""
import sys, numpy as np, pathlib
from tests.support import provider
session = provider.open_session(pathlib.Path("model.onnx"), True, device="{DEVICE}", device_tensors={device_tensors})
for again in range(2):
    print("round", again, file=sys.stderr, flush=True)
    for n in (3, 20, 7):
        session.run(None, {inputs})
"""
    run = run_python(script, REPRISE_LOG="debug")
    assert run.returncode == 0, run.stderr
    return run.stderr.split("round 1")[1].count("read-back")


@both_providers
def test_shapes_need_no_read_back(device_tensors):
    inputs = '{"x": np.ones((n, 6), "f")}'
    assert read_backs(MIXED, device_tensors, inputs) == 0
    assert read_backs(LOOP, device_tensors, inputs) == 0
    assert read_backs("(float[n, 6] x) => (int64[2, ?] y) { y = NonZero(x) }", device_tensors, inputs) == 3


@both_providers
@pytest.mark.parametrize("graph", [MIXED, LOOP], ids=["plain", "loop"])
def test_concurrent_runs_of_one_session(graph, device_tensors):
    model = parse(graph)
    session = open_session(model.SerializeToString(), True, device=DEVICE, device_tensors=device_tensors)
    inputs = [{"x": random(length, 6, seed=seed)} for seed, length in enumerate(LENGTHS * 4)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: expect_as_on_the_cpu(session, model, each), inputs))


def test_a_branch_beside_a_cpu_node_does_not_split_a_partition(capfd):
    model = parse(f"""(float[4] x) => (float[4] y) {{
        a = Sin(x)  b = {SAME}(x)  c = Cos(a)  d = Add(b, c)  e = {SAME}(b)  y = Mul(d, e)
    }}""")
    session, sizes, log = open_and_list(model, capfd)
    assert sizes == [4]
    assert "the operator ai.onnx.ml.Scaler" in log
    expect_as_on_the_cpu(session, model, {"x": random(4)})


def test_control_flow_is_claimed_whole(capfd):
    model = parse(LOOP.replace(SAME, "Abs").replace("Cast<to = 7>", "Identity"))
    session, sizes, _ = open_and_list(model, capfd)
    assert sizes == [2]
    expect_as_on_the_cpu(session, model, {"x": random(5, 6)})


def test_types_that_reprise_lacks_stay_on_the_cpu(capfd):
    model = parse("""(float[n] x, string[2] words) => (float[n] y, string[2] same) {
        a = Neg(x)  text = Cast<to = 8>(a)  b = Cast<to = 1>(text)  y = Abs(b)
        list = SequenceConstruct(words)  same = ConcatFromSequence<axis = 0>(list)
    }""")
    session, sizes, _ = open_and_list(model, capfd)
    assert sizes == [1, 1]
    y, same = session.run(None, {"x": np.float32([1, -2]), "words": np.array(["a", "b"], object)})
    assert (y.tolist(), same.tolist()) == ([1, 2], ["a", "b"])


def old_training(g):
    scale = g.constant(np.ones(3, np.float32))
    g.case("BatchNormalization", random(2, 3, 4), scale, scale, scale, scale, outputs=5)


def many_samples(g):
    boxes = np.float32([[0, 0, 3, 3]])
    g.case("RoiAlign", random(1, 1, 4, 4), boxes, np.int64([0]), sampling_ratio=1100)


@pytest.mark.parametrize(("build", "cause"), [(old_training, "training mode"), (many_samples, "limit of 1024")])
def test_a_form_that_cannot_be_lowered_is_not_claimed(build, cause, capfd):
    build(g := Graph(opset=13))
    model = g.model()
    if build is old_training:
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    session, sizes, log = open_and_list(model, capfd)
    assert not sizes
    assert cause in log
    expect_as_on_the_cpu(session, model, g.inputs)


def test_a_node_past_a_limit_is_claimed_once_that_is_raised(capfd):
    (g := Graph()).case("Neg", random(*[1] * 32, 2))
    _, sizes, log = open_and_list(g.model(), capfd)
    assert not sizes
    assert "limit_rank" in log
    session, sizes, _ = open_and_list(g.model(), capfd, limit_rank=33)
    assert sizes == [1]
    expect_as_on_the_cpu(session, g.model(), g.inputs)


@both_providers
def test_a_bad_index_names_its_node_and_the_session_goes_on(device_tensors):
    model = parse("(int64[n] i) => (float[n] y) <float[3] t = {10, 20, 30}> { [look_up] y = Gather(t, i) }")
    session = open_session(model.SerializeToString(), device=DEVICE, device_tensors=device_tensors)
    for count in (2, 100):
        with pytest.raises(Exception, match=r"look_up.*out of range"):
            session.run(None, {"i": np.full(count, 3)})
        assert session.run(None, {"i": np.full(count, -1)})[0].tolist() == [30] * count


@both_providers
def test_an_initializer_can_be_overridden_and_a_tensor_can_be_empty(device_tensors):
    model = parse("(float[n] x, float gain) => (float[n] y) <float gain = {2}> { y = Mul(x, gain) }")
    session = open_session(model.SerializeToString(), device=DEVICE, device_tensors=device_tensors)
    x = np.float32([1, 2])
    assert session.run(None, {"x": x})[0].tolist() == [2, 4]
    assert session.run(None, {"x": x, "gain": np.array(3, np.float32)})[0].tolist() == [3, 6]
    assert session.run(None, {"x": x[:0]})[0].shape == (0,)


def test_an_initializer_that_is_not_overridden_is_a_weight():
    """Only constants are measured for 16 bits: these would overflow as an input, which a matmul rounds."""
    model = parse("(float[n, 40] x, float[40, 40] w) => (float[n, 40] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(large := 1e6 * random(40, 40), "w"))
    session = open_session(model.SerializeToString(), device=DEVICE, precision="fp16")
    x, own = random(3, 40), random(40, 40, seed=1)
    for _ in range(2):
        np.testing.assert_allclose(session.run(None, {"x": x})[0], x @ large, atol=20)
        own += 1
        error = np.abs(session.run(None, {"x": x, "w": own})[0] - x @ own).max()
        assert 1e-4 < error < 0.05


@both_providers
def test_an_optional_input_may_be_left_out(device_tensors):
    model = parse("""(float[2] x, optional(float[2]) bias) => (float[2] y) {
        has = OptionalHasElement(bias)  minus = Neg(x)
        y = If(has) <then_branch = add () => (float[2] a) { b = OptionalGetElement(bias)  a = Add(minus, b) },
                     else_branch = keep () => (float[2] c) { c = Identity(minus) }>
    }""")
    session = open_session(model.SerializeToString(), device=DEVICE, device_tensors=device_tensors)
    x = np.float32([1, 2])
    for given, expected in [({}, [-1, -2]), ({"bias": 3 * x}, [2, 4]), ({"bias": None}, [-1, -2])]:
        assert session.run(None, {"x": x, **given})[0].tolist() == expected


@pytest.mark.parametrize("name", SEQUENCE_MODELS)
def test_sequences_inside_a_model_stay_in_one_partition(name, capfd):
    _, sizes, _ = open_and_list(model := sequence_model(name), capfd)
    assert len(sizes) == 1
    session = open_session(model.SerializeToString(), device=DEVICE)
    if name in ("listed", "mapped", "appended", "optional_in_loop"):
        expect_as_on_the_cpu(session, model, {"x": random(3, 6)})


def test_sequences_at_a_models_ends_stay_on_the_cpu(capfd):
    model = parse("""(seq(float[2]) given) => (seq(float[]) parts) {
        joined = ConcatFromSequence<axis = 0>(given)  a = Neg(joined)
        inner = SplitToSequence(a)  b = ConcatFromSequence<axis = 0>(inner)
        listed = SequenceConstruct(b)  parts = SequenceInsert(listed, a)
    }""")
    session, sizes, _ = open_and_list(model, capfd)
    assert sizes == [3]
    (parts,) = session.run(None, {"given": [np.float32([1, 2]), np.float32([3, 4])]})
    assert [part.tolist() for part in parts] == [[-1, -2, -3, -4]] * 2


def test_float8_inside_a_model(capfd):
    model = parse("""(float[n] x) => (float[n] y) <float scale = {0.5}, float8e4m3fn zero = {0}> {
        codes = QuantizeLinear(x, scale, zero)  y = DequantizeLinear(codes, scale, zero) }""")
    session, sizes, _ = open_and_list(model, capfd)
    assert sizes == [2]
    expect_as_on_the_cpu(session, model, {"x": 200 * random(50)})


def test_external_data_and_functions():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20, "local": 1]>
        test (float[n, 40] x) => (float[n, 40] y) { a = MatMul(x, w)  y = local.Twice(a) }
        <domain: "local", opset_import: ["": 20]> Twice (a) => (b) { b = Add(a, a) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(w := random(40, 40), "w"))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.bin")
    (y,) = open_session(Path("model.onnx"), device=DEVICE).run(None, {"x": (x := random(3, 40))})
    np.testing.assert_allclose(y, 2 * x @ w, 1e-4, 1e-4)
