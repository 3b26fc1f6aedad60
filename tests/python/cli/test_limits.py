"""A small file that asks for too much is refused under a cap on memory and time, and a limit can be raised."""

import numpy as np
import onnx
import pytest

from tests.support.command import capped_refusal, reprise
from tests.support.models.small import save

HEAD = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]> test (float[2] x) => (float[2] y)'
FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'


def save_functions(depth, calls):
    """Each function calls the next `calls` times, and the last adds 1."""
    body = " ".join(f"v{i + 1} = local.F{{0}}(v{i})" for i in range(calls))
    levels = [f"{FUNCTION} F{level} (v0) => (v{calls}) {{ {body.format(level + 1)} }}" for level in range(depth)]
    last = f"{FUNCTION} F{depth} (x) => (y) {{ one = Constant<value_float = 1.0>() y = Add(x, one) }}"
    onnx.save(onnx.parser.parse_model(f"{HEAD} {{ y = local.F0(x) }} {' '.join(levels)} {last}"), "model.onnx")
    return "model.onnx"


def save_loop(steps, condition="Identity(go)"):
    """Each step adds 1. With 0 steps, it has no trip count."""
    most = "steps" if steps else '""'
    return save(f"""(float[2] x) => (float[2] y) <int64 steps = {{{steps}}}, bool yes = {{1}}, float one = {{1}}> {{
        [count] y = Loop({most}, yes, x) <body = step (int64 i, bool go, float[2] v) => (bool more, float[2] w) {{
            w = Add(v, one)
            least = ReduceMin<keepdims = 0>(w)
            more = {condition}
        }}>
    }}""")


def save_constant_matmul(size):
    return save(f"""(float[2] x) => (float[2] y) <int64[2] shape = {{{size}, {size}}}> {{
        ones = ConstantOfShape<value = float[1] {{1}}>(shape)
        [square] product = MatMul(ones, ones)
        most = ReduceMax<keepdims = 0>(product)
        y = Add(x, most)
    }}""")


def save_expansion(rows):
    return save(f"""(float[2] x) => (float[2] y) <int64[2] shape = {{{rows}, 2}}, int64[1] axes = {{0}}> {{
        [grow] rows = Expand(x, shape)
        y = ReduceSum<keepdims = 0>(rows, axes)
    }}""")


def save_axes(rank):
    return save(f"""(float[2] x) => (float[2] y) <int64[1] count = {{{rank - 1}}}> {{
        ones = ConstantOfShape<value = int64[1] {{1}}>(count)
        own = Shape(x)
        shape = Concat<axis = 0>(ones, own)
        [deepen] deep = Reshape(x, shape)
        y = Reshape(deep, own)
    }}""")


def save_branches(depth):
    inner = "y0 = Neg(x)"
    for level in range(depth):
        inner = f"""y{level + 1} = If(yes) <then_branch = a () => (float[2] y{level}) {{ {inner} }},
                                            else_branch = b () => (float[2] z) {{ z = Identity(x) }}>"""
    return save(f"(float[2] x) => (float[2] y) <bool yes = {{1}}> {{ {inner} y = Identity(y{depth}) }}")


@pytest.mark.parametrize(
    ("limit", "write"),
    [
        pytest.param("nodes", lambda: save_functions(40, 2), id="doubling_functions"),
        pytest.param("nesting", lambda: save_functions(5000, 1), id="deep_functions"),
        pytest.param("rank", lambda: save_axes(1_000_000), id="axes"),
        pytest.param("tensor_bytes", lambda: save_expansion(2**40), id="expansion"),
        pytest.param("folded_bytes", lambda: save_constant_matmul(30_000), id="constant_matmul"),
        pytest.param("loop_iterations", lambda: save_loop(2**62), id="long_loop"),
        pytest.param("loop_iterations", lambda: save_loop(0), id="endless_loop"),
    ],
)
def test_the_defaults_refuse(limit, write):
    assert f"--limit {limit}=N" in capped_refusal("run", write())


def test_a_function_that_calls_itself():
    text = f"{HEAD} {{ y = local.F(x) }} {FUNCTION} F (x) => (y) {{ [again] y = local.F(x) }}"
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    assert "again" in capped_refusal("run", "model.onnx", "--limit", "nesting=1000000")


def test_a_file_of_too_many_nodes():
    model = onnx.parser.parse_model(f"{HEAD} {{ y = Neg(x) }}")
    model.graph.MergeFromString(onnx.GraphProto(node=[onnx.NodeProto(op_type="Neg")]).SerializeToString() * 600_000)
    onnx.save(model, "model.onnx")
    assert "--limit nodes=N" in capped_refusal("run", "model.onnx")


@pytest.mark.parametrize(
    ("limit", "low", "high", "write", "expected"),
    [
        pytest.param("nodes", 50, 500, lambda: save_functions(5, 2), [33, 34], id="nodes"),
        pytest.param("nesting", 64, 101, lambda: save_functions(100, 1), [2, 3], id="functions"),
        pytest.param("nesting", 7, 8, lambda: save_branches(8), [-1, -2], id="subgraphs"),
        pytest.param("rank", 39, 40, lambda: save_axes(40), [1, 2], id="rank"),
        pytest.param("tensor_bytes", 799, 800, lambda: save_expansion(100), [100, 200], id="tensor_bytes"),
        pytest.param("folded_bytes", 10**4, 10**6, lambda: save_constant_matmul(100), [101, 102], id="folded_bytes"),
        pytest.param("loop_iterations", 29, 30, lambda: save_loop(30), [31, 32], id="counted_loop"),
        pytest.param("loop_iterations", 29, 30, lambda: save_loop(30, "Less(one, least)"), [31, 32], id="driven_loop"),
    ],
)
def test_a_limit_is_the_callers_to_set(limit, low, high, write, expected):
    np.save("x.npy", np.array([1, 2], np.float32))
    command = ["run", write(), "-i", "x=x.npy", "-o", "out", "--limit"]
    assert f"past the limit {limit}={low};" in capped_refusal(*command, f"{limit}={low}")
    reprise(*command, f"{limit}={high}")
    np.testing.assert_array_equal(np.load("out/y.npy"), expected)


def test_a_loop_that_data_never_ends_is_stopped_and_named():
    np.save("x.npy", np.array([1, 2], np.float32))
    model = save_loop(0, "Less(one, least)")
    assert "node count (Loop)" in capped_refusal("run", model, "-i", "x=x.npy", "--limit", "loop_iterations=1000")
