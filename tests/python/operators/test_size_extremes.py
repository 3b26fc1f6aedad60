"""Sizes whose formulas could overflow, lose their bounds or cost a cut, against ONNX Runtime."""

import numpy as np
import pytest

from tests.support.comparing import DEVICE, new_folder, random
from tests.support.models.small import parse
from tests.support.onnx_cases import DataSet, write_case
from tests.support.onnx_graph import run_onnxruntime
from tests.support.open_shapes import check_orders


def check(graph, *runs):
    model = parse(graph)
    write_case(folder := new_folder(), model, [DataSet(each, run_onnxruntime(model, each)) for each in runs])
    report = check_orders(folder, DEVICE, 1e-4, 1e-4)
    assert not report.faults, report.faults
    assert not report.wrong_sets, report.wrong_sets
    return report


def lengths(*extents):
    return [{"x": random(each)} for each in extents]


@pytest.mark.parametrize("operator", ["Add", "Mul"])
@pytest.mark.parametrize("limit", ["Size(x)", "Constant<value_int = 10>()"])
def test_a_while_loop_ends_where_its_iteration_number_says(operator, limit):
    graph = f"""(float[n] x) => (float[n] y) <int64 most = {{{2**63 - 1}}}, int64 two = {{2}}, bool start = {{1}}> {{
        limit = {limit}
        y = Loop(most, start, x) <body = body (int64 i, bool go, float[n] sum) => (bool on, float[n] next) {{
            j = {operator}(i, two)
            on = Less(j, limit)
            next = Add(sum, x)
        }}>
    }}"""
    assert not check(graph, *lengths(7, 6)).segments


@pytest.mark.parametrize(("scale", "multiplier"), [(2, 6364136223846793005), (1, 2**62), (2**31 - 1, 2**40)])
def test_a_hash_of_the_iteration_number_wraps(scale, multiplier):
    graph = f"""(float[n] x) => (float[n] y, int64[5] hashes)
        <int64 steps = {{5}}, int64 scale = {{{scale}}}, int64 multiplier = {{{multiplier}}}> {{
        y, hashes = Loop(steps, , x)
            <body = body (int64 i, bool go, float[n] sum) => (bool on, float[n] next, int64 h) {{
            on = Identity(go)
            next = Add(sum, x)
            scaled = Mul(i, scale)
            product = Mul(scaled, multiplier)
            h = Div(product, multiplier)
        }}>
    }}"""
    check(graph, *lengths(3))


@pytest.mark.parametrize("operator", ["Div", "Mod"])
def test_an_extent_divided_by_the_lowest_integer(operator):
    graph = f"(float[n] x) => (int64 y) <int64 lowest = {{{-(2**63)}}}> {{ n = Size(x) y = {operator}(n, lowest) }}"
    check(graph, *lengths(3, 4))


def test_a_loops_rows_turn_out_to_be_as_long_as_a_sum():
    graph = """(float[a] p, float[b] q, float[n] x) => (float[3, n] y) <int64 steps = {3}> {
        last, rows = Loop(steps, , x) <body = body (int64 i, bool go, float[n] s) => (bool on, float[n] t, float[n] r) {
            on = Identity(go)
            t = Add(s, x)
            r = Neg(t)
        }>
        both = Concat<axis = 0>(p, q)
        y = Add(rows, both)
    }"""
    runs = [{"p": random(a), "q": random(b), "x": random(a + b)} for a, b in [(9, 5), (10, 6), (11, 5)]]
    assert len(check(graph, *runs).plans) == 1


def test_an_extent_broadcasts_although_no_formula_shows_that_it_is_1():
    graph = """(float[a, b] p, float[c, d] q, float[5] x) => (float[5] y) <int64[1] list = {1}> {
        many = Size(p)
        fewer = Size(q)
        excess = Sub(many, fewer)
        shape = Reshape(excess, list)
        twos = ConstantOfShape<value = float[1] {2}>(shape)
        y = Add(twos, x)
    }"""
    check(graph, *({"p": random(3, n), "q": random(2, m), "x": random(5)} for n, m in [(3, 4), (3, 2)]))


@pytest.mark.parametrize("read_back", [False, True])
def test_a_short_window_far_into_a_tensor_takes_little_memory(read_back):
    # The host computes a product of an input, and leaves a sum to the device.
    bound = "ReduceSum" if read_back else "ReduceProd"
    graph = f"""(float[1000000, 1] x, int64[2] first, int64[2] last) => (float[?, ?] y) {{
        start = {bound}(first)
        end = {bound}(last)
        window = Slice(x, start, end)
        row = Transpose(window)
        y = MatMul(window, row)
    }}"""
    x, windows = random(1_000_000, 1), [(600_000, 3), (700_001, 3), (600_000, 5)]
    report = check(graph, *({"x": x, "first": np.array([at, 1]), "last": np.array([at + n, 1])} for at, n in windows))
    assert bool(report.segments) == read_back


def test_a_later_run_with_a_huge_size_meets_the_limit():
    graph = """(int64[2] shape) => (float[?] y) <int64[1] list = {1}> {
        ones = ConstantOfShape<value = int64[1] {1}>(shape)
        count = ReduceSum(ones)
        length = Reshape(count, list)
        y = ConstantOfShape(length)
    }"""
    valid = DataSet({"shape": np.array([2, 3])}, {"y": np.zeros(6, np.float32)})
    huge = DataSet({"shape": np.array([2**23, 2**23])}, valid.outputs)
    write_case(folder := new_folder(), parse(graph), [valid, huge])
    report = check_orders(folder, DEVICE, 0, 0)
    assert not report.faults, report.faults
    assert list(report.wrong_sets) == [1]
    assert "tensor_bytes" in report.wrong_sets[1]


@pytest.mark.parametrize(
    "loop",
    [
        """length = Loop(three, , n) <body = body (int64 i, bool go, int64[1] s) => (bool on, int64[1] t) {
            on = Identity(go)
            t = Add(s, n)
        }>
        sum = Identity(x)""",
        """length, sum = Loop(hundred, start, n, x)
            <body = body (int64 i, bool go, int64[1] s, float[?] u) => (bool on, int64[1] t, float[?] v) {
            on = Less(i, three)
            t = Add(s, n)
            v = Add(u, x)
        }>""",
        """length, sum = Loop(twelve, , zero, x)
            <body = body (int64 i, bool go, int64[1] s, float[?] u) => (bool on, int64[1] t, float[?] v) {
            on = Identity(go)
            t = Add(s, two)
            longer = Concat<axis = 0>(x, u)
            v = Neg(longer)
        }>""",
        """steps = Size(x)
        length, sum = Loop(steps, , zero, x)
            <body = body (int64 i, bool go, int64[1] s, float[?] u) => (bool on, int64[1] t, float[?] v) {
            on = Identity(go)
            t = Add(s, two)
            v = Add(u, x)
        }>""",
    ],
    ids=["on sizes", "while", "growing", "of open length"],
)
def test_a_size_that_a_loop_computes_needs_no_cut(loop):
    graph = f"""(float[n] x) => (float[?] y, float[?] sum) <int64 three = {{3}}, int64 twelve = {{12}},
        int64 hundred = {{100}}, bool start = {{1}}, int64[1] zero = {{0}}, int64[1] two = {{2}}> {{
        n = Shape(x)
        {loop}
        y = ConstantOfShape(length)
    }}"""
    report = check(graph, *lengths(5, 8, 7))
    assert (len(report.plans), report.segments) == (1, [])
