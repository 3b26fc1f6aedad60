"""One session runs many shapes in odd orders. A plan must be right for all of its bucket, not only its first shape."""

import random as chance

import numpy as np
import pytest

from tests.support.comparing import DEVICE, check_model, random
from tests.support.models.small import parse

IMAGES = """(float[n, 4, h, w] x, float[8, 4, 3, 3] filters, float[8, 1, 3, 3] depthwise, float[8, 4, 2, 2] spread)
    => (float[?, ?, ?, ?] joined, float[?, ?, ?, ?] mirrored, float[?, ?, ?, ?] turned, float[?, ?, ?, ?] smooth,
        float[?, ?, ?, ?] mean)
    <float[4] twice = {1, 1, 2, 2}, float[4] more = {1, 1, 1.5, 0.75}, int64[8] pads = {0, 0, 2, 0, 0, 0, 1, 3},
     int64[2] last = {-1, -1}, int64[2] first = {-10000, -10000}, int64[2] plane = {2, 3}, int64[2] back = {-1, -2}> {
    features = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, filters)
    blurred = Conv <auto_pad = "SAME_UPPER", group = 8> (features, depthwise)
    pooled = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (blurred)
    grown = ConvTranspose <strides = [2, 2]> (pooled, spread)
    repeated = Resize <mode = "nearest"> (features, "", twice)
    joined = Concat <axis = 1> (grown, repeated)
    padded = Pad <mode = "edge"> (x, pads)
    mirrored = Slice(padded, last, first, plane, back)
    highest = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (padded)
    turned = Transpose <perm = [0, 3, 1, 2]> (highest)
    smooth = Resize <mode = "linear"> (padded, "", more)
    mean = GlobalAveragePool(joined)
}"""

ATTENTION = """(float[n, h, 16] x, float[n, w, 16] past, float[16, 16] weights, float[16] scale)
    => (float[?, ?, ?] y, float[?, ?, ?] present, float[?, ?, ?] top, float[?, ?, ?] sums, float[?, ?] newest)
    <int64[4] heads = {0, 0, 2, 8}, int64[3] flat = {0, 0, 16}, int64 zero = {0}, int64 one = {1}, int64 end = {-1},
     int64[1] axis = {1}, int64[1] k = {3}, float low = {-10000}, float none = {0}> {
    normed = LayerNormalization(x, scale)
    projected = MatMul(normed, weights)
    present = Concat <axis = 1> (past, projected)
    q4 = Reshape(normed, heads)
    k4 = Reshape(present, heads)
    q = Transpose <perm = [0, 2, 1, 3]> (q4)
    keys = Transpose <perm = [0, 2, 3, 1]> (k4)
    v = Transpose <perm = [0, 2, 1, 3]> (k4)
    past_shape = Shape(past)
    all_shape = Shape(present)
    start = Gather(past_shape, one)
    total = Gather(all_shape, one)
    positions = Range(start, total, one)
    column = Unsqueeze(positions, axis)
    row = Range(zero, total, one)
    is_later = Greater(row, column)
    mask = Where(is_later, low, none)
    scores = MatMul(q, keys)
    masked = Add(scores, mask)
    shares = Softmax(masked)
    mixed = MatMul(shares, v)
    merged = Transpose <perm = [0, 2, 1, 3]> (mixed)
    attended = Reshape(merged, flat)
    length = Cast <to = 1> (total)
    y = Div(attended, length)
    top, where = TopK(y, k)
    sums = CumSum(present, one)
    newest = Gather <axis = 1> (y, end)
}"""

ROWS = """(float[n, h, w] x, float[n, w, h] other)
    => (float[?, ?, ?] joined, float[?, ?, ?] shares, int64[?, ?, ?] best, float[?, ?, ?] lower, float[?, ?, ?] tiled,
        float[?, ?, ?] product, float[?, ?] flat)
    <int64[1] first = {0}, int64[1] middle = {1}, int64[1] last = {2}, int64[3] times = {1, 2, 3}> {
    mean = ReduceMean(x, middle)
    centred = Sub(x, mean)
    product = MatMul(centred, other)
    highest = ReduceMax(x, last)
    turned = Transpose <perm = [0, 2, 1]> (other)
    joined = Concat <axis = 2> (product, highest, turned, centred)
    shares = Softmax <axis = 0> (x)
    best = ArgMax <axis = 1> (other)
    lower = Trilu <upper = 0> (x)
    tiled = Tile(highest, times)
    total = ReduceSum(turned, first)
    flat = Flatten(total)
}"""

CASES = {
    "images": (
        IMAGES,
        lambda n, h, w: {
            "x": random(n, 4, h, w),
            "filters": random(8, 4, 3, 3) / 4,
            "depthwise": random(8, 1, 3, 3) / 4,
            "spread": random(8, 4, 2, 2) / 4,
        },
    ),
    "attention": (
        ATTENTION,
        lambda n, h, w: {
            "x": random(n, h, 16),
            "past": random(n, w - 1, 16, seed=1),
            "weights": random(16, 16) / 4,
            "scale": np.ones(16, np.float32),
        },
    ),
    "rows": (ROWS, lambda n, h, w: {"x": random(n, h, w), "other": random(n, w, h, seed=1)}),
}


def shapes_of(seed, count):
    """The first two shapes mislead: their extents are equal, or multiples of eight, and later ones are not."""
    generator = chance.Random(seed)
    misleading = [[(2, 8, 8), (4, 16, 16)], [(1, 1, 1), (2, 2, 2)], [(1, 24, 8), (1, 8, 24)], []][seed % 4]
    extents = [1, 2, 3, 4, 7, 8, 16, 17, 33, 40]
    return misleading + [(generator.choice([1, 2, 3]), *generator.choices(extents, k=2)) for _ in range(count)]


def check_shapes(name, shapes, device):
    graph, inputs_for = CASES[name]
    check_model(parse(graph), *(inputs_for(*shape) for shape in shapes), device=device, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_shapes_that_break_what_the_first_suggest(name):
    check_shapes(name, shapes_of(0, 6), DEVICE)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize("name", CASES)
def test_many_shapes_in_odd_orders(name, seed):
    posed = ["cpu:sm_90", "cpu", "cpu:gfx942", "cpu:gfx1151"][seed % 4]
    check_shapes(name, shapes_of(seed, 20), posed if DEVICE == "cpu" else DEVICE)


def test_logarithmic_buckets_of_positions_do_not_depend_on_who_computes_them():
    """T5's relative position buckets.

    Several positions lie exactly on a bucket's edge. The host computes them in a plan for a short, fixed length, and a
    kernel does in a plan for a bucket, so both must round alike.
    """
    model = parse("""(float[n] x) => (int64[n] encoder, int64[n] decoder)
        <int64 eight = {8}, int64 one = {1}, float few = {8}, float more = {16}, float wide = {2.7725887},
         float narrow = {2.0794415}> {
        length = Size(x)
        end = Add(length, eight)
        whole = Range(eight, end, one)
        distance = Cast<to = 1>(whole)
        a = Div(distance, few) b = Log(a) c = Div(b, wide) d = Mul(c, few) encoder = Cast<to = 7>(d)
        e = Div(distance, more) f = Log(e) g = Div(f, narrow) h = Mul(g, more) decoder = Cast<to = 7>(h)
    }""")
    check_model(model, *({"x": np.zeros(length, np.float32)} for length in (130, 140, 5000)))
