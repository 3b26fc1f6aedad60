"""com.microsoft's attention operators against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.support.command import reprise
from tests.support.comparing import DEVICE, WAVE_DEVICE_PARAMS, check, check_model, inspect, random
from tests.support.models.quantised import HALF
from tests.support.onnx_graph import Graph, run_onnxruntime

HEADS, GROUPS, WIDTH = 4, 2, 16
NAMES = (
    *("query", "key", "value", "past_key", "past_value", "last_keys", "total", "cosines", "sines", "position_ids"),
    *("bias", "sink", "key_scale", "value_scale", "query_norm", "key_norm", "query_lengths"),
)


def angles(count=64, pairs=WIDTH // 2, dtype=np.float32):
    turns = random(count, pairs, low=0, high=6)
    return {"cosines": np.cos(turns).astype(dtype), "sines": np.sin(turns).astype(dtype)}


def gqa(g, length, ends, held=None, packed=False, dtype=np.float32, total=None, outputs=3, **options):
    """Adds a GroupQueryAttention step of `length` tokens, after which the sequences have `ends` tokens.

    Arrays in `options` become inputs.
    """
    batch = len(ends)
    inputs = {"last_keys": np.array(ends, np.int32) - 1, "total": g.constant(total or max(ends), np.int32)}
    inputs["query"] = random(batch, length, (HEADS + 2 * GROUPS * packed) * WIDTH, dtype=dtype)
    for seed, name in enumerate(("key", "value"), 1):
        if not packed:
            inputs[name] = random(batch, length, GROUPS * WIDTH, dtype=dtype, seed=seed)
        if held is not None:
            inputs[f"past_{name}"] = random(batch, GROUPS, held, WIDTH, dtype=dtype, seed=seed)
    inputs |= {name: options.pop(name) for name in NAMES if name in options}
    operands = [inputs.get(name) for name in NAMES]
    while operands[-1] is None:
        operands.pop()
    return g.node_outputs(
        "com.microsoft.GroupQueryAttention", *operands, outputs=outputs, num_heads=HEADS, kv_num_heads=GROUPS, **options
    )


def all_of(g, names):
    for name in names:
        g.output(name)


def only_real_rows(g, name, axis, counts):
    """Padding, and cache rows past a sequence's end, are unspecified."""
    for sequence, count in enumerate(counts):
        bounds = ([sequence, 0], [sequence + 1, count], [0, axis])
        g.output(g.node("Slice", name, *map(g.constant, bounds)))


def test_group_query_attention_steps():
    g = Graph()
    all_of(g, gqa(g, 5, [5, 5]))
    all_of(g, gqa(g, 5, [5], held=0, packed=True, scale=0.3))
    all_of(g, gqa(g, 1, [8, 8], held=7))
    all_of(g, gqa(g, 3, [10], held=7, do_rotary=1, **angles()))
    all_of(g, gqa(g, 1, [3, 12, 1], held=16, packed=True, do_rotary=1, rotary_interleaved=1, **angles()))
    result, *caches = gqa(g, 6, [6, 2], held=16, do_rotary=1, **angles())
    only_real_rows(g, result, 1, [6, 2])
    all_of(g, caches)
    check(g)


def test_group_query_attention_options():
    g = Graph()
    options = [
        {"local_window_size": 3},
        {"softcap": 1.5, "bias": random(1, HEADS, 4, 11)},
        {"smooth_softmax": 1},
        {"sink": random(HEADS), "local_window_size": 2, "bias": random(1, 1, 4, 11)},
        {"causal": 0},
        {"do_rotary": 1, "position_ids": np.array([[9, 3, 20, 0]]), **angles()},
    ]
    for each in options:
        g.output(gqa(g, 4, [11], held=16, **each)[0])
    g.output(gqa(g, 4, [4, 4], do_rotary=1, position_ids=np.array([[7, 8, 9, 10]] * 2), **angles())[0])
    for stage in (1, 2):
        g.output(gqa(g, 4, [11], held=7, outputs=4, qk_output=stage, softcap=2.0, bias=random(1, 1, 4, 11))[3])
    nothing = np.zeros((1, 0, GROUPS * WIDTH), np.float32)
    all_of(g, gqa(g, 2, [9], held=9, key=nothing, value=nothing, do_rotary=1, **angles()))
    check(g)


@pytest.mark.slow
def test_group_query_attention_with_padded_chunks():
    g = Graph()
    counts, ends = [4, 1, 2], [9, 1, 12]
    result, *caches = gqa(
        g, 4, ends, held=16, total=16, query_lengths=np.array(counts, np.int32), do_rotary=1, **angles()
    )
    only_real_rows(g, result, 1, counts)
    for cache in caches:
        only_real_rows(g, cache, 2, ends)
    check(g)


@pytest.mark.slow
def test_group_query_attention_with_a_sliding_cache():
    g = Graph()
    for length, ends, resident in ((1, [3, 7, 20], [3, 4, 5]), (9, [9], [6]), (5, [13], [4])):
        bias = random(1, 1, length, max(ends))
        result, *caches = gqa(g, length, ends, held=6, local_window_size=4, sliding_window_cache=1, bias=bias)
        g.output(result)
        for cache in caches:
            only_real_rows(g, cache, 2, resident)
    check(g)


@pytest.mark.parametrize(("bits", "kind"), [(8, "PER_TENSOR"), (4, "PER_CHANNEL")])
@pytest.mark.slow
def test_group_query_attention_with_a_quantised_cache(bits, kind):
    g = Graph()
    shape = (1,) if kind == "PER_TENSOR" else (1, GROUPS, 1, WIDTH)
    options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    for seed, name in enumerate(("key", "value")):
        options[f"{name}_scale"] = random(*shape, low=3, high=5, seed=seed) / (1 << bits)
        codes = random(1, GROUPS, 7, WIDTH * bits // 8, dtype=np.uint8, high=256, seed=seed)
        options[f"past_{name}"] = codes.view(np.int8) if bits == 8 else codes
    all_of(g, gqa(g, 3, [10], **options))
    all_of(g, gqa(g, 1, [8], **options))
    check(g)


@pytest.mark.slow
def test_group_query_attention_norms_are_rms_norms_of_each_head():
    weights = {"query_norm": random(WIDTH), "key_norm": random(WIDTH, seed=1)}
    plain = {"query": random(1, 3, HEADS * WIDTH), "key": random(1, 3, GROUPS * WIDTH)}
    normed = {}
    for name, x in plain.items():
        heads = x.reshape(1, 3, -1, WIDTH)
        heads = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + 0.1) * weights[f"{name}_norm"]
        normed[name] = heads.reshape(x.shape)
    g = Graph()
    reference = gqa(g, 3, [8], held=5, do_rotary=1, **angles(), **normed)
    expected = run_onnxruntime(g.model(reference), g.inputs).values()
    names = gqa(g, 3, [8], held=5, do_rotary=1, **angles(), **plain, **weights, qk_norm_epsilon=0.1)
    for name, value in zip(names, expected, strict=True):
        g.output(name, value)
    check(g)


@pytest.mark.parametrize("device", WAVE_DEVICE_PARAMS)
def test_group_query_attention_in_float16(device):
    g = Graph()
    rotary = {"do_rotary": 1, **angles(200, dtype=np.float16)}
    all_of(g, gqa(g, 1, [150, 9], held=160, dtype=np.float16, sink=random(HEADS, dtype=np.float16), **rotary))
    all_of(g, gqa(g, 37, [37], packed=True, dtype=np.float16, **rotary))
    folder = check(g, device, **HALF)
    assert fused_nodes(folder) == 2


def fused_nodes(folder):
    """How many nodes reach the attention kernel. Several may share a launch."""
    launches = [launch for launch in inspect(folder)["launches"] if launch["kind"] == "attention"]
    return len({node for launch in launches for node in launch["nodes"]})


def test_cache_lengths_are_data():
    g = Graph()
    all_of(g, gqa(g, 1, [1, 1], held=16, total=16, do_rotary=1, **angles()))
    (lengths,) = (name for name, value in g.inputs.items() if value.dtype == np.int32)
    sets = [g.inputs | {lengths: np.array(last, np.int32)} for last in ([0, 15], [7, 3], [15, 15])]
    folder = check_model(g.model(), *sets)
    assert fused_nodes(folder) == 1
    # No input values are given, so this succeeds only if planning reads none of them on the host.
    assert "attention" in reprise("inspect", folder / "model.onnx")


@pytest.mark.slow
def test_the_total_length_may_be_an_input():
    g = Graph()
    all_of(g, gqa(g, 1, [1], held=4, do_rotary=1, **angles()))
    (lengths,) = (name for name, value in g.inputs.items() if value.dtype == np.int32)
    g.inputs["total"] = g.constants.pop(g.nodes[0].input[6])
    g.nodes[0].input[6] = "total"
    # The last step outgrows the buffer.
    steps = [{lengths: np.array([end - 1], np.int32), "total": np.array(end, np.int32)} for end in (1, 4, 5)]
    check_model(g.model(), *(g.inputs | step for step in steps))


@pytest.mark.parametrize("end", [0, 17])
def test_a_length_outside_the_cache_is_an_error(end):
    g = Graph()
    g.output(gqa(g, 1, [end], held=16, total=16)[0], np.zeros((1, 1, HEADS * WIDTH), np.float32))
    with pytest.raises(RuntimeError, match="out of range"):
        check(g, DEVICE)


def attention(g, *operands, length=5, outputs=1, expected=None, **attributes):
    columns = sum(attributes.get("qkv_hidden_sizes", [3 * HEADS * WIDTH]))
    projection = (g.constant(random(24, columns) / 5), g.constant(random(columns) / 5))
    x = random(2, length, 24)
    g.case(
        "com.microsoft.Attention",
        x,
        *projection,
        *operands,
        outputs=outputs,
        expected=expected,
        num_heads=HEADS,
        **attributes,
    )


def flags(*shape):
    mask = random(*shape, dtype=np.int32, low=0, high=2)
    mask[..., 0] = 1
    return mask


def test_attention():
    g = Graph()
    for mask in (None, np.array([3, 5], np.int32), np.array([4, 5, 1, 2], np.int32), flags(2, 5), flags(2, 5, 5)):
        attention(g, mask)
    attention(g, flags(2, 5), None, random(1, HEADS, 5, 5), scale=0.4, mask_filter_value=-3.0)
    attention(g, qkv_hidden_sizes=[32, 32, 48], unidirectional=1)
    for length in (1, 5):
        attention(g, flags(2, 3 + length), random(2, 2, HEADS, 3, WIDTH), length=length, outputs=2, unidirectional=1)
    assert fused_nodes(check(g)) == 9


def results_of(build):
    """The expected results, with the outputs declared as float32: ONNX Runtime cannot always infer their type."""
    g = Graph()
    build(g)
    model = g.model()
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return list(run_onnxruntime(model, g.inputs).values())


@pytest.mark.slow
def test_attention_forms_that_onnxruntime_has_no_cpu_kernel_for():
    g = Graph()
    past, mask, square = random(2, 2, HEADS, 3, WIDTH), flags(2, 8), flags(2, 1, 12, 12)
    y, present = results_of(lambda r: attention(r, mask, past, outputs=2, unidirectional=1))
    spare = np.full((2, 2, HEADS, 9, WIDTH), np.nan, np.float32)
    expected = [y, np.concatenate([present, spare[:, :, :, 5:]], 3)]
    operands = (mask, np.concatenate([past, spare], 3), None, np.int32(3))
    attention(g, *operands, outputs=2, expected=expected, unidirectional=1, past_present_share_buffer=1)
    expected = results_of(lambda r: attention(r, square[:, 0, 3:8, :8].copy(), past, outputs=2))
    attention(g, square, past, outputs=2, expected=expected)
    (expected,) = results_of(lambda r: attention(r, np.array([3, 5], np.int32)))
    attention(g, np.array([3, 5, 0, 5, 10, 0, 3, 8], np.int32), expected=expected)

    def rotated(r):
        turns = np.arange(8)[:, None] * 10000.0 ** (-np.arange(0, 8, 2) / 8)
        tables = (np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32))
        q, k, v = np.split(random(2, 5, 24) @ (random(24, 192) / 5) + random(192) / 5, 3, 2)
        turned = (
            r.node("com.microsoft.RotaryEmbedding", x, np.array([3]), *tables, num_heads=HEADS, rotary_embedding_dim=8)
            for x in (q, k)
        )
        r.case("com.microsoft.MultiHeadAttention", *turned, v, None, None, None, *past, outputs=3, num_heads=HEADS)

    y, *present = results_of(rotated)
    attention(g, None, past, outputs=2, expected=[y, np.stack(present)], do_rotary=1, rotary_embedding_dim=8)
    assert fused_nodes(check(g)) == 4


def multi_head(g, *operands, **attributes):
    g.case("com.microsoft.MultiHeadAttention", *operands, num_heads=HEADS, **attributes)


def test_multi_head_attention():
    g = Graph()
    hidden = HEADS * WIDTH
    q, k, v = random(2, 5, hidden), random(2, 7, hidden, seed=1), random(2, 7, hidden, seed=2)
    past = random(2, 2, HEADS, 3, WIDTH)
    multi_head(g, q, k, random(2, 7, 32), random(2 * hidden + 32), scale=0.2)
    for mask in (np.array([3, 7], np.int32), flags(2, 7), flags(2, 5, 7)):
        multi_head(g, q, k, v, None, mask, random(2, 1, 5, 7))
    multi_head(g, q, random(2, HEADS, 7, WIDTH), random(2, HEADS, 7, WIDTH, seed=1))
    multi_head(g, k, k, v, random(3 * hidden), None, None, *past, outputs=3, unidirectional=1)
    for operands, causal in (((None, flags(2, 10), random(1, HEADS, 7, 10), *past), 0), ((None, None, None, *past), 1)):
        expected = results_of(lambda r, a=operands, b=causal: multi_head(r, k, k, v, *a, outputs=4, unidirectional=b))
        multi_head(g, k, k, v, *operands, outputs=4, unidirectional=causal, expected=expected)

    (expected,) = results_of(lambda r: multi_head(r, k, k, v))
    heads = [x.reshape(2, 7, HEADS, WIDTH) for x in (k, k, v)]
    multi_head(g, np.stack(heads, 3), expected=expected)
    multi_head(g, k, np.stack(heads[1:], 3), expected=expected)
    check(g)


@pytest.mark.slow
def test_multi_head_attention_with_a_shared_cache_and_beams():
    g = Graph()
    q, k, v = (random(4, 1, HEADS * WIDTH, seed=seed) for seed in range(3))
    cache = random(2, 4, HEADS, 12, WIDTH)
    sources = random(2, 2, 12, dtype=np.int32, low=0, high=2)
    multi_head(g, q, k, v, None, None, None, *cache, np.array([6], np.int32), sources, outputs=3)
    y, *_ = results_of(lambda r: multi_head(r, q, k, v, None, None, None, *cache[:, :, :, :6].copy(), outputs=3))
    multi_head(g, q, k, v, None, None, None, *cache, np.array([6], np.int32), expected=y)
    assert fused_nodes(check(g)) == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_rotary_embedding(dtype):
    g = Graph()
    name = "com.microsoft.RotaryEmbedding"
    joined, split = random(2, 5, HEADS * WIDTH, dtype=dtype), random(2, HEADS, 5, WIDTH, dtype=dtype)
    positions = random(2, 5, dtype=np.int64, low=0, high=64)
    whole, part = angles(dtype=dtype).values(), angles(pairs=4, dtype=dtype).values()
    for interleaved in (0, 1):
        g.case(name, joined, positions, *whole, interleaved=interleaved)
        g.case(name, split, np.array([7]), *whole, interleaved=interleaved)
        g.case(name, joined, positions, *part, interleaved=interleaved, num_heads=HEADS, rotary_embedding_dim=8)
    g.case(name, joined, positions % 3, *angles(3, dtype=dtype).values(), is_packed_batching=1)
    check(g, **(HALF if dtype == np.float16 else {}))
