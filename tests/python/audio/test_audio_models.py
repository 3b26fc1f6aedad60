"""A `model` stage gives what ONNX Runtime does for the whole sound at once, or is refused with the cause."""

import re

import numpy as np
import pytest

from tests.support.models.small import parse, save
from tests.support.onnx_graph import open_onnxruntime
from tests.support.sound import audio, error_db, render, write, write_chain

X = np.random.default_rng(0).uniform(-1, 1, (2, 3072)).astype(np.float32)
# Longer than the receptive field of any of these models, and a multiple of each stride.
SILENCE = 4096
CONSTANTS = """<float[1, 1, 3] w = {0.5, -0.25, 1}, float[2, 1, 4] v = {1, 2, -1, 0.5, 0.25, -2, 1, 1},
    float[2] bias = {0.5, -1}, float[1, 2, 1] u = {1, -0.5}, float[1, 4, 1] cell = {0.5, 1, -0.5, 0.25},
    float[1, 3, 1] gates = {0.5, 1, -0.5}, float[1, 1, 1] one = {0.5}, float[1, 1, 2] zeros = {0, 0},
    float[3] by_4 = {1, 1, 4}, float[4] table = {1, 2, 3, 4}, int64 time = {2}, int64[1] axes = {2},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] back = {-1}, int64[1] end = {1000000000},
    int64[6] before = {0, 0, 2, 0, 0, 0}, int64[6] after = {0, 0, 0, 0, 0, 2}, int64[6] late = {0, 0, 70000, 0, 0, 0},
    int64[1] chomp = {-2}, int64[1] cut = {-70000}, int64[1] last_64 = {-64}, int64[3] frames = {1, -1, 16},
    int64[3] flat = {1, 1, -1}>"""
CAUSAL = "y = Conv<pads = [2, 0]>(x, w)"
STRIDED = "a = Conv<strides = [4], pads = [3, 0]>(x, v, bias)  b = Tanh(a)  y = ConvTranspose<strides = [4]>(b, v)"
POOLED = "a = MaxPool<kernel_shape = [4], strides = [4]>(x)  y = Resize(a, , by_4)"
CELL = "t = Transpose<perm = [2, 0, 1]>(x)  {}  y = Reshape(s, flat)"
LSTM = CELL.format("[lstm] s = LSTM<hidden_size = 1>(t, cell, cell)")
TREMOLO = """a = Shape(x)  n = Gather(a, time)  z = Squeeze(first)  k = Squeeze(second)  t = Range(z, n, k)
    f = Cast<to = 1>(t)  g = Constant<value_float = 0.001>()  p = Mul(f, g)  s = Sin(p)  y = Mul(x, s)"""
SCAN = """z = Squeeze(one, first)  f, y = Scan<num_scan_inputs = 1, scan_input_axes = [2], scan_output_axes = [2],
    body = step (float[1, 1] s, float[1, 1] e) => (float[1, 1] t, float[1, 1] o) {
    t = Add(s, e)  o = Identity(t) }>(z, x)"""

STREAMS = {
    "pointwise": "y = Tanh(x)",
    "across channels": "a = Mul(x, u)  b = Softmax<axis = 1>(a)  k = Squeeze(second)  c = CumSum(b, k)  y = Conv(c, u)",
    "causal": CAUSAL,
    "valid": "y = Conv<dilations = [700]>(x, w)",
    "dilated": """a = Conv<dilations = [100], pads = [300, 0]>(x, v, bias)  b = Relu(a)  c = Conv(b, u)
        d = Conv<dilations = [1500], pads = [3000, 0]>(c, w)  y = Add(d, x)""",
    "padded": "a = Pad(x, before)  y = Conv(a, w)",
    "reflected": 'a = Pad<mode = "reflect">(x, before)  y = Conv(a, w)',
    "joined to zeros": "a = Concat<axis = 2>(zeros, x)  y = Conv(a, w)",
    "chomped": "a = Conv<pads = [2, 2]>(x, w)  y = Slice(a, first, chomp, axes)",
    "full": "y = Conv<pads = [2, 2]>(x, w)",
    "difference": "a = Slice(x, second, end, axes)  b = Slice(x, first, back, axes)  y = Sub(a, b)",
    "cropped": "y = Slice(x, axes, end, axes)",
    "largest": "y = MaxPool<kernel_shape = [100], pads = [99, 0]>(x)",
    "average": "y = AveragePool<kernel_shape = [9], pads = [8, 0]>(x)",
    "strided": STRIDED,
    "pooled": POOLED,
    "in frames": "a = Reshape(x, frames)  b = Softmax(a)  y = Reshape(b, flat)",
    "centred": "y = Conv<dilations = [90], pads = [90, 90]>(x, w)",
    "ahead": 'a = Pad<mode = "edge">(x, after)  y = Conv(a, w)',
    "strided and centred": "a = Conv<pads = [1, 1]>(x, w)  b = AveragePool<kernel_shape = [8], strides = [4], "
    'pads = [2, 2]>(a)  y = Resize<mode = "linear">(b, , by_4)',
}


def graph(body, length="n", inputs="", outputs=""):
    return f"(float[1, 1, {length}] x{inputs}) => (float[1, 1, ?] y{outputs}) {CONSTANTS} {{ {body} }}"


def chain_for(model, **fields):
    return write_chain({"type": "model", "file": str(save(model)), **fields})


def at_once(body):
    """Runs the model on the whole sound, padded with silence.

    A result that is shorter than its input is aligned with the input's end, and a longer one with its start.
    """
    session = open_onnxruntime(parse(graph(body)))
    padded = np.pad(X, ((0, 0), (SILENCE, SILENCE)))
    y = np.concatenate([session.run(None, {"x": channel[None, None]})[0][0] for channel in padded])
    start = SILENCE - max(padded.shape[1] - y.shape[1], 0)
    return y[:, start : start + X.shape[1]]


def streamed(chain, block=64):
    return render(write("x.wav", X), "--chain", chain, "--block", block)


def refusal(chain, block=64):
    return audio("render", write("x.wav", X), "out.wav", "--chain", chain, "--block", block, status=1).stderr


@pytest.mark.parametrize("name", STREAMS)
def test_the_history_is_worked_out(name):
    assert error_db(streamed(chain_for(graph(STREAMS[name]))), at_once(STREAMS[name])) < -110


@pytest.mark.parametrize(("name", "history"), [("dilated", 0), ("dilated", 1000), ("strided", 1), ("causal", 500)])
def test_a_history_that_is_too_short_or_too_long(name, history):
    chain = chain_for(graph(STREAMS[name]), history=history)
    assert error_db(streamed(chain, 1000), at_once(STREAMS[name])) < -110


def test_an_echo_that_no_short_input_shows():
    chain = chain_for(graph("a = Pad(x, late)  b = Slice(a, first, cut, axes)  y = Add(x, b)"))
    x = np.tile(X, 24)
    actual = render(write("x.wav", x), "--chain", chain, "--block", 2048)
    np.testing.assert_array_equal(actual, x + np.pad(x, ((0, 0), (70000, 0)))[:, :-70000])


def test_a_filter_with_too_many_patches_to_list():
    body = "k = Constant<value_ints = [1, 1, 9000]>()  t = Expand(one, k)  y = Conv<pads = [8999, 0]>(x, t)"
    assert error_db(streamed(chain_for(graph(body)), 2048), np.cumsum(X, 1, float) / 2) < -100


def test_a_delay_that_a_fixed_value_sets():
    body = """a = Shape(x)  n = Gather(a, time)  z = Squeeze(first)  k = Squeeze(second)  t = Range(z, n, k)
        d = Cast<to = 7>(delay)  e = Sub(t, d)  i = Max(e, z)  y = Gather<axis = 2>(x, i)"""
    chain = chain_for(graph(body, "n", ", float[1] delay"), values={"delay": 100})
    np.testing.assert_array_equal(streamed(chain), np.pad(X, ((0, 0), (100, 0)))[:, :-100])


def test_a_model_that_gives_only_its_last_block():
    body = "a = Conv(x, w)  y = Slice(a, last_64, end, axes)"
    assert error_db(streamed(chain_for(graph(body))), at_once(CAUSAL)) < -110


@pytest.mark.parametrize("name", ["causal", "centred"])
def test_a_fixed_length_has_room_for_the_history(name):
    assert error_db(streamed(chain_for(graph(STREAMS[name], 256))), at_once(STREAMS[name])) < -110


@pytest.mark.parametrize(
    ("body", "whole", "shape"),
    [
        ("a = Concat<axis = 2>(h, x)  y = Conv(a, w)  next = Slice(a, chomp, end, axes)", CAUSAL, "1, 1, 2"),
        (
            """a = Conv<pads = [2, 2]>(x, w)  next = Slice(a, chomp, end, axes)  b = Slice(a, first, axes, axes)
            c = Add(b, h)  d = Slice(a, axes, chomp, axes)  y = Concat<axis = 2>(c, d)""",
            CAUSAL,
            "1, 1, 2",
        ),
        ("a = CumSum(x, time)  y = Add(a, h)  next = Slice(y, back, end, axes)", "y = CumSum(x, time)", "1, 1, 1"),
        (
            CELL.format("s, next = GRU<hidden_size = 1>(t, gates, gates, , , h)"),
            CELL.format("s = GRU<hidden_size = 1>(t, gates, gates)"),
            "1, 1, 1",
        ),
        ("y = Conv<pads = [2, 0]>(x, w)  next = Add(h, one)", CAUSAL, "1, 1, 1"),
    ],
    ids=["kept input", "overlap-add", "sum", "cell", "counter"],
)
def test_state_carries_the_memory(body, whole, shape):
    chain = chain_for(graph(body, "n", f", float[{shape}] h", f", float[{shape}] next"), state={"h": "next"})
    assert error_db(streamed(chain), at_once(whole)) < -100


@pytest.mark.parametrize(
    ("body", "fields", "cause"),
    [
        ("[sum] y = CumSum(x, time)", {}, r'memory has no end, through the node sum \(CumSum\).*"state"'),
        (LSTM, {}, r"memory has no end, through the node lstm \(LSTM\)"),
        (LSTM, {"history": 4096}, 'no "history" is enough'),
        (CELL.format("s = RNN<hidden_size = 1>(t, one, one)"), {}, r"memory has no end.*\(RNN\)"),
        (SCAN, {}, "memory has no end"),
        (TREMOLO, {}, "memory has no end|must be a multiple of"),
        ("a = Slice(x, first, second, axes)  y = Sub(x, a)", {}, "memory has no end"),
        ("[mean] a = ReduceMean(x, axes)  y = Sub(x, a)", {}, r"whole of the sound, through the node mean"),
        ("y = Softmax(x)", {}, r"whole of the sound.*\(Softmax\)"),
        ("y = CumSum<reverse = 1>(x, time)", {}, r"whole of the sound.*\(CumSum\)"),
        ("t = Transpose<perm = [0, 2, 1]>(x)  a = MatMul(t, x)  y = MatMul(x, a)", {}, "whole of the sound"),
        ("y = Conv<strides = [2]>(x, w)", {"history": 200}, "must keep the rate"),
        ("y = Resize(x, , by_4)", {}, "must keep the rate"),
        ("a = NonZero(x)  b = Cast<to = 1>(a)  y = Reshape(b, flat)", {}, "a shape or a branch depends on data"),
    ],
    ids=range(14),
)
def test_a_model_that_cannot_run_in_blocks(body, fields, cause):
    assert re.search(rf"stages\[0\]\.file: 'model.onnx': .*({cause})", refusal(chain_for(graph(body), **fields)))


@pytest.mark.parametrize("name", ["strided", "pooled"])
def test_a_block_that_splits_a_stride(name):
    assert "a block must be a multiple of 4, and not 50" in refusal(chain_for(graph(STREAMS[name])), 50)


@pytest.mark.parametrize("body", [CAUSAL, STREAMS["reflected"], LSTM, SCAN, STREAMS["ahead"]], ids=range(5))
def test_a_fixed_length_with_no_room_for_the_history(body):
    assert "its input is fixed at 64 samples" in refusal(chain_for(graph(body, 64)))


def test_state_that_carries_only_some_of_the_memory():
    body = """a = Conv<pads = [2, 0]>(x, w)  t = Transpose<perm = [2, 0, 1]>(a)
        s, next = GRU<hidden_size = 1>(t, gates, gates, , , h)  y = Reshape(s, flat)"""
    chain = chain_for(graph(body, "n", ", float[1, 1, 1] h", ", float[1, 1, 1] next"), state={"h": "next"})
    assert re.search('would restart at every block.*no "state" carries them', refusal(chain))


def test_an_index_out_of_range_fails_the_render():
    chain = chain_for(graph("i = Cast<to = 7>(x)  [look_up] y = Gather(table, i)"))
    x = np.zeros((1, 500))
    np.testing.assert_array_equal(render(write("x.wav", x), "--chain", chain), x + 1)
    x[0, 300] = 4
    message = audio("render", write("x.wav", x), "out.wav", "--chain", chain, status=1).stderr
    assert "'model.onnx': look_up (Gather): an index is out of range" in message
