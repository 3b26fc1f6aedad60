"""Bugs that users met in other GPU runtimes, each tested over a range of similar cases."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.support.comparing import WAVE_DEVICE_PARAMS, check, check_model, random
from tests.support.models.small import parse
from tests.support.onnx_graph import Graph

ON_EACH_WAVE_SIZE = pytest.mark.parametrize("device", WAVE_DEVICE_PARAMS)
LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def standardized(x, centre=True):
    x = x.astype(np.float64)
    x = x - x.mean(-1, keepdims=True) * centre
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def test_an_axis_of_one_element():
    g = Graph()
    for shape, axis in (((4, 1), 1), ((1, 4), 0), ((2, 1, 3), -2), ((1,), 0)):
        x = g.input(random(*shape, low=0.1))
        for operator, keep in itertools.product(["ArgMax", "ArgMin"], [0, 1]):
            g.case(operator, x, axis=axis, keepdims=keep, select_last_index=keep)
        for operator in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"]:
            g.case(operator, x, axis=axis)
        for kind in ["Sum", "Mean", "Max", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]:
            g.case("Reduce" + kind, x, g.constant([axis]), keepdims=0)
        g.case("TopK", x, g.constant([1]), axis=axis, outputs=2)
        g.case("CumSum", x, g.constant(axis), exclusive=1)
    check(g)


@ON_EACH_WAVE_SIZE
def test_a_query_whose_keys_are_all_masked_gives_zeros(device):
    g = Graph(opset=23)
    # Heads too wide for the attention kernel take another path. The causal mask leaves the second row no keys.
    for dtype, keys, width, additive, causal in [
        (np.float32, 2, 2, False, 0),
        (np.float32, 150, 8, True, 1),
        (np.float16, 70, 16, False, 1),
        (np.float32, 5, 264, True, 0),
    ]:
        q, k, v = (random(1, 2, n, width, dtype=dtype, low=-1, high=1, seed=i) for i, n in enumerate([4, keys, keys]))
        allowed = np.ones((4, keys), bool)
        allowed[0] = allowed[1, :-1] = False
        seen = allowed & np.tri(4, keys, dtype=bool) if causal else allowed
        scores = q.astype(float) @ k.astype(float).swapaxes(-1, -2) / np.sqrt(width)
        expected = (softmax(np.where(seen, scores, -1e9)) * seen) @ v.astype(float)
        mask = np.where(allowed, 0, -np.inf).astype(dtype) if additive else allowed
        g.case("Attention", q, k, v, mask, is_causal=causal, expected=expected.astype(dtype))
    check(g, device, rtol=2e-3, atol=1e-3)


def written_out_layer_norm(g, x, dtype):
    last = g.constant([-1])
    centred = g.node("Sub", x, g.node("ReduceMean", x, last))
    variance = g.node("ReduceMean", g.node("Pow", centred, g.constant(2, dtype)), last)
    return g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, g.constant(1e-5, dtype))))


def add_norms(g, x):
    """Adds every operator that can normalise the rows of x."""
    rows, width = x.shape
    ones, zeros = np.ones(width, x.dtype), np.zeros(width, x.dtype)
    normal, scaled = (standardized(x, centre).astype(x.dtype) for centre in (True, False))
    g.case("LayerNormalization", x, ones, expected=normal)
    g.case("RMSNormalization", x, ones, expected=scaled)
    # x + x may overflow the type.
    g.case("com.microsoft.SkipLayerNormalization", x[None], x[None], ones, zeros, expected=normal[None])
    g.case("com.microsoft.SkipSimplifiedLayerNormalization", x[None], x[None], ones, expected=scaled[None])
    g.case("InstanceNormalization", x[None], ones[:rows], zeros[:rows], expected=normal[None])
    g.case("GroupNormalization", x[None], ones[:rows], zeros[:rows], num_groups=rows, expected=normal[None])
    g.case("MeanVarianceNormalization", x, axes=[1], expected=normal)
    # When the norm is written out in a 16-bit type, the model itself rounds the mean.
    if x.dtype == np.float32 or not x.astype(float).mean(1).any():
        g.output(written_out_layer_norm(g, g.input(x), x.dtype), normal)


@ON_EACH_WAVE_SIZE
def test_float16_near_its_limit(device):
    g = Graph(opset=23)
    add_norms(g, np.float16([[8000, -8000] * 4, [65504, -65504] * 4, [-9000] * 7 + [63000]]))
    x = random(3, 300, dtype=np.float16, low=-30000, high=65504)
    wide = x.astype(float)
    g.case("LayerNormalization", x, np.ones(300, np.float16), expected=standardized(x).astype(np.float16))
    g.case("Softmax", x, expected=softmax(wide).astype(np.float16))
    g.case("ReduceMean", x, g.constant([1]), keepdims=0, expected=wide.mean(1).astype(np.float16))
    g.case("ReduceLogSumExp", x, g.constant([1]), keepdims=0, expected=np.logaddexp.reduce(wide, 1).astype(np.float16))
    g.case("LpNormalization", x, expected=(wide / np.linalg.norm(wide, axis=1, keepdims=True)).astype(np.float16))
    check(g, device, rtol=2e-3, atol=2e-4)


@ON_EACH_WAVE_SIZE
@pytest.mark.parametrize(
    ("dtype", "mean", "rtol"),
    [
        (np.float32, 4096, 1e-4),
        (np.float16, 1500, 2e-3),
        pytest.param(ml_dtypes.bfloat16, 200, 1e-2, marks=pytest.mark.slow),
    ],
)
def test_variance_survives_a_large_mean(device, dtype, mean, rtol):
    g = Graph(opset=23)
    add_norms(g, (random(3, 333, dtype=np.int32, low=-3, high=4) + mean).astype(dtype))
    # Rounding a mean near 4,096 to float32 already moves it by up to 2^-12.
    check(g, device, rtol=rtol, atol=5e-4)


@ON_EACH_WAVE_SIZE
def test_widths_on_both_sides_of_a_wave_in_one_session(device):
    """sizes_tests covers every width."""
    model = parse("(float[3, H] x, float[H] s) => (float[3, H] y) { y = LayerNormalization(x, s) }")
    check_model(model, *({"x": random(3, n), "s": random(n)} for n in (64, 65, 80, 128, 129)), device=device)


def test_each_run_reads_its_own_inputs():
    """Small inputs are read in place and large ones are copied; indices and shapes are inputs too."""
    model = parse("""(float[2, 3] x, float[300, 100] large, int64[2] ids, int64[2] shape, bool flag)
            => (float[2, 3] twice, float[2, 3] same, float[300, 100] larger, float[2, 100] rows, float[?, ?] folded,
                float[2, 3] chosen) {
        twice = Add(x, x)
        same = Identity(x)
        larger = Add(large, large)
        rows = Gather(large, ids)
        folded = Reshape(x, shape)
        chosen = Where(flag, x, twice)
    }""")
    runs = [
        {
            "x": np.full((2, 3), run + 1, np.float32),
            "large": random(300, 100, seed=run),
            "ids": np.array([run, -run]),
            "shape": np.array([[3, 2], [3, 2], [1, 6], [3, 2]][run]),
            "flag": np.array(run % 2 == 0),
        }
        for run in range(4)
    ]
    check_model(model, *runs)


def test_an_empty_axis_between_full_ones():
    kinds = ["Sum", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
    outputs = ", ".join(f"float[?] {kind}" for kind in kinds)
    nodes = "\n".join(f"{kind} = Reduce{kind}<keepdims = 0>(x, first)" for kind in kinds)
    model = parse(f"""(float[N, 3] x) => ({outputs}, float[?, ?] across, float[3, 3] product, float[?, 3] joined)
            <int64[1] first = {{0}}, int64[1] last = {{1}}> {{
        {nodes}
        across = ReduceSum(x, last)
        columns = Transpose(x)
        product = MatMul(columns, x)
        joined = Concat<axis = 0>(x, product, x)
    }}""")
    check_model(model, *({"x": random(rows, 3, low=0.1, seed=run)} for run, rows in enumerate([2, 0, 2])))


def test_operators_that_read_a_transposed_input():
    g = Graph(opset=19)
    for order in ([0, 3, 1, 2], [0, 1, 3, 2]):
        x = g.node("Transpose", random(1, 2, 4, 3), perm=order)
        scales = g.constant([1, 1, 2, 2], np.float32)
        g.case("Resize", x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        for mode in ("nearest", "linear", "cubic"):
            g.case("Resize", x, None, g.constant([1, 1, 1.5, 0.75], np.float32), mode=mode)
        g.case("Pad", x, g.constant([0, 0, 1, 0, 0, 0, 0, 1]), mode="reflect")
        g.case("MaxPool", x, kernel_shape=[2, 2])
        g.case("Tile", x, g.constant([1, 2, 1, 2]))
        g.case("Flatten", x, axis=2)
        g.case("CumSum", x, g.constant(2))
    check(g)


def test_bounds_that_come_from_a_shape_follow_it():
    model = parse("""(float[7, 1] d, float[S, 1] u)
            => (float[7, 1] y, float[?, 1] head, int64[?] counted, float[?, 1] tiled, float[7, ?] expanded)
            <int64[1] zero = {0}, int64[1] one = {1}, int64 step = {1}, int64[7] all = {0, 1, 2, 3, 4, 5, 6}> {
        s = Shape<end = 1>(u)
        r = Slice(all, zero, s)
        i = Unsqueeze(r, one)
        y = ScatterND(d, i, u)
        head = Slice(d, zero, s)
        n = Squeeze(s)
        counted = Range(step, n, step)
        repeats = Concat<axis = 0>(s, one)
        tiled = Tile(d, repeats)
        expanded = Expand(d, s)
    }""")
    lengths = [6, 2, 6, 7, 1]
    check_model(model, *({"d": random(7, 1, seed=i), "u": random(n, 1, seed=i)} for i, n in enumerate(lengths)))


def test_slices_with_a_negative_step():
    g = Graph()
    for x in (random(4, 2, dtype=np.int64, high=99), random(3, 9)):
        name, axis = g.input(x), x.shape.index(max(x.shape))
        for start, end, step in itertools.product([-1, 2, HIGHEST], [LOWEST, LOWEST + 1, -5, 0, 3], [-1, -3]):
            expected = np.take(x, range(x.shape[axis])[start:end:step], axis).astype(x.dtype)
            g.case("Slice", name, *(g.constant([each]) for each in (start, end, axis, step)), expected=expected)
        everything = [g.constant([each] * 2) for each in (-1, LOWEST)]
        g.case("Slice", name, *everything, g.constant([1, 0]), g.constant([-1, -2]), expected=x[::-2, ::-1])
    check(g)
