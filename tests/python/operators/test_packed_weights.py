"""int4, and quantised weights that stay packed."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.command import first_input_options, reprise
from tests.support.comparing import DEVICE, WAVE_DEVICE_PARAMS, WAVE_DEVICES, check, inspect, random
from tests.support.models.quantised import HALF, block_matrix, constant_bytes, pack
from tests.support.onnx_graph import Graph

INT4, UINT4 = ml_dtypes.int4, ml_dtypes.uint4


def integers(dtype, *shape, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    return random(*shape, dtype=np.int32, low=limits.min, high=limits.max + 1, seed=seed).astype(dtype)


def test_four_bit_inputs_and_outputs():
    g = Graph()
    for dtype, number in ((INT4, 22), (UINT4, 21)):
        for shape in ((), (0,), (7,), (3, 5), (4, 64)):
            x = integers(dtype, *shape)
            g.case("Cast", x, to=1, expected=x.astype(np.float32))
            wide = random(*shape, low=-40, high=40)
            g.case("Cast", wide, to=number, expected=np.rint(wide).astype(np.int32).astype(dtype))
        x = integers(dtype, 3, 5)
        g.case("Transpose", x, expected=x.T.copy())
        g.case("Identity", g.constant(x), expected=x)
        g.case("Constant", value=x, expected=x)
        wide = random(3, 5, low=-12, high=20)
        limits = ml_dtypes.iinfo(dtype)
        saturated = np.clip(np.rint(wide) + 1, limits.min, limits.max).astype(dtype)
        g.case("QuantizeLinear", wide, np.float32(1), g.constant(1, dtype), expected=saturated)
    check(g)


def test_npy_files_hold_four_bit_numbers_as_bytes(tmp_path):
    g = Graph()
    x = integers(INT4, 3, 5)
    g.case("Transpose", x, expected=x.T.copy())
    model = g.write(tmp_path / "case") / "model.onnx"
    np.save(tmp_path / "x.npy", x.astype(np.int8))
    reprise("run", model, "--device", DEVICE, "--input", f"input_0={tmp_path / 'x.npy'}", "--output", tmp_path / "out")
    (written,) = (tmp_path / "out").glob("*.npy")
    np.testing.assert_array_equal(np.load(written), x.astype(np.int8).T, strict=True)


def n_bits(g, a, columns, bits=4, block=32, zeros=None, groups=False, bias=False, constant=True):
    length = a.shape[-1]
    matrix = block_matrix((columns,), length, bits, block, a.dtype, zeros)
    operands = [matrix.bytes, matrix.scales, matrix.zero_points, None, random(columns, dtype=a.dtype) if bias else None]
    if groups:
        operands[3] = np.random.default_rng(1).permutation(np.arange(length, dtype=np.int32) // block)
    if constant:
        operands = [None if each is None else g.constant(each) for each in operands]
    g.case("com.microsoft.MatMulNBits", a, *operands, K=length, N=columns, bits=bits, block_size=block)


def test_matmul_n_bits_options():
    g = Graph()
    for bits in (2, 4, 8):
        n_bits(g, random(1, 64), 24, bits, 16)
        n_bits(g, random(2, 5, 100), 19, bits, 32, "packed", bias=True)
        n_bits(g, random(3, 48), 8, bits, 16, "packed", constant=False)
    n_bits(g, random(6, 96), 20, zeros="float")
    n_bits(g, random(6, 96), 20, zeros="float", groups=True)
    n_bits(g, random(1, 96), 20, groups=True, bias=True)
    n_bits(g, random(2, 40), 1, block=128)
    n_bits(g, random(0, 64), 8)
    nothing = (g.constant(np.zeros((0, 2, 16), np.uint8)), g.constant(random(0)), None, None, g.constant(random(8)))
    g.case("com.microsoft.MatMulNBits", random(3, 64), *nothing, K=64, N=8, block_size=32)

    # With groups, ONNX Runtime ignores packed zero points.
    a, matrix = random(6, 96), block_matrix((20,), 96, 4, 32, np.float32, "packed")
    operands = map(g.constant, (matrix.bytes, matrix.scales, matrix.zero_points, np.arange(96, dtype=np.int32) // 32))
    expected = (a @ matrix.values.T).astype(np.float32)
    g.case("com.microsoft.MatMulNBits", a, *operands, K=96, N=20, block_size=32, expected=expected)
    check(g, atol=1e-4)


@pytest.mark.parametrize("device", WAVE_DEVICES)
def test_few_rows(device):
    g = Graph()
    # Several K iterations with a partial last one, more columns than a block takes, and fewer lanes to a column than a
    # wave has.
    n_bits(g, random(1, 5003), 21, zeros="packed", bias=True)
    n_bits(g, random(3, 700), 9, 8, 16, "packed")
    n_bits(g, random(2, 2, 1100), 5, 2, 64, "packed")
    n_bits(g, random(2, 48), 301, block=16)
    n_bits(g, random(1, 512), 4999, block=128)
    folder = check(g, device, atol=1e-4)
    assert {launch["kind"] for launch in inspect(folder)["launches"]} == {"packed_product"}


def packed_layer(g, x, length, columns):
    matrix = block_matrix((columns,), length, 4, 16, np.float32, None)
    operands = g.constant(matrix.bytes), g.constant(matrix.scales)
    return g.node("com.microsoft.MatMulNBits", x, *operands, K=length, N=columns, bits=4, block_size=16)


@pytest.mark.parametrize("device", WAVE_DEVICES)
def test_maps_after_few_rows_are_the_matmuls_epilogue(device):
    g = Graph()
    # With 48 weights in a column, fewer threads share it than there are rows times columns.
    shapes = ((1, 512, 70), (3, 700, 9), (4, 48, 9001))
    for rows, length, columns in shapes:
        x = g.input(random(rows, length))
        gate, up = (packed_layer(g, x, length, columns) for _ in range(2))
        gated = g.node("Mul", g.node("Mul", gate, g.node("Sigmoid", gate)), up)
        g.output(g.node("Add", gated, g.input(random(rows, columns))))
    folder = check(g, device, atol=1e-3)
    assert [launch["kind"] for launch in inspect(folder)["launches"]] == ["packed_product"] * 2 * len(shapes)


@pytest.mark.parametrize("device", WAVE_DEVICES)
def test_few_rows_are_stored_straight_into_a_concat_or_a_transpose(device):
    g = Graph()
    x = g.input(random(3, 64))
    parts = [g.node("Relu", packed_layer(g, x, 64, columns)) for columns in (5, 20)]
    g.output(g.node("Concat", *parts, axis=1))
    g.output(g.node("Transpose", g.node("Tanh", packed_layer(g, x, 64, 33))))
    folder = check(g, device, atol=1e-4)
    assert [launch["kind"] for launch in inspect(folder)["launches"]] == ["packed_product"] * 3


def test_a_comparison_after_few_rows_sees_the_rounded_half():
    g = Graph()
    # The sums are whole numbers: exact in float32, and mostly too large to be exact in float16.
    x = random(2, 256, dtype=np.int32, low=0, high=32)
    codes = random(300, 256, dtype=np.uint8, low=8, high=16)
    sums = x @ (codes.astype(np.int32) - 8).T
    assert (sums.astype(np.float16) != sums).any()
    weights = g.constant(pack(codes, 4).reshape(300, 16, 8)), g.constant(np.ones((300, 16), np.float16))
    sizes = {"K": 256, "N": 300, "bits": 4, "block_size": 16}
    matmul = g.node("com.microsoft.MatMulNBits", g.input(x.astype(np.float16)), *weights, **sizes)
    g.output(g.node("Equal", matmul, g.input(sums.astype(np.float16))), expected=np.full(sums.shape, True))
    assert [launch["kind"] for launch in inspect(check(g))["launches"]] == ["packed_product"]


@pytest.mark.parametrize("device", WAVE_DEVICE_PARAMS)
def test_matmul_n_bits_in_half_types(device):
    g = Graph()
    n_bits(g, random(1, 256, dtype=np.float16), 40, zeros="packed", bias=True)
    n_bits(g, random(35, 200, dtype=np.float16), 40, 8, 64)
    check(g, device, **HALF)
    g = Graph()
    a = random(3, 64, dtype=ml_dtypes.bfloat16)
    matrix = block_matrix((16,), 64, 4, 32, a.dtype)
    expected = (a.astype(np.float64) @ matrix.values.T).astype(a.dtype)
    operands = (g.constant(matrix.bytes), g.constant(matrix.scales))
    g.case("com.microsoft.MatMulNBits", a, *operands, K=64, N=16, block_size=32, expected=expected)
    check(g, device, rtol=2e-2, atol=2e-2)


def dequantize(g, dtype, shape, axis=None, block=None, zeros=True, floats=np.float32):
    if block:
        parts = tuple(-(-extent // block) if i == axis % len(shape) else extent for i, extent in enumerate(shape))
    else:
        parts = () if axis is None else (shape[axis],)
    scales = g.constant(random(*parts, dtype=floats, low=0.01, high=0.1))
    zero_points = g.constant(integers(dtype, *parts, seed=1)) if zeros else None
    codes = g.constant(integers(dtype, *shape))
    return g.node("DequantizeLinear", codes, scales, zero_points, axis=axis, block_size=block)


def test_dequantized_weights():
    g = Graph()
    for dtype in (INT4, UINT4, np.int8, np.uint8):
        for axis, block in ((None, None), (0, None), (-1, None), (0, 16), (1, 16)):
            g.output(dequantize(g, dtype, (45, 27), axis, block, zeros=dtype is not UINT4))
    turned = g.node("Transpose", g.constant(x := integers(INT4, 40, 40)))
    g.case("DequantizeLinear", turned, g.constant(2, np.float32), expected=x.T.astype(np.float32) * 2)
    g.output(dequantize(g, np.int16, (9, 11, 13), 1))
    g.output(dequantize(g, INT4, (9, 11, 13), 1, 4))
    g.output(g.node("MatMul", random(5, 64), dequantize(g, INT4, (64, 40), 0, 32)))
    g.output(g.node("Gemm", random(1, 64), dequantize(g, np.int8, (40, 64), 0), transB=1))
    g.output(g.node("Conv", random(1, 16, 6, 6), dequantize(g, INT4, (12, 16, 3, 3), 0)))
    check(g, atol=1e-4)


def test_gather_block_quantized():
    g = Graph()
    name = "com.microsoft.GatherBlockQuantized"
    indices = np.array([[3, -1, 0], [5, 3, -6]])
    for bits, zeros in ((2, None), (4, None), (4, "packed"), (8, None), (8, "packed")):
        table = block_matrix((6,), 48, bits, 16, np.float32, zeros)
        zero_points = g.constant(table.zero_points) if zeros else None
        data = g.constant(table.bytes.reshape(6, -1))
        g.case(name, data, indices, g.constant(table.scales), zero_points, bits=bits, block_size=16)
    for dtype, gathered, quantized, floats in (
        (INT4, 0, 2, np.float32),
        (UINT4, 1, 0, np.float16),
        (INT4, -1, 1, np.float32),
    ):
        shape = (20, 18, 35)
        parts = [-(-extent // 16) if axis == quantized else extent for axis, extent in enumerate(shape)]
        scales = g.constant(random(*parts, dtype=floats))
        for zero_points in (None, g.constant(integers(dtype, *parts))):
            operands = (g.constant(integers(dtype, *shape)), indices.astype(np.int32), scales, zero_points)
            g.case(name, *operands, gather_axis=gathered, quantize_axis=quantized, block_size=16)
    data = g.constant(pack(random(6, 32, dtype=np.uint8, high=16), 4))
    g.case(name, data, np.array([1, 6, -7, 2]), g.constant(random(6, 2)), block_size=16)
    check(g)


SIDE = 512


def packed_matmuls(rows, dtype):
    """Graphs whose matmuls each read SIDE * SIDE weights of four bits."""
    a = random(rows, SIDE, dtype=dtype)
    first, second, third = Graph(), Graph(), Graph()
    n_bits(first, a, SIDE, zeros="packed")
    second.output(second.node("MatMul", a, dequantize(second, INT4, (SIDE, SIDE), 0, 32, floats=dtype)))
    shared = dequantize(third, UINT4, (SIDE, SIDE), 1, floats=dtype)
    third.output(third.node("MatMul", third.node("MatMul", a, shared), shared))
    return first, second, third


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("rows", [1, 200])
def test_weights_stay_packed(rows, dtype, tmp_path):
    for number, (g, kernels) in enumerate(zip(packed_matmuls(rows, dtype), (1, 1, 2), strict=True)):
        folder = g.write(tmp_path / str(number))
        plan = inspect(folder, "--arch", "sm_90")
        assert plan["kernels"] == kernels
        assert SIDE * SIDE / 2 < constant_bytes(folder) < SIDE * SIDE * 0.7
        assert plan["arena_bytes"] <= (kernels - 1) * rows * SIDE * 4
        source = reprise("inspect", folder / "model.onnx", *first_input_options(folder), "--source", "--arch", "sm_90")
        kernel = source[source.rindex("__global__") :]
        # Weights are loaded 8 or 16 at a time, as whole words, and not one by one.
        assert "const unsigned* " in kernel or "const rp::UInt64* " in kernel
        assert "RP_COLLECT" not in kernel
