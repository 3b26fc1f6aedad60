"""Operators that scan, sort, search or scatter. The long sweeps cross each size at which the algorithm changes."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support.command import first_input_options, refusal
from tests.support.comparing import DEVICE, WAVE_DEVICES, check, check_model, inspect, random
from tests.support.models.small import parse
from tests.support.onnx_graph import Graph

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
NUMBERS = [*INTEGERS, np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
FOLDS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def whole(*shape, dtype=np.float32, low=-3, high=4, seed=0):
    """Small whole numbers, which give ties and exact sums."""
    return random(*shape, dtype=np.int64, low=low, high=high, seed=seed).astype(dtype)


def exactly(graph, device=DEVICE):
    return check(graph, device, rtol=0, atol=0)


def add_top_k(graph, x, k, axis=-1, largest=1):
    ranks = np.unique(x.astype(np.float32) if x.dtype == ml_dtypes.bfloat16 else x, return_inverse=True)[1]
    order = np.argsort((-ranks if largest else ranks).reshape(x.shape), axis, stable=True).take(np.arange(k), axis)
    expected = [np.take_along_axis(x, order, axis), order]
    graph.case("TopK", x, graph.constant([k]), outputs=2, axis=axis, largest=largest, expected=expected)


def unique_results(x, axis, in_order):
    keys = x.astype(np.float32) if x.dtype == ml_dtypes.bfloat16 else x
    _, firsts, inverse, counts = np.unique(keys, True, True, True, axis)
    order = np.arange(len(firsts)) if in_order else np.argsort(firsts)
    return [x.take(firsts[order], axis), firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]


def detections(batch, classes, count, seed=0):
    corners = random(batch, count, 2, low=0, high=10 * count**0.5, seed=seed)
    sizes = random(batch, count, 2, low=1, high=40, seed=seed + 1)
    return np.concatenate([corners, corners + sizes], 2), whole(batch, classes, count, low=0, high=500, seed=seed) / 500


def test_running_sums_and_products():
    graph = Graph(opset=26)
    graph.case("CumSum", whole(3, 70, 9), graph.constant(1), exclusive=1, reverse=1)
    graph.case("CumSum", whole(2, 20_000, dtype=np.int64), graph.constant(-1, np.int32), reverse=1)
    graph.case("CumSum", whole(0, 4), graph.constant(1))
    x = whole(5000, dtype=np.float16, low=0, high=3)
    graph.case("CumSum", x, graph.constant(0), expected=np.cumsum(x, dtype=np.float32).astype(np.float16))
    x = whole(9000, dtype=np.uint64, low=0) * np.uint64(2) + np.uint64(1)
    graph.case("CumProd", x, graph.constant(0), expected=np.cumprod(x))
    exactly(graph)


def test_top_k():
    graph = Graph()
    graph.case("TopK", whole(1, 50_000, low=-9000, high=9000), graph.constant([50]), outputs=2)
    graph.case("TopK", whole(3, 1500, 2, dtype=np.int64), graph.constant([1100]), outputs=2, axis=1, largest=0)
    add_top_k(graph, np.float32([1, np.nan, np.inf, -0.0, 0, -np.inf, np.nan]), 6)
    add_top_k(graph, whole(3, 4), 0)
    add_top_k(graph, whole(0, 4), 2)
    exactly(graph)


def test_top_k_with_k_as_an_attribute():
    graph = Graph(opset=9)
    graph.case("TopK", whole(4, 5), outputs=2, k=2, axis=0)
    exactly(graph)


def test_routing_to_experts_sorts_in_one_kernel():
    graph = Graph()
    _, experts = graph.node_outputs("TopK", graph.node("Sigmoid", whole(16, 128)), graph.constant([8]), outputs=2)
    graph.output(experts)
    assert inspect(exactly(graph))["kernels"] == 2


def test_scatters_keep_the_last_update_or_fold_all():
    graph = Graph()
    indices = random(2, 3000, dtype=np.int32, low=-500, high=500)
    graph.case("ScatterElements", whole(3, 900), indices, whole(2, 3000, low=9, high=999), axis=1)
    graph.case("ScatterElements", whole(5, 4), whole(7, 3, dtype=np.int64), whole(7, 3, seed=1), reduction="max")
    # Most updates go to one index, so after sorting they span several blocks of the scan.
    crowded = np.maximum(random(20_000, 1, dtype=np.int64, low=-900, high=300), 0)
    graph.case("ScatterND", whole(400, 3), crowded, whole(20_000, 3), reduction="add")
    graph.case("ScatterND", whole(4, 5, 2), graph.constant([[1, 2], [3, -1], [1, 2]]), whole(3, 2), reduction="mul")
    graph.case("ScatterND", whole(4, 2), np.zeros((0, 1), np.int64), whole(0, 2))
    graph.case("ScatterND", whole(4, 2), np.int64([1, 1]), np.float32(9))
    rows = graph.node("Expand", random(2, 2000, 1, dtype=np.int64, low=0, high=90), graph.constant([2, 2000, 8]))
    graph.case("ScatterElements", whole(2, 100, 8), rows, whole(2, 2000, 8), axis=1, reduction="add")
    pooled = graph.node_outputs("MaxPool", random(1, 2, 64, 64), outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    graph.case("MaxUnpool", *pooled, kernel_shape=[2, 2], strides=[2, 2])
    exactly(graph)


def run_refusal(graph):
    folder = graph.write(Path("case"))
    return refusal("run", "--device", DEVICE, folder / "model.onnx", *first_input_options(folder))


@pytest.mark.parametrize(("updates", "wrong"), [(3, 2000), (3000, -2001)])
def test_a_scatter_out_of_range_is_an_error(updates, wrong):
    graph = Graph()
    indices = np.zeros((updates, 1), np.int64)
    indices[1] = wrong
    graph.case("ScatterND", whole(2000), indices, whole(updates), expected=whole(2000))
    assert "out of range" in run_refusal(graph)


@pytest.mark.parametrize("wrong", [-1, 5])
def test_a_sequence_length_out_of_range_is_an_error(wrong):
    graph = Graph()
    graph.case("ReverseSequence", whole(4, 2), np.int64([2, wrong]), expected=whole(4, 2))
    assert "out of range" in run_refusal(graph)


def test_lengths_depths_and_pads_may_be_data():
    graph = Graph()
    graph.case("ReverseSequence", whole(3, 5, 2), np.int64([5, 0, 2]), batch_axis=0, time_axis=1)
    graph.case("OneHot", whole(4, 3, dtype=np.int64), graph.node("ReduceMax", whole(200, dtype=np.int64)), whole(2))
    pads = graph.node("ArgMax", random(2, 3, 100)[..., 0].copy(), axis=1, keepdims=0)
    graph.case("Pad", whole(2, 5), pads, np.float32(7), np.int32([-1]))
    exactly(graph)


def test_shapes_follow_the_data_from_run_to_run():
    model = parse("""(float[3, 4000] x) => (int64[2, ?] places, float[?] positive, float[?] distinct) {
        zero = Constant<value = float {0}>()
        all = Constant<value = int64[1] {-1}>()
        places = NonZero(x)
        above = Greater(x, zero)
        flags = Reshape(above, all)
        positive = Compress(x, flags)
        distinct = Unique(x)
    }""")
    some = whole(3, 4000)
    check_model(model, {"x": some}, {"x": some * 0}, {"x": some[::-1].copy()}, rtol=0, atol=0)


def test_non_zero_and_compress_at_their_edges():
    graph = Graph()
    graph.case("NonZero", np.float32([np.nan, -0.0, 0, 1e-45, 2]), expected=np.int64([[0, 3, 4]]))
    graph.case("NonZero", np.bool_(True), expected=np.zeros((0, 1), np.int64))
    graph.case("NonZero", whole(2, 0, 3))
    graph.case("NonZero", graph.constant([[0, 2], [3, 0]]))
    graph.case("Compress", whole(2, 5, 3), np.bool_([0, 1, 1]), axis=-2)
    graph.case("Compress", whole(3, 2), graph.constant([1, 0, 1, 1], bool), axis=0)
    exactly(graph)


def test_unique():
    graph = Graph()
    graph.case("Unique", whole(40, 50, dtype=np.int64, low=-300, high=300), outputs=4, sorted=0)
    graph.case("Unique", whole(2, 70, 2, low=0, high=2), outputs=4, axis=-2)
    special = np.float32([np.nan, -0.0, 0, -np.nan, np.inf, 0])
    expected = [np.float32([-0.0, np.inf, np.nan]), [1, 4, 0], [2, 0, 0, 2, 1, 0], [3, 1, 2]]
    graph.case("Unique", special, outputs=4, expected=expected)
    graph.case("Unique", whole(0), outputs=4, expected=[whole(0), *[np.int64([])] * 3])
    graph.case("Unique", whole(3, 0), outputs=4, axis=0, expected=[whole(1, 0), [0], [0, 0, 0], [3]])
    graph.case("Unique", np.float32(3), outputs=4, expected=[np.float32([3]), [0], [0], [1]])
    exactly(graph)


def test_non_max_suppression():
    graph = Graph()
    boxes, scores = detections(2, 3, 1500)
    graph.case("NonMaxSuppression", boxes, scores, np.int64([2**63 - 1]), np.float32([0.3]), np.float32([0.5]))
    graph.case("NonMaxSuppression", *detections(1, 2, 100), graph.constant(9), center_point_box=1)
    graph.case("NonMaxSuppression", *detections(1, 2, 5), expected=np.zeros((0, 3), np.int64))
    boxes, scores = detections(1, 1, 3)
    scores[:] = [0.2, np.nan, 0.9]
    limits = [graph.constant(9), np.float32(1), np.float32(0.1)]
    graph.case("NonMaxSuppression", boxes, scores, *limits, expected=[[0, 0, 2], [0, 0, 0]])
    exactly(graph)


@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align_with_as_many_samples_as_pixels(opset):
    graph = Graph(opset)
    corners = random(20, 2, low=-10, high=40)
    regions = np.concatenate([corners, corners + random(20, 2, low=0, high=50)], 1)
    operands = [random(2, 3, 17, 20), regions, whole(20, dtype=np.int64, low=0, high=2)]
    for mode in ["avg", "max"]:
        graph.case("RoiAlign", *operands, mode=mode, output_height=3, output_width=2, spatial_scale=0.5)
    check(graph)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [*NUMBERS, np.bool_])
def test_every_type(dtype):
    graph = Graph(opset=24)
    x = whole(3, 1100, dtype=dtype, low=-100, high=100)
    if dtype in INTEGERS:
        x[0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    for k in [] if dtype == np.bool_ else [2, 700]:
        add_top_k(graph, x, k, largest=k == 2)
    graph.case("Unique", x, outputs=4, sorted=0, expected=unique_results(x, None, in_order=False))
    graph.case("NonZero", x, expected=np.nonzero(x))
    indices = random(3000, dtype=np.int64, low=0, high=1100)
    updates = whole(3000, dtype=dtype, low=-1, high=2)
    for name, fold in FOLDS.items():
        expected = x[1].copy()
        fold.at(expected, indices, updates)
        graph.case("ScatterElements", x[1], indices, updates, reduction=name, expected=expected)
    exactly(graph)


@pytest.mark.slow
@pytest.mark.parametrize("device", WAVE_DEVICES)
@pytest.mark.parametrize("length", [1, 2, 33, 65, 257, 1024, 1025, 4096, 4097, 16_384, 16_385, 140_000])
def test_every_method(device, length):
    graph = Graph()
    x = whole(2, length, low=-length, high=length)
    for k in {min(k, length) for k in [1, 8, 9, 256, 257, length]}:
        graph.case("TopK", x, graph.constant([k]), outputs=2)
    graph.case("CumSum", whole(2, length), graph.constant(1))
    graph.case("CumSum", whole(length, 16), graph.constant(0))
    graph.case("Unique", x % 50, outputs=4, axis=1, expected=unique_results(x % 50, 1, in_order=True))
    indices = random(length, 1, dtype=np.int64, low=0, high=700)
    for reduction in ["none", "add"]:
        graph.case("ScatterND", whole(700, 16), indices, whole(length, 16), reduction=reduction)
    graph.case("NonMaxSuppression", *detections(1, 2, length), graph.constant(300), graph.constant(0.2, np.float32))
    exactly(graph, device)


@pytest.mark.slow
def test_millions_of_elements():
    graph = Graph()
    x = whole(5_000_000, low=-(10**6), high=10**6)
    add_top_k(graph, x, len(x))
    graph.case("CumSum", whole(20_000_000, dtype=np.int32), graph.constant(0))
    graph.case("NonZero", whole(300, 200, 100))
    graph.case("ScatterElements", whole(10**6), x.astype(np.int64), whole(len(x)), reduction="add")
    exactly(graph)
