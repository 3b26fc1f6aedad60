"""Which ONNX models are streamed layer by layer, with time on any axis. Each gives ONNX Runtime's result."""

import numpy as np
import onnx
import pytest

from tests.support.comparing import DEVICE
from tests.support.models.small import parse
from tests.support.onnx_graph import open_onnxruntime
from tests.support.sound import audio, error_db, read, write, write_chain

X = np.random.default_rng(0).uniform(-1, 1, (2, 1024)).astype(np.float32)
SILENCE = 1024
INTEGERS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {9223372036854775807},
    int64[1] back = {-1}, int64[1] start = {-9223372036854775807}, int64[2] pairs = {-1, 2}, int64[2] halves = {6, 6},
    int64[2] left = {40, 0}, int64[1] four = {4}, int64 time = {2}, int64 third = {3}, float low = {-0.3},
    float high = {0.4}, float square = {2}>"""
WEIGHTS = {"up": (12, 1, 1), "wide": (12, 12, 3), "depth": (12, 1, 5), "down": (1, 12, 2), "half": (1, 6, 1)}
WEIGHTS |= {"bias": (12,), "each": (12, 1), "matrix": (12, 12), "knobs": (12, 2), "fir": (1, 1, 4), "pair": (2, 2, 3)}
UP = "u = Conv(x, up, bias)"

LAYERS = {
    "gated": f"""{UP}  a = Conv<dilations = [50]>(u, wide, bias)  f, g = Split<axis = 1>(a, halves)  t = Tanh(f)
        s = Sigmoid(g)  z = Mul(t, s)  y = Conv(z, half)""",
    # PyTorch's x[:, :, -a.shape[2]:].
    "cropped by a shape": f"""{UP}  a = Conv<dilations = [64]>(u, wide)  s = Shape(a)  n1 = Gather(s, time)  m = Neg(n1)
        k = Unsqueeze(m, zero)  c = Slice(u, k, end, two)  r = Add(a, c)  y = Conv(r, down)""",
    # PyTorch's F.pad(x, (40, 0)).
    "padded by a list": f"""{UP}  z = ConstantOfShape<value = int64[1] {{0}}>(four)  j = Concat<axis = 0>(left, z)
        r = Reshape(j, pairs)  s = Slice(r, back, start, zero, back)  t = Transpose(s)  f = Reshape(t, back)
        c = Cast<to = 7>(f)  p = Pad(u, c)  a = Conv<dilations = [10], group = 12>(p, depth)  y = Conv(a, down)""",
    "functions": f"""{UP}  a = Elu(u)  b = Sin(a)  c = Pow(b, square)  d = Sub(u, c)  e = Erf(d)  f = PRelu(e, each)
        g = Clip(f, low, high)  h = HardSwish(g)  i = Exp(h)  j = Div(u, i)  k = Softsign(j)
        l = Abs(k)  m = Add(l, high)
        o = Log(m)  p = Sqrt(m)  q = Mul(o, p)  r = HardSigmoid(q)  s = Sub(each, r)  t = LeakyRelu(s)  v = Div(t, low)
        y = Conv(v, down)""",
    "normalised and joined": f"""{UP}  v = Mul(bias, bias)  a = BatchNormalization(u, bias, bias, bias, v)
        b = Mul(a, x)
        f, g = Split<axis = 1>(b, halves)  j = Concat<axis = 1>(g, f)  c = Conv<auto_pad = "SAME_UPPER">(j, wide)
        d = Gather<axis = 1>(c, third)  y = Unsqueeze(d, one)""",
    "linear": f"""{UP}  t = Transpose<perm = [0, 2, 1]>(u)  m = MatMul(t, matrix)  a = Add(m, bias)  r = Relu(a)
        b = Transpose<perm = [0, 2, 1]>(r)  y = Conv(b, down)""",
}


def save(body, shape="1, 1, n", result="?, ?, ?", inputs=""):
    model = parse(f"(float[{shape}] x{inputs}) => (float[{result}] y) {INTEGERS} {{ {body} }}")
    generator = np.random.default_rng(0)
    for name, size in WEIGHTS.items():
        weights = generator.uniform(-0.7, 0.7, size).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, "model.onnx")
    return open_onnxruntime(model)


def expect(run_on_channels, is_streamed, **fields):
    """`run_on_channels` takes and gives [channels, frames]."""
    chain = write_chain({"type": "model", "file": "model.onnx", **fields})
    run = audio("render", write("x.wav", X), "out.wav", "--chain", chain, "--block=64", "--device", DEVICE)
    assert ("recomputes" not in run.stderr) == is_streamed, run.stderr
    expected = run_on_channels(np.pad(X, ((0, 0), (SILENCE, SILENCE))))[:, -X.shape[1] - SILENCE : -SILENCE]
    assert error_db(read("out.wav")[0], expected) < -110
    return run.stderr


def each_channel(session, shape, **values):
    return lambda x: np.stack([session.run(None, {"x": row.reshape(shape), **values})[0].ravel() for row in x])


@pytest.mark.parametrize("name", LAYERS)
def test_layers_are_streamed(name):
    expect(each_channel(save(LAYERS[name]), (1, 1, -1)), True)


def test_knobs_are_folded():
    body = f"""{UP}  g = Gemm<transB = 1>(drive, knobs, bias)  h = Relu(g)  s = Unsqueeze(h, two)  a = Mul(u, s)
        y = Conv(a, down)"""
    session = save(body, inputs=", float[1, 2] drive")
    expect(each_channel(session, (1, 1, -1), drive=np.float32([[0.5, -2]])), True, values={"drive": [0.5, -2]})


# A pool is not streamed, so each layout is tried both ways.
MIDDLES = [("b = Conv(a, {})", True), ("p = MaxPool<kernel_shape = [3]>(a)  b = Conv(p, {})", False)]


@pytest.mark.parametrize(("middle", "is_streamed"), MIDDLES, ids=["streamed", "windowed"])
class TestTimeOnAnyAxis:
    def test_in_the_middle_with_an_open_batch(self, middle, is_streamed):
        body = f"a = Transpose<perm = [0, 2, 1]>(x)  {middle.format('fir')}  y = Transpose<perm = [0, 2, 1]>(b)"
        expect(each_channel(save(body, "batch, n, 1", "batch, ?, 1"), (1, -1, 1)), is_streamed)

    def test_before_the_channels(self, middle, is_streamed):
        body = f"a = Transpose<perm = [0, 2, 1]>(x)  {middle.format('pair')}  y = Transpose<perm = [0, 2, 1]>(b)"
        session = save(body, "1, n, 2")
        expect(lambda x: session.run(None, {"x": x.T[None]})[0][0].T, is_streamed, time_axis=1)

    def test_first_in_and_last_out(self, middle, is_streamed):
        session = save(f"a = Transpose<perm = [1, 2, 0]>(x)  {middle.format('fir')}  y = Neg(b)", "n, batch, 1")
        expect(each_channel(session, (-1, 1, 1)), is_streamed, time_axis=[0, -1])


def test_a_model_that_mixes_its_batch_gets_one_channel_at_a_time():
    session = save("a = ReduceMean(x, zero)  [mean] b = Add(x, a)  y = Conv(b, fir)", "batch, 1, n")
    assert "recomputes 3 earlier samples in each block: a (ReduceMean)" in expect(
        each_channel(session, (1, 1, -1)), False
    )


def test_an_axis_that_is_not_there():
    save("y = Neg(x)")
    chain = write_chain({"type": "model", "file": "model.onnx", "time_axis": 3})
    run = audio("render", write("x.wav", X), "out.wav", "--chain", chain, status=1)
    assert "\"time_axis\" is 3, but 'x' has 3 axes" in run.stderr
