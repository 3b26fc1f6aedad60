"""The operators with library kernels, at many sizes in one session. One plan must serve each bucket."""

import numpy as np
import pytest

from tests.support.bucket_plans import check_sizes
from tests.support.comparing import DEVICE, new_folder, random
from tests.support.models.quantised import block_matrix, constant_bytes
from tests.support.onnx_graph import Graph

DEVICES = ["cpu", "cpu:sm_90", pytest.param("cpu:gfx942", marks=pytest.mark.slow)] if DEVICE == "cpu" else [DEVICE]
on_each_device = pytest.mark.parametrize("device", DEVICES)

# Five buckets.
SIZES = [0, 1, 3, 2, 4, 16, 9, 13, 17, 32, 23]
# Pairs in four combinations of buckets. The first pair is equal, and the next, in the same buckets, is not.
PAIRS = [(4, 4), (2, 3), (4, 2), (1, 1), (1, 17), (1, 32), (5, 9), (8, 16), (7, 11)]


def whole(*shape, low=-9, high=9, seed=0):
    """Floats that add up exactly, and have ties."""
    return random(*shape, dtype=np.int32, low=low, high=high, seed=seed).astype(np.float32)


def cumulative_sums(g, rows, length):
    x = g.input(whole(rows, length))
    g.case("CumSum", x, g.constant(1))
    g.case("CumSum", x, g.constant(0), exclusive=1, reverse=1)


@on_each_device
def test_cumulative_sums(device):
    check_sizes(cumulative_sums, [*PAIRS, (0, 3), (0, 4)], 5, device)


@on_each_device
def test_cumulative_sums_in_blocks(device):
    lengths = [8192, 4097, 8193, 10240, 10241, 16384]
    check_sizes(lambda g, n: g.case("CumSum", whole(2, n), g.constant(1)), lengths, 2, device)


@on_each_device
def test_top_k_of_open_rows(device):
    def build(g, rows, length):
        x = g.input(whole(rows, length, low=-900, high=900))
        for k in (3, 20):
            g.case("TopK", x, g.constant([k]), outputs=2)

    # The longer rows take two passes. Their last group has one record, fewer than k, and a whole group.
    sizes = [(2, 20), (4, 32), (3, 21), (2, 4097), (3, 5122), (2, 8192), (4, 7171)]
    check_sizes(build, sizes, 2, device)


@on_each_device
def test_top_k_with_k_from_an_input(device):
    def build(g, length, k):
        g.case("TopK", whole(2, length, low=-900, high=900), np.array([k]), outputs=2, largest=0)

    sizes = [(40, 0), (40, 1), (64, 1), (33, 5), (64, 8), (40, 7), (40, 40), (64, 33), (50, 49)]
    check_sizes(build, [*sizes, (2049, 257), (4096, 512), (3073, 300)], 5, device)


def test_sorts_of_three_passes():
    def build(g, length):
        x = g.input(random(1, length))
        g.case("TopK", x, g.constant([200]), outputs=2)
        g.case("TopK", x, g.node("Shape", x, start=1), outputs=2)

    check_sizes(build, [16385, 32768, 20481, 25600, 26000], 1)


def flags(length, count):
    return np.random.default_rng([length, count]).permutation(length) < count


@on_each_device
def test_counts_of_nonzeros(device):
    def build(g, length, count):
        g.case("NonZero", flags(length, count).astype(np.int32))

    sizes = [(40, 0), (40, 1), (33, 9), (64, 16), (40, 11), (40, 17), (50, 32), (33, 31)]
    assert len(check_sizes(build, sizes, 1, device).segments) == 4


def test_compress():
    report = check_sizes(lambda g, count: g.case("Compress", random(32, 3), flags(32, count), axis=0), SIZES, 1)
    assert len(report.segments) == 5


@on_each_device
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_counts_of_unique_values(device, is_sorted):
    def build(g, length, count):
        values = np.random.default_rng(length).permutation(length) % count
        g.case("Unique", values.astype(np.float32), outputs=4, sorted=is_sorted)

    sizes = [(1, 1), (9, 1), (16, 1), (9, 5), (16, 8), (11, 7), (1025, 33), (2048, 64), (1500, 47)]
    # One element needs no cut.
    assert len(check_sizes(build, sizes, 3, device).segments) == 3


def test_unique_rows_of_open_width():
    def build(g, length, width):
        g.case("Unique", random(5, width)[np.arange(length) % 5], outputs=4, axis=0)

    check_sizes(build, [(9, 1), (16, 1), (9, 2), (16, 4), (11, 3)], 2)


@on_each_device
def test_scatters(device):
    def build(g, places, updates):
        data, values = g.input(whole(places, 3)), g.input(whole(updates, 3, seed=1))
        indices = random(updates, 3, dtype=np.int64, low=-places, high=places)
        g.case("ScatterElements", data, indices, values, reduction="add")
        g.case("ScatterND", data, indices[:, :1], values)
        g.case("ScatterND", data, indices[:, 1:2], values, reduction="max")

    # The last three are sorted, and the others compared.
    sizes = [(4, 4), (2, 3), (3, 0), (1, 1), (17, 9), (32, 16), (1025, 1025), (2048, 2048), (1300, 1777)]
    check_sizes(build, sizes, 5, device)


def test_scatters_of_fewer_columns_than_the_data_has():
    def build(g, columns, used):
        indices = random(2, used, dtype=np.int64, low=0, high=5)
        g.case("ScatterElements", whole(5, columns), indices, whole(2, used), reduction="add")

    check_sizes(build, [(8, 8), (8, 5), (6, 6), (7, 6)], 1)


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter(mode):
    def build(g, room, length):
        g.case("TensorScatter", random(2, room, 3), random(2, length, 3), np.array([0, room - length]), mode=mode)

    check_sizes(build, [(8, 8), (8, 5), (7, 6), (9, 1), (16, 1)], 2, opset=24)


def test_max_unpool():
    def build(g, length):
        places = 2 * np.arange(3 * length).reshape(1, 3, length) + 1
        g.case("MaxUnpool", random(1, 3, length), places, kernel_shape=[2], strides=[2])

    check_sizes(build, [3, 2, 4, 16, 9, 13], 2)


@on_each_device
@pytest.mark.parametrize("limit", [40, 2**63 - 1, None])
def test_counts_of_kept_boxes(device, limit):
    def build(g, boxes, places):
        """The boxes lie in `places` piles, of which each keeps one for each class."""
        left = 3 * (np.arange(boxes) % places)
        corners = np.stack([0 * left, left, 0 * left + 2, left + 2], 1)[None].astype(np.float32)
        most = np.array([places + 1]) if limit is None else g.constant([limit])
        g.case("NonMaxSuppression", corners, random(1, 2, boxes), most, g.constant([0.5], np.float32))

    sizes = [(0, 1), (33, 5), (64, 8), (39, 7), (41, 6), (65, 9), (128, 16), (77, 13)]
    assert len(check_sizes(build, sizes, 3, device).segments) == 2


@on_each_device
def test_roi_align(device):
    def build(g, regions, height, width):
        corners = np.sort(random(regions, 2, 2, low=0, high=9), 1).reshape(regions, 4)
        images = random(regions, dtype=np.int64, low=0, high=2)
        g.case("RoiAlign", random(2, 3, height, width), corners, images, output_height=2, output_width=3)

    check_sizes(build, [(8, 8, 8), (5, 7, 6), (0, 5, 5), (1, 1, 9), (1, 1, 16)], 3, device)


def test_grids():
    def build(g, height, width):
        x, grid = g.input(random(2, 3, height, width)), g.input(random(2, width, 3, 2, low=-1.6, high=1.6))
        g.case("GridSample", x, grid)
        g.case("GridSample", x, grid, padding_mode="reflection", mode="cubic")
        g.case("GridSample", x, grid, padding_mode="reflection", align_corners=1)
        g.case("AffineGrid", g.constant(random(2, 2, 3)), g.node("Shape", x))

    check_sizes(build, [(4, 4), (2, 3), (4, 2), (5, 9), (8, 16), (7, 11)], 2)


def cell(g, operator, steps, batch, hidden, lengths=False):
    rows = hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    weights = [g.constant(random(2, rows, depth) / np.float32(depth)) for depth in (5, hidden)]
    given = random(batch, dtype=np.int32, low=1, high=steps + 1) if lengths else None
    operands = [random(steps, batch, 5), *weights, g.constant(random(2, 2 * rows)), given, random(2, batch, hidden)]
    g.case(operator, *operands, outputs=2, hidden_size=hidden, direction="bidirectional")


@on_each_device
def test_recurrent_cells(device):
    def build(g, batch, steps):
        cell(g, "LSTM", steps, batch, 8)
        cell(g, "GRU", steps, batch, 3, lengths=True)
        cell(g, "RNN", steps, batch, 1)

    check_sizes(build, PAIRS, 4, device)


@pytest.mark.parametrize("lengths", [False, True])
def test_a_cell_that_is_too_large_for_one_kernel(lengths):
    check_sizes(lambda g, *size: cell(g, "LSTM", *size, 260, lengths), [(8, 2), (5, 4), (7, 3), (1, 2), (1, 3)], 2)


@on_each_device
@pytest.mark.parametrize("frame", [16, 128])
def test_short_time_fourier_transforms(device, frame):
    def build(g, batch, samples):
        window = g.constant(random(frame))
        g.case("STFT", random(batch, samples, 1), g.constant(48), window, g.constant(frame))

    check_sizes(build, [(2, 256), (4, 129), (3, 200), (1, 257), (1, 512), (1, 401)], 2, device, 1e-3)


@pytest.mark.parametrize("length", [12, 100])
def test_transforms_that_pad_or_crop_their_signal(length):
    sizes = [9, 16, 12, 11, 65, 128, 100]
    check_sizes(lambda g, n: g.case("DFT", random(2, n, 2), g.constant(length)), sizes, 2, tolerance=1e-3)


@on_each_device
@pytest.mark.parametrize("window", [None, 3])
def test_linear_attention(device, window):
    def build(g, batch, steps):
        windows = [window] if window else []
        tokens = [random(batch, steps, 16), random(batch, steps, 16, seed=1) / 6, random(batch, steps, 24)]
        gates = [random(batch, steps, 2, low=-1, high=0), random(batch, steps, 2, low=0, high=1)]
        operands = [*tokens, random(batch, 2, 8, 12), *gates]
        taps = g.constant(random(6, 1, 4))
        signal = [random(batch, 6, steps), taps, None, random(batch, 6, 3)]
        heads = {"q_num_heads": 2, "kv_num_heads": 2}
        for operator, given, time, more in (
            ("com.microsoft.LinearAttention", operands, 1, heads),
            ("com.microsoft.CausalConvWithState", signal, 2, {}),
        ):
            # ONNX Runtime has no window of states on the CPU, so each comes from a shorter sequence.
            reference = Graph()
            reference.constants = g.constants
            for count in range(max(steps - (window or 1), 0) + 1, steps + 1):
                timed = [each is not None and not isinstance(each, str) and i != 3 for i, each in enumerate(given)]
                head = [a.take(range(count), time) if cut else a for a, cut in zip(given, timed, strict=True)]
                reference.case(operator, *head, outputs=2, **more)
            results = list(reference.results().values())
            states = (
                np.stack([0 * results[1]] * (window - min(steps, window)) + results[1::2]) if window else results[1]
            )
            past = np.broadcast_to(given[3], (*windows, *given[3].shape))
            expected = [results[-2], states]
            g.case(operator, *given[:3], past, *given[4:], outputs=2, expected=expected, state_window=window, **more)

    check_sizes(build, PAIRS, 4, device)


def packed_matmul(g, rows, bits=4):
    matrix = block_matrix([40], 96, bits, 32, np.float32, "packed")
    parts = map(g.constant, (matrix.bytes, matrix.scales, matrix.zero_points))
    x = random(rows, 96)
    expected = (x @ matrix.values.T).astype(np.float32)
    g.case("com.microsoft.MatMulNBits", x, *parts, K=96, N=40, bits=bits, block_size=32, expected=expected)


@on_each_device
@pytest.mark.parametrize("bits", [4, 8])
def test_rows_times_packed_weights(device, bits):
    check_sizes(lambda g, rows: packed_matmul(g, rows, bits), [0, 1, 3, 2, 4, 5, 8, 7], 4, device)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_few_and_many_rows_read_the_same_packed_weights(bits):
    """Two matmuls of each input, as in a gated MLP, which the compiler may merge."""
    g = Graph()
    matrices = [block_matrix([256], 512, bits, 32, np.float16, "packed", seed)[:3] for seed in (0, 2)]
    weights = [[g.constant(part) for part in matrix] for matrix in matrices]
    for rows in (1, 4, 8, 200):
        x = g.input(random(rows, 512, dtype=np.float16))
        for parts in weights:
            settings = {"K": 512, "N": 256, "bits": bits, "block_size": 32}
            g.case("com.microsoft.MatMulNBits", x, *parts, expected=np.zeros((rows, 256), np.float16), **settings)
    assert constant_bytes(g.write(new_folder())) < 1.02 * sum(part.nbytes for matrix in matrices for part in matrix)


@on_each_device
def test_tokens_through_experts(device):
    def build(g, tokens):
        operands = []
        for columns, length in ((64, 64), (64, 32)):
            matrix = block_matrix((4, columns), length, 4, 32, np.float32)
            operands += [g.constant(matrix.bytes.reshape(4, columns, -1)), g.constant(matrix.scales), None]
        settings = {"activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": 4, "block_size": 32}
        g.case("com.microsoft.QMoE", random(tokens, 64), random(tokens, 4), *operands, k=2, **settings)

    # From 5 tokens on, the pairs are grouped by expert.
    check_sizes(build, [1, 3, 2, 4, 5, 8, 33, 64, 47], 4, device)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_sums_in_two_lanes(dtype):
    """Experts count their pairs like this. GCC 12.2 miscompiles the plain loop for the cpu device."""

    def build(g, rows):
        chosen = g.node("Flatten", random(rows, 2, dtype=dtype, low=0, high=4), axis=0)
        found = g.node("Cast", g.node("Equal", chosen, g.constant([[0], [1], [2], [3]], dtype)), to=7)
        g.case("ReduceSum", found, g.constant([1]))

    check_sizes(build, [5, 8, 33, 64], 2)


def test_einsum():
    def build(g, rows, depth):
        a, b = g.input(random(rows, depth)), g.input(random(depth, depth))
        g.case("Einsum", a, b, a, equation="ij,jk,lk->il")
        g.case("Einsum", b, equation="ii->i")

    check_sizes(build, PAIRS, 4, tolerance=1e-3)


def test_losses_and_dynamic_quantization():
    def build(g, rows, classes):
        x = g.input(whole(rows, classes))
        g.case("SoftmaxCrossEntropyLoss", x, random(rows, dtype=np.int64, low=0, high=classes))
        g.case("DynamicQuantizeLinear", x, outputs=3)
        g.case("QuantizeLinear", x, random(rows, -(-classes // 4), low=0.3), axis=1, block_size=4, output_dtype=3)

    check_sizes(build, [(5, 9), (8, 16), (7, 11), (6, 12), (1, 17), (1, 32)], 2)


def test_random_operators():
    def build(g, rows):
        """The mean of each column of draws is near the distribution's."""
        x = g.input(np.full((rows, 3), 0.25, np.float32))
        dropped = g.node("Dropout", x, g.constant(0.5, np.float32), g.constant(True), seed=1)
        draws = [g.node(name, x, seed=1.0) for name in ("RandomUniformLike", "RandomNormalLike", "Bernoulli")]
        chosen = g.node("Cast", g.node("Multinomial", x, sample_size=3, seed=1.0), to=1)
        for values, mean in zip([dropped, *draws, chosen], [0.25, 0.5, 0, 0.25, 1], strict=True):
            error = g.node("Abs", g.node("Sub", g.node("ReduceMean", values, g.constant([0])), g.constant(mean, "f")))
            g.output(g.node("Less", error, g.constant(0.1, "f")), np.ones((1, 3), bool))

    check_sizes(build, [4097, 8192, 5001, 8193, 12345], 2)
