"""Infinities, NaN and zeros reach the outputs that they belong to, and no others."""

import math

import numpy as np
import pytest

from tests.support.comparing import DEVICE, WAVE_DEVICES, check, random
from tests.support.onnx_graph import Graph


def with_specials(x):
    x = x.copy()
    x.flat[[0, x.size // 2, x.size - 2]] = [np.inf, -np.inf, np.nan]
    return x


def col_to_im(columns, strides, dilations=None, pads=None):
    """A reference for Col2Im of [N, C, kernel..., positions...].

    ONNX Runtime mixes up the channels when there is padding and one spatial axis.
    """
    rank = len(strides)
    kernel, places = np.reshape(columns.shape[2:], (2, rank))
    dilations, pads = np.array(dilations or [1] * rank), pads or [0] * 2 * rank
    full = np.zeros((*columns.shape[:2], *((places - 1) * strides + (kernel - 1) * dilations + 1)), columns.dtype)
    for tap in np.ndindex(*kernel):
        first = tap * dilations
        full[..., *map(slice, first, first + places * strides, strides)] += columns[:, :, *tap]
    return full[..., *(slice(pads[i], full.shape[2 + i] - pads[rank + i]) for i in range(rank))]


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ([3, 3], {"strides": [2, 2]}),
        ([3, 5], {"strides": [2, 3], "pads": [1, 4, 0, 2], "output_padding": [1, 2]}),
        ([1, 2], {"strides": [2, 3]}),
        ([4, 4], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ([3, 3], {"strides": [2, 4], "dilations": [3, 2], "group": 2}),
        ([3, 2], {"strides": [2, 1], "dilations": [4, 3]}),
        ([3], {"strides": [2], "group": 4}),
        ([7], {"strides": [6], "dilations": [4], "pads": [9, 3]}),
        ([3, 2, 3], {"strides": [2, 2, 2]}),
    ],
)
def test_a_transposed_convolution_keeps_them_in_place(kernel, attributes):
    g = Graph()
    extents = [5, 6, 4][: len(kernel)]
    x = with_specials(random(2, 4, *extents))
    g.case("ConvTranspose", x, g.constant(random(4, 3, *kernel)), **attributes)
    g.case("ConvTranspose", x, random(4, 1, *kernel), **attributes)
    for weights in (spoilt := with_specials(random(4, 3, *kernel)), g.constant(spoilt)):
        g.case("ConvTranspose", random(2, 4, *extents), weights, **attributes)
    window = {key: attributes[key] for key in ("strides", "dilations", "pads") if key in attributes}
    columns = with_specials(random(2, 3, *kernel, *extents))
    image = col_to_im(columns, **window)
    sizes = g.constant(image.shape[2:]), g.constant(kernel)
    g.case("Col2Im", columns.reshape(2, -1, math.prod(extents)), *sizes, expected=image, **window)
    check(g)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_constant_power_is_pow(dtype):
    g = Graph()
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, -4, 4, 0.25], dtype)
    with np.errstate(all="ignore"):
        for exponent in (0.5, -0.5, -1, 0, 1, 2, 3):
            # NumPy turns a power with a single exponent of 0.5 into a square root.
            right = np.power(x.astype(np.float64), np.full(x.shape, float(exponent))).astype(dtype)
            power = g.node("Pow", x, g.constant(exponent, dtype))
            g.output(power, right)
            g.output(g.node("Reciprocal", power), 1 / right)
    check(g, rtol=1e-3, atol=0)


@pytest.mark.parametrize(
    ("dtype", "bounds", "count"),
    [
        (np.float32, (0, 1, 0.1), 10),
        (np.float32, (0.1, 0.4, 0.1), 4),
        (np.float32, (-0.1, -0.4, -0.1), 4),
        (np.float32, (0, 0.3, 0.1), 4),
        (np.float64, (0, 0.3, 0.1), 3),
        (np.float64, (0.1, 0.4, 0.1), 4),
    ],
)
def test_a_range_of_floats_has_as_many_elements_as_in_onnx_runtime_1_26(dtype, bounds, count):
    g = Graph()
    start, _, step = bounds
    g.case("Range", *map(dtype, bounds), expected=(start + step * np.arange(count)).astype(dtype))
    check(g)


def heads(count, length, dtype=np.float32):
    return [random(1, count, length, 16, dtype=dtype, seed=seed) for seed in range(3)]


@pytest.mark.parametrize("device", WAVE_DEVICES[:2])
@pytest.mark.parametrize("spoilt", [0, 1])
def test_no_mask_hides_a_query_or_key_of_nan(device, spoilt):
    g = Graph(opset=23)
    parts = heads(2, 5)
    parts[spoilt][0, 0, 3, 0] = np.nan
    shown = np.ones((5, 5), bool)
    shown[0] = shown[1, 3] = False
    for mask in (np.ones_like(shown), shown, np.where(shown, 0, -np.inf).astype(np.float32)):
        g.case("Attention", *parts, mask)
    g.case("Attention", *parts, is_causal=1)
    g.case("com.microsoft.MultiHeadAttention", *(each[0] for each in parts), num_heads=1, unidirectional=1)
    check(g, device)


def test_passing_over_masked_keys_does_not_hide_a_nan_among_them():
    g = Graph(opset=23)
    parts = heads(24, 200, np.float16)
    parts[1][0, 0, -1, 0] = np.nan
    g.case("Attention", *parts, np.tril(np.ones((200, 200), bool)))
    assert np.isnan(next(iter(g.results().values()))[0, 0]).all()
    check(g, "cpu:sm_90" if DEVICE == "cpu" else DEVICE, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("device", WAVE_DEVICES[:2])
def test_keys_far_outside_a_causal_band_are_not_read(device):
    queries, keys, values = heads(2, 900, np.float16)
    clean = Graph(opset=23)
    clean.case("Attention", queries[:, :, :64], keys[:, :, :64], values[:, :, :64], is_causal=1)
    keys[:, :, -1] = values[:, :, -1] = np.nan
    g = Graph(opset=23)
    g.case("Attention", queries[:, :, :64], keys, values, is_causal=1, expected=next(iter(clean.results().values())))
    check(g, device, rtol=1e-2, atol=1e-2)


def test_unused_rows_of_a_cache_may_hold_anything():
    g = Graph(opset=24)
    queries, keys, values = heads(2, 5)
    keys[:, :, 3:] = np.nan
    g.case("Attention", queries, keys, values, None, None, None, np.array([3]))
    check(g)


@pytest.mark.parametrize("device", WAVE_DEVICES)
def test_many_tiny_attention_weights_all_count(device):
    """Each weight is below float16's normal range, and some MMA instructions flush such values to zero."""
    queries, keys, values = (np.zeros((1, 1, length, 16), np.float16) for length in (1, 4096, 4096))
    queries[..., 0] = 1
    keys[..., 0], values[:] = -17.5, 60000
    keys[:, :, ::16], values[:, :, ::16] = 0, 0
    g = Graph(opset=23)
    tiny = 15 * math.exp(-17.5)
    expected = np.full(queries.shape, 60000 * tiny / (1 + tiny), np.float16)
    g.case("Attention", queries, keys, values, scale=1.0, expected=expected)
    check(g, device, rtol=5e-3, atol=0)


def spell_atan2(g, y, x, dtype, above="Greater", turn=np.pi):
    y, x, zero, pi = g.input(y), g.input(x), g.constant(0, dtype), g.constant(turn, dtype)
    plain = g.node("Atan", g.node("Div", y, x))
    turned = g.node("Where", g.node(above, y, zero), g.node("Add", plain, pi), g.node("Sub", plain, pi))
    return g.node("Where", g.node("Less", x, zero), turned, plain)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_exporters_spelling_of_atan2_is_atan2(dtype):
    g = Graph()
    x = np.array([0, -0.0, 1, -1, 0.3, -7, np.inf, -np.inf, np.nan], dtype)
    y = x[:, None]
    for above in ("Greater", "GreaterOrEqual"):
        g.output(spell_atan2(g, y, x, dtype, above), np.arctan2(y, x))
        g.output(spell_atan2(g, *np.broadcast_arrays(y, x), dtype, above), np.arctan2(y, x))
    check(g, rtol=1e-3 if dtype == np.float16 else 1e-6, atol=0)


def test_what_only_resembles_it_is_computed_as_written():
    g = Graph()
    y, x = random(8, 8), random(8, 8, seed=1)
    g.output(spell_atan2(g, y, x, np.float32, turn=3.1))
    g.output(spell_atan2(g, y, x, np.float32, above="Less"))
    check(g)
