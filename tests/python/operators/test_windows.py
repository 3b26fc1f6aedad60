"""Convolutions, pools and Resize with random attributes, against ONNX Runtime."""

from random import Random

import ml_dtypes
import numpy as np
import pytest

from tests.support.comparing import check, random
from tests.support.onnx_graph import Graph

COORDINATES = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def draw_window(draw, dilates=True):
    """Draws a window's attributes, and spatial extents large enough for its kernel."""
    rank = draw.randint(1, 3)
    kernel = [draw.randint(1, 4) for _ in range(rank)]
    padding = draw.choice(["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    dilations = [draw.choice([1, 1, 2, 3]) if dilates and "SAME" not in padding else 1 for _ in kernel]
    extents = [(size - 1) * gap + draw.randint(1, 6) for size, gap in zip(kernel, dilations, strict=True)]
    return extents, {
        "kernel_shape": kernel,
        "strides": [draw.randint(1, 3) for _ in kernel],
        "dilations": dilations if dilates else None,
        "auto_pad": padding,
        "pads": [draw.randrange(size) for size in 2 * kernel] if padding == "NOTSET" else None,
    }


def add_conv(graph, draw):
    extents, attributes = draw_window(draw)
    groups, inputs, outputs = draw.randint(1, 3), draw.choice([1, 1, 2, 5]), draw.choice([1, 2, 7])
    weights = graph.constant(random(groups * outputs, inputs, *attributes["kernel_shape"]) / 4)
    bias = draw.choice([None, graph.constant(random(groups * outputs))])
    graph.case("Conv", random(draw.randint(1, 2), groups * inputs, *extents), weights, bias, group=groups, **attributes)


def add_conv_transpose(graph, draw):
    extents, attributes = draw_window(draw)
    groups, inputs, outputs = draw.randint(1, 3), draw.choice([1, 1, 2, 5]), draw.choice([1, 2, 7])
    if draw.random() < 0.5:
        attributes["output_padding"] = [draw.randrange(stride) for stride in attributes["strides"]]
    if draw.random() < 0.25:
        sizes = zip(extents, attributes["strides"], attributes["kernel_shape"], attributes["dilations"], strict=True)
        attributes["output_shape"] = [
            max((extent - 1) * stride + (size - 1) * gap + 1 + draw.randint(-3, stride - 1), 1)
            for extent, stride, size, gap in sizes
        ]
    weights = graph.constant(random(groups * inputs, outputs, *attributes["kernel_shape"]) / 4)
    bias = draw.choice([None, graph.constant(random(groups * outputs))])
    x = random(draw.randint(1, 2), groups * inputs, *extents)
    graph.case("ConvTranspose", x, weights, bias, group=groups, **attributes)


def add_pool(graph, draw):
    kind = draw.choice(["MaxPool", "AveragePool", "LpPool"])
    extents, attributes = draw_window(draw, graph.opset >= {"MaxPool": 10, "AveragePool": 19, "LpPool": 18}[kind])
    if graph.opset >= (18 if kind == "LpPool" else 10):
        attributes["ceil_mode"] = draw.randint(0, 1)
    if "SAME" in attributes["auto_pad"]:
        # With longer strides ONNX Runtime pads by a negative amount, or refuses.
        attributes["strides"] = list(map(min, attributes["strides"], attributes["kernel_shape"]))
    dtype = np.float32
    if kind == "AveragePool":
        attributes["count_include_pad"] = draw.randint(0, 1)
    elif kind == "LpPool":
        attributes["p"] = draw.randint(1, 3)
    elif graph.opset >= 8:
        attributes |= {"outputs": draw.randint(1, 2), "storage_order": draw.randint(0, 1)}
        dtype = draw.choice([np.float32, np.float64, np.int8, np.uint8] if graph.opset >= 12 else [np.float32])
    graph.case(kind, random(draw.randint(1, 2), draw.randint(1, 3), *extents, dtype=dtype, high=9), **attributes)


def add_resize(graph, draw):
    mode = draw.choice(["nearest", "linear", "cubic"] if graph.opset >= 11 else ["nearest", "linear"])
    rank = 2 if mode == "cubic" else draw.randint(2, 3)
    dtype = draw.choice([np.float32, np.float32, np.uint8, np.int32] if mode == "nearest" else [np.float32])
    x = random(draw.randint(1, 2), draw.choice([1, 3, 8]), *[draw.randint(3, 9) for _ in range(rank)], high=100)
    x = x.astype(np.int32).astype(dtype)
    scales = [1, 1, *draw.choices([1, 1.5, 1.7, 2, 3] + [0.4, 0.5, 0.75] * (graph.opset >= 10), k=rank)]
    if graph.opset < 9:
        graph.case("Upsample", x, scales=[float(scale) for scale in scales], mode=mode)
        return
    if graph.opset < 11:
        graph.case("Upsample" if graph.opset == 9 else "Resize", x, graph.constant(scales, np.float32), mode=mode)
        return
    newer = ["half_pixel_symmetric"] if graph.opset >= 19 else ["tf_half_pixel_for_nn"] if graph.opset < 13 else []
    attributes = {"mode": mode, "coordinate_transformation_mode": draw.choice(COORDINATES + newer)}
    attributes |= {"nearest_mode": draw.choice(ROUNDINGS), "extrapolation_value": 7.0}
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": draw.choice([-0.75, -0.5]), "exclude_outside": draw.randint(0, 1)}
    # ONNX Runtime does not crop an axis whose size is unchanged.
    sizes = [*x.shape[:2], *(draw.choice([size for size in range(1, 13) if size != old]) for old in x.shape[2:])]
    starts = [0, 0, *draw.choices([-0.25, 0, 0.3], k=rank)]
    ends = [1, 1, *draw.choices([0.6, 1, 1.25], k=rank)]
    # These two divide by the resized length, which ONNX Runtime rounds first and the standard does not.
    needs_whole_length = attributes["coordinate_transformation_mode"] in ("align_corners", "tf_crop_and_resize")
    by_size = needs_whole_length or draw.random() < 0.5
    if graph.opset >= 18:
        attributes["antialias"] = draw.randint(0, mode != "nearest")
        if draw.random() < 0.5:
            attributes["axes"] = list(range(2, x.ndim))
            scales, sizes, starts, ends = scales[2:], sizes[2:], starts[2:], ends[2:]
            policies = ["stretch", "not_larger", "not_smaller"]
            attributes["keep_aspect_ratio_policy"] = (
                draw.choice(policies) if by_size and not needs_whole_length else None
            )
    wanted = [graph.constant([] if by_size else scales, np.float32), *[graph.constant(sizes)] * by_size]
    graph.case("Resize", x, graph.constant(starts + ends, np.float32), *wanted, **attributes)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 28))])
@pytest.mark.parametrize("add", [add_conv, add_conv_transpose, add_pool, add_resize])
def test_drawn_attributes(add, seed):
    graph, draw = Graph(opset=[22, 10, 19, 7, 18, 9, 11][seed % 7]), Random(seed)
    for _ in range(8):
        add(graph, draw)
    check(graph, atol=1e-4)


def test_nearest_neighbours_at_ties_that_float_misses():
    graph = Graph(opset=19)
    for old, new, mode, rounding in [
        (7, 4, "asymmetric", "round_prefer_ceil"),
        (20, 14, "half_pixel", "round_prefer_floor"),
        (18, 21, "half_pixel", "round_prefer_floor"),
        (7, 11, "half_pixel_symmetric", "ceil"),
    ]:
        attributes = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
        graph.case("Resize", random(old), None, None, graph.constant([new]), **attributes)
    check(graph, rtol=0, atol=0)


def test_interpolated_integers_are_truncated_and_flat_areas_stay():
    graph = Graph()
    for dtype in [np.uint8, np.int8, np.int32]:
        x = random(1, 2, 5, 6, dtype=dtype, low=-120, high=120)
        graph.case("Resize", x, None, graph.constant([1, 1, 2, 4], np.float32), mode="linear")
        levels = np.arange(-128, 128).astype(dtype).reshape(1, 256, 1, 1)
        sizes = graph.constant([1, 256, 7, 11])
        flat = np.tile(levels, (1, 1, 7, 11))
        graph.case("Resize", np.tile(levels, (1, 1, 3, 5)), None, None, sizes, mode="cubic", expected=flat)
    check(graph)


def test_a_crop_that_keeps_the_size_still_crops():
    graph = Graph()
    x, region = np.array([0, 4, 8], np.float32), graph.constant([0.5, 1], np.float32)
    attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    graph.case("Resize", x, region, None, graph.constant([3]), expected=x / 2 + 4, **attributes)
    check(graph)


def test_scales_that_change_no_extent():
    graph = Graph()
    for scales in [[1.1, 1.2], [1.1, 2]]:
        graph.case("Resize", random(5, 4), None, graph.constant(scales, np.float32), mode="linear")
    check(graph)


def test_same_padding_counts_dilation():
    """ONNX Runtime refuses this in Conv and ignores the dilation in pools, so the reference gets explicit pads."""
    graph, x = Graph(), random(1, 2, 9)
    for kind, operands in [("Conv", [x, random(3, 2, 4)]), ("MaxPool", [x]), ("AveragePool", [x])]:
        window = {"kernel_shape": [4], "dilations": [2], "strides": [3]}
        (padded := Graph()).case(kind, *operands, pads=[2, 2], **window)
        graph.case(kind, *operands, auto_pad="SAME_LOWER", expected=padded.results().popitem()[1], **window)
    check(graph)


def test_empty_tensors():
    graph = Graph()
    x = random(0, 2, 5, 5)
    graph.case("Conv", x, random(4, 1, 3, 3), random(4), group=2)
    graph.case("ConvTranspose", x, random(2, 3, 3, 3), strides=[2, 2], expected=random(0, 3, 11, 11))
    graph.case("MaxPool", x, kernel_shape=[2, 2], outputs=2)
    graph.case("AveragePool", x, kernel_shape=[2, 2], pads=[1, 1, 1, 1])
    graph.case("GlobalAveragePool", x)
    graph.case("Resize", x, None, graph.constant([1, 1, 2, 2], np.float32), mode="linear")
    graph.case("Resize", random(1, 1, 2, 2), None, graph.constant([1, 1, 0.25, 2], np.float32), mode="cubic")
    bias = random(3)
    graph.case("Conv", random(1, 0, 4), random(3, 0, 2), bias, expected=np.tile(bias[:, None], (1, 1, 3)))
    # The pads remove everything that comes from the input, which leaves only the output padding.
    crop = {"strides": [3], "pads": [2, 0], "output_padding": [2]}
    graph.case("ConvTranspose", random(1, 1, 1), random(1, 3, 1), bias, expected=bias.reshape(1, 3, 1), **crop)
    check(graph)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float16, 4e-3), (ml_dtypes.bfloat16, 3e-2)])
def test_other_types(dtype, tolerance):
    graph = Graph(opset=22)
    x = random(1, 4, 6, 7)
    for kind, operands, attributes in [
        ("Conv", [x, random(6, 2, 3, 2) / 4, random(6)], {"group": 2, "dilations": [1, 2]}),
        ("Conv", [x, random(8, 1, 3, 3) / 4], {"group": 4, "auto_pad": "SAME_LOWER"}),
        ("ConvTranspose", [x, random(4, 5, 4, 3) / 4, random(5)], {"strides": [2, 1], "dilations": [1, 3]}),
        ("AveragePool", [x], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
        ("LpPool", [x], {"kernel_shape": [2, 3]}),
        ("GlobalLpPool", [x], {"p": 3}),
        ("MaxPool", [x], {"kernel_shape": [2, 2]}),
    ]:
        rounded = [operand.astype(dtype) for operand in operands]
        (exact := Graph()).case(kind, *(operand.astype(np.float32) for operand in rounded), **attributes)
        graph.case(kind, *rounded, expected=exact.results().popitem()[1].astype(dtype), **attributes)
    check(graph, rtol=tolerance, atol=tolerance)
