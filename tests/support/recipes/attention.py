"""Recipes for attention and its position embeddings. The data is [batch, tokens, heads * width]."""

import numpy as np

from tests.support.recipes.step import Step, recipe


def heads_of(s: Step, multiple: int = 1) -> tuple[int, int, int]:
    """The counts of query heads and of key heads, and a head's width."""
    s.require(s.shape[2] % multiple == 0)
    heads = s.divisor(s.shape[2] // multiple)
    return heads, s.divisor(heads), s.shape[2] // heads


@recipe("Attention", ranks=[3], within=(-1, 1))
def attention(s: Step) -> None:
    batch, tokens, _ = s.shape
    heads, key_heads, width = heads_of(s)
    keys = s.pick(tokens, s.between(1, 9))
    s.add(
        s.x,
        s.weights(batch, keys, key_heads * width, terms=1),
        s.fresh(batch, keys, key_heads * s.pick(width, 3)),
        s.maybe(s.fresh(tokens, keys)),
        q_num_heads=heads,
        kv_num_heads=key_heads,
        is_causal=s.flag(),
        scale=s.maybe(0.25),
        softcap=s.pick(None, None, 2.0),
    )


@recipe("com.microsoft.Attention", ranks=[3], within=(-1, 1))
def self_attention(s: Step) -> None:
    batch, tokens, width = s.shape
    lengths = s.maybe(s.indices(s.several(batch, 1, tokens), np.int32))
    weights = s.weights(width, 3 * width, terms=width)
    s.add(s.x, weights, s.weights(3 * width, terms=4), lengths, num_heads=heads_of(s)[0], unidirectional=s.flag())


@recipe("com.microsoft.MultiHeadAttention", ranks=[3], within=(-1, 1))
def multi_head_attention(s: Step) -> None:
    batch, _, width = s.shape
    keys = s.between(1, 9)
    bias = s.maybe(s.weights(3 * width, terms=4))
    s.add(s.x, s.weights(batch, keys, width, terms=1), s.fresh(batch, keys, width), bias, num_heads=heads_of(s)[0])


@recipe("com.microsoft.GroupQueryAttention", ranks=[3], within=(-1, 1))
def group_query_attention(s: Step) -> None:
    batch, tokens, _ = s.shape
    heads, key_heads, width = heads_of(s, 8)
    keys, values = (s.weights(batch, tokens, key_heads * width, terms=1) for _ in range(2))
    lengths = [s.indices([tokens - 1] * batch, np.int32), s.known(tokens, np.int32)]
    s.add(s.x, keys, values, None, None, *lengths, outputs=3, num_heads=heads, kv_num_heads=key_heads)


@recipe("LinearAttention com.microsoft.LinearAttention", ranks=[3], within=(-1, 1))
def linear_attention(s: Step) -> None:
    batch, tokens, _ = s.shape
    heads, key_heads, width = heads_of(s)
    rule = s.pick("linear", "gated", "delta", "gated_delta")
    s.add(
        s.x,
        s.weights(batch, tokens, key_heads * width, terms=width),
        s.fresh(batch, tokens, key_heads * 3),
        s.maybe(s.fresh(batch, key_heads, width, 3)),
        s.fresh(batch, tokens, key_heads, low=-1, high=0) if "gated" in rule else None,
        s.fresh(batch, tokens, key_heads, low=0, high=1) if "delta" in rule else None,
        outputs=2,
        q_num_heads=heads,
        kv_num_heads=key_heads,
        update_rule=rule,
    )


@recipe("RotaryEmbedding com.microsoft.RotaryEmbedding", ranks=[3])
def rotary(s: Step) -> None:
    batch, tokens, _ = s.shape
    heads, _, width = heads_of(s, 2)
    angles = [s.weights(tokens + 2, width // 2, terms=1) for _ in range(2)]
    positions = s.indices(s.draft.numbers.integers(0, tokens + 2, (batch, tokens)))
    rest = [*angles, positions] if s.operator == "RotaryEmbedding" else [positions, *angles]
    s.add(s.x, *rest, num_heads=heads, interleaved=s.flag())
