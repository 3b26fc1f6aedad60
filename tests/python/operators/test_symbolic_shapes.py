"""The operators that lower to primitives, at many sizes in one session. One plan must serve each bucket."""

import numpy as np
import pytest

from tests.support.bucket_plans import check_sizes
from tests.support.comparing import random

# In two buckets: both ends of each, and odd and even sizes.
LENGTHS = [16, 9, 13, 10, 17, 32, 23, 30]
# In two more.
FROM_ZERO = [0, 1, *LENGTHS]
# In two combinations of buckets. The first pair is equal, and the next, in the same buckets, is not.
IMAGES = [(16, 16), (9, 12), (15, 10), (11, 13), (17, 9), (32, 16), (22, 15), (27, 14)]
# In four.
PAIRS = [(4, 4), (2, 3), (4, 2), (1, 1), (1, 17), (1, 32), (5, 9), (8, 16), (7, 11)]
END = 2**63 - 1


def extent(g, x, axis):
    """As a list of one number."""
    return g.node("Shape", x, start=axis, end=axis + 1)


def joined(g, *parts):
    return g.node("Concat", *(each if isinstance(each, str) else g.constant([each]) for each in parts), axis=0)


def scalar(g, listed):
    return g.node("Squeeze", listed)


def floats(g, *values):
    return g.constant(values, np.float32)


def test_shapes_that_are_computed_from_shapes():
    def build(g, rows, length):
        x = g.input(random(rows, length, 6))
        n, m = extent(g, x, 0), extent(g, x, 1)
        g.case("Reshape", x, joined(g, g.node("Mul", n, m), 2, -1))
        g.case("Reshape", x, g.constant([0, -1, 3]))
        g.case("Flatten", x, axis=2)
        g.case("Expand", g.constant(random(6)), joined(g, m, 1))
        g.case("Tile", x, joined(g, 2, 1, n))
        g.case("ConstantOfShape", joined(g, g.node("Add", n, m), 2))
        g.case("OneHot", g.constant([0, -1, 100]), scalar(g, m), floats(g, 0, 1))
        g.case("Size", x)
        g.case("Trilu", g.node("Transpose", x, perm=[2, 0, 1]), g.constant(1))
        g.case("EyeLike", g.node("Flatten", x))

    check_sizes(build, PAIRS, 4)


def test_ranges():
    def build(g, length):
        n = scalar(g, extent(g, g.input(random(length)), 0))
        g.case("Range", g.constant(0), n, g.constant(1))
        g.case("Range", n, g.constant(-2), g.constant(-3))
        g.case("Range", g.constant(0, np.float32), g.node("Cast", n, to=1), g.constant(1, np.float32))
        g.case("Range", g.constant(0.5, np.float32), g.node("Cast", n, to=1), g.constant(1, np.float32))

    check_sizes(build, FROM_ZERO, 4)


def test_slices():
    def build(g, length):
        x = g.input(random(length, 3))
        n = extent(g, x, 0)
        for start, end, step in [(0, END, 2), (1, -1, 1), (-1, -END - 1, -3), (-1, END, 1), (0, 1, 1), (0, END, END)]:
            g.case("Slice", x, *(g.constant([each]) for each in (start, end, 0, step)))
        g.case("Slice", g.constant(random(32, 2)), g.constant([0]), n)
        g.case("Slice", x, g.node("Div", n, g.constant([2])), n)

    check_sizes(build, FROM_ZERO, 4)


def test_gathers():
    def build(g, length):
        x = g.input(random(length, 3))
        for indices in (-1, [0, 2, 4], [-1, -2], [0, -1], [-3, -3, -1, -1], [5, 1, 2]):
            g.case("Gather", x, g.constant(indices))
        indices = g.input(random(length, 1, dtype=np.int64, low=-3, high=3))
        g.case("GatherElements", x, indices, axis=1)
        g.case("GatherND", x, indices, batch_dims=1)
        g.case("GatherND", x, indices)
        g.case("ReverseSequence", x, np.array([length, 1, 4]))

    check_sizes(build, LENGTHS, 2)


def test_splits_and_joins():
    def build(g, length):
        x = g.input(random(length, 3))
        first, second = g.node_outputs("Split", x, outputs=2, num_outputs=2)
        g.case("Concat", second, x, first, axis=0)
        g.case("Split", x, outputs=3, num_outputs=3)
        g.case("Split", x, joined(g, 2, g.node("Sub", extent(g, x, 0), g.constant([2]))), outputs=2)

    check_sizes(build, LENGTHS, 2)


def test_blocks_of_space_and_depth():
    def build(g, height, width):
        x = g.input(random(1, 4, 2 * height, 2 * width))
        g.case("SpaceToDepth", x, blocksize=2)
        g.case("DepthToSpace", x, blocksize=2)

    check_sizes(build, IMAGES, 2)


def test_pads():
    def build(g, length):
        x = g.input(random(2, length))
        # As models do before they split a sequence into blocks. For some lengths this pads nothing.
        to_eights = g.node("Mod", g.node("Neg", extent(g, x, 1)), g.constant([8]))
        for mode in ("constant", "reflect", "edge", "wrap"):
            g.case("Pad", x, g.constant([0, 3, 0, 2]), mode=mode)
            g.case("Pad", x, joined(g, 0, 0, 0, to_eights), mode=mode)
        g.case("Pad", x, g.constant([1, -2, 0, 1]))
        g.case("CenterCropPad", x, g.constant([3, 40]))
        g.case("CenterCropPad", x, g.constant([1, 5]))

    check_sizes(build, LENGTHS, 2)


def test_reductions_and_norms():
    def build(g, rows, length):
        x = g.input(random(rows, 4, length))
        scales = g.constant(random(4))
        for operator in ("ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp"):
            g.case(operator, x, g.constant([0, 2]))
        g.case("ArgMax", x, axis=2, select_last_index=1)
        g.case("Softmax", x)
        g.case("InstanceNormalization", x, scales, scales)
        g.case("GroupNormalization", x, scales, scales, num_groups=2)
        g.case("LayerNormalization", x, random(length))

    check_sizes(build, PAIRS, 4)


def test_means_of_float16():
    def build(g, length):
        g.case("ReduceMean", random(3, length, dtype=np.float16), g.constant([1]))

    check_sizes(build, LENGTHS, 2, tolerance=1e-3)


def test_matmuls():
    def build(g, batch, length):
        x = g.input(random(batch, length, 8))
        square = g.node("MatMul", x, g.node("Transpose", x, perm=[0, 2, 1]))
        g.case("MatMul", square, x)
        g.case("MatMul", x, g.constant(random(8, 5)))
        g.case("MatMul", random(3, length), x)

    check_sizes(build, [*PAIRS, (0, 3), (0, 4)], 5)


WINDOWS = [
    {"strides": [2, 3]},
    {"strides": [2, 2], "pads": [1, 0, 1, 2]},
    {"strides": [2, 3], "auto_pad": "SAME_UPPER"},
    {"strides": [3, 2], "auto_pad": "SAME_LOWER"},
]


def test_convolutions():
    def build(g, height, width):
        x = g.input(random(1, 4, height, width))
        for window in WINDOWS:
            g.case("Conv", x, g.constant(random(6, 4, 3, 3)), g.constant(random(6)), **window)
        g.case("Conv", x, g.constant(random(4, 1, 3, 3)), group=4, dilations=[2, 1], pads=[2, 1, 2, 1], strides=[2, 1])
        g.case("Conv", x, g.constant(random(4, 4, 1, 2)), strides=[2, 2], auto_pad="SAME_UPPER")

    check_sizes(build, IMAGES, 2)


def test_a_strided_result_may_have_one_element():
    def build(g, length):
        x = g.node("Conv", random(1, 2, length), g.constant(random(2, 2, 3)), strides=[2], pads=[1, 1])
        g.case("MaxPool", g.node("Relu", x), kernel_shape=[2], strides=[2], auto_pad="SAME_UPPER")

    check_sizes(build, [1, 2, 3, 4, 5, 8], 3)


def test_pools():
    def build(g, height, width):
        x = g.input(random(1, 2, height, width))
        for window in [*WINDOWS, {"strides": [2, 3], "pads": [1, 1, 1, 2], "ceil_mode": 1}]:
            g.case("MaxPool", x, kernel_shape=[3, 3], **window)
            for counts_pads in (0, 1):
                g.case("AveragePool", x, kernel_shape=[3, 3], count_include_pad=counts_pads, **window)
        g.case("AveragePool", x, kernel_shape=[2, 3], dilations=[3, 2], pads=[1, 2, 1, 1], strides=[2, 1])
        g.case("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, outputs=2)
        g.case("GlobalAveragePool", x)

    check_sizes(build, IMAGES, 2)


def test_transposed_convolutions():
    def build(g, height, width):
        x, weights = g.input(random(1, 4, height, width)), random(4, 3, 4, 3)
        g.case("ConvTranspose", x, g.constant(weights), strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[0, 1])
        g.case("ConvTranspose", x, g.constant(weights), strides=[3, 1], auto_pad="SAME_UPPER")
        g.case("ConvTranspose", x, weights, strides=[2, 3], dilations=[1, 2], pads=[1, 0, 2, 1])

    check_sizes(build, IMAGES, 2)


def test_columns_to_an_image():
    def build(g, length):
        image = joined(g, extent(g, g.input(random(length)), 0), 3)
        columns = random(1, 6, 2 * ((length - 1) // 2 + 1))
        g.case("Col2Im", columns, image, g.constant([3, 2]), strides=[2, 1], pads=[1, 0, 1, 0])

    check_sizes(build, LENGTHS, 2)


COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing(mode):
    def build(g, height, width):
        x = g.input(random(1, 2, height, width))
        for coordinates in COORDINATES:
            options = {"mode": mode, "coordinate_transformation_mode": coordinates}
            g.case("Resize", x, None, floats(g, 1, 1, 2, 3), **options)
            g.case("Resize", x, None, None, g.constant([1, 2, 41, 7]), **options)
        g.case("Resize", x, None, floats(g, 1, 1, 0.5, 1.25), mode=mode)
        doubled = g.node("Mul", g.node("Shape", x), g.constant([1, 1, 2, 2]))
        g.case("Resize", x, None, None, doubled, mode=mode)

    check_sizes(build, IMAGES, 2)


def test_resizing_a_region():
    def build(g, height, width):
        region, sizes = floats(g, 0, 0, 0.1, -0.2, 1, 1, 0.8, 1.3), g.constant([1, 2, 5, 7])
        options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
        g.case("Resize", random(1, 2, height, width), region, None, sizes, mode="linear", **options)

    check_sizes(build, IMAGES, 2)


def test_exact_scales_and_whole_float_bounds_make_no_new_symbol():
    def build(g, length):
        x = g.input(random(1, 1, length))
        for scale in (300, 0.5, 1.25):
            g.case("Resize", x, None, floats(g, 1, 1, scale))
        limit = g.node("Cast", scalar(g, extent(g, x, 2)), to=1)
        g.case("Range", g.constant(1, np.float32), limit, g.constant(2, np.float32))

    for plan in check_sizes(build, LENGTHS, 2).plans:
        assert "Resize" not in plan
        assert "Range" not in plan


def test_a_size_from_float_arithmetic_has_buckets_of_its_own():
    def build(g, length):
        g.case("Resize", random(1, 1, 2, length), None, floats(g, 1, 1, 1, 0.7), mode="linear")

    # The results have 11 to 16 elements, and then 17 to 22.
    check_sizes(build, [17, 24, 20, 23, 25, 32, 30], 2)


def test_antialiasing():
    def build(g, length):
        g.case("Resize", random(1, 1, 2, length), None, None, g.constant([1, 1, 2, 4]), mode="linear", antialias=1)

    # The filter reaches 5 to 8 elements to each side.
    check_sizes(build, [17, 32, 20, 21, 27], 1)


def test_scales_that_are_computed_from_shapes():
    def build(g, height, width):
        x = g.input(random(1, 2, height, width))
        ratios = g.node("Div", floats(g, 64, 64), g.node("Cast", g.node("Shape", x, start=2), to=1))
        g.case("Resize", x, None, g.node("Concat", floats(g, 1, 1), ratios, axis=0), mode="linear")

    check_sizes(build, IMAGES, 2)


def test_a_skip_connection():
    def build(g, height, width):
        x = g.input(random(1, 8, height, width))
        small = g.node("Conv", x, g.constant(random(8, 8, 3, 3)), strides=[2, 2], pads=[1, 1, 1, 1])
        g.case("Add", g.node("Resize", small, None, None, g.node("Shape", x), mode="linear"), x)

    check_sizes(build, IMAGES, 2)


HEADS, GROUPS, WIDTH = 4, 2, 16
# Batch, new tokens and past tokens: prompts, steps of one token, and chunks, in four combinations of buckets.
STEPS = [(1, 9, 0), (1, 16, 0), (1, 1, 9), (1, 1, 16), (1, 1, 17), (1, 1, 32), (2, 3, 5), (4, 4, 8), (3, 2, 6)]


def tokens(batch, length, heads, seed):
    return random(batch, length, heads * WIDTH, seed=seed)


def test_attention_with_a_mask_and_a_past():
    def build(g, batch, length, past):
        parts = [tokens(batch, length, heads, seed) for seed, heads in enumerate((HEADS, GROUPS, GROUPS))]
        pasts = [random(batch, GROUPS, past, WIDTH, seed=seed) for seed in range(2)]
        mask = random(batch, 1, length, past + length)
        g.case("Attention", *parts, mask, *pasts, outputs=3, q_num_heads=HEADS, kv_num_heads=GROUPS, is_causal=1)

    check_sizes(build, STEPS, 4, opset=23)


def test_multi_head_attention_with_a_mask_and_a_past():
    def build(g, batch, length, past):
        parts = [tokens(batch, length, HEADS, seed) for seed in range(3)]
        pasts = [random(batch, HEADS, past, WIDTH, seed=seed) for seed in range(2)]
        mask = (np.arange(past + length) % 3 != np.arange(batch)[:, None] + 1).astype(np.int32)
        operands = [*parts, None, mask, None, *pasts]
        g.case("com.microsoft.MultiHeadAttention", *operands, outputs=3, num_heads=HEADS, unidirectional=1)

    check_sizes(build, STEPS, 4)


def angles(g):
    turns = random(64, WIDTH // 2)
    return [g.constant(np.cos(turns)), g.constant(np.sin(turns))]


def grouped_query_attention(g, length, past, held):
    parts = [tokens(1, length, heads, seed) for seed, heads in enumerate((HEADS, GROUPS, GROUPS))]
    # The rows of a shared buffer that are not in use are unspecified, unless they start as zeros.
    is_used = (np.arange(held) < past)[:, None]
    pasts = [random(1, GROUPS, held, WIDTH, seed=seed) * is_used for seed in range(2)]
    lengths = [np.array([past + length - 1], np.int32), np.array(past + length, np.int32)]
    options = {"num_heads": HEADS, "kv_num_heads": GROUPS, "do_rotary": 1}
    g.case("com.microsoft.GroupQueryAttention", *parts, *pasts, *lengths, *angles(g), outputs=3, **options)


def test_group_query_attention_with_a_growing_cache():
    steps = [step[1:] for step in STEPS]
    check_sizes(lambda g, length, past: grouped_query_attention(g, length, past, past), steps, 4)


def test_group_query_attention_fills_a_shared_buffer_with_one_plan():
    check_sizes(lambda g, past: grouped_query_attention(g, 1, past, 40), [1, 2, 7, 8, 16, 33, 39], 1)


def test_rotary_embeddings():
    def build(g, batch, length):
        x, positions = g.input(tokens(batch, length, HEADS, 0)), random(batch, length, dtype=np.int64, low=0, high=64)
        g.case("RotaryEmbedding", x, *angles(g), positions, num_heads=HEADS, interleaved=1)
        g.case("com.microsoft.RotaryEmbedding", x, np.array([length]), *angles(g))

    check_sizes(build, PAIRS, 4, opset=23)
