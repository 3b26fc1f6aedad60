"""The decoders of the group `language`, and how their logits are compared."""

from dataclasses import dataclass

import numpy as np

from benchmarks.decoder import Sizes
from benchmarks.part import relative_error
from tests.support.onnx_cases import Array


@dataclass(frozen=True)
class Decoding:
    name: str
    sizes: Sizes
    cached: int = 200
    """The tokens before those that are timed."""
    long: int = 4000
    """The same, for a long text."""
    tokens: int = 48
    capacity: int = 32_768
    prompt: int = 2048

    def text(self, seed: int) -> Array:
        """Random token numbers: the cached ones, and then the timed ones."""
        return np.random.default_rng(seed).integers(0, self.sizes.vocabulary, self.cached + self.tokens)


LANGUAGE = [
    Decoding("decoder_fp16", Sizes()),
    Decoding("decoder_int4", Sizes(bits=4)),
    Decoding("decoder_experts", Sizes(bits=4, hidden=1024, experts=32, chosen=8)),
]


def token_error(actual: Array, expected: Array) -> float:
    """The median over tokens, because a near tie in a router may send a token to another expert."""
    return float(np.median([relative_error(*pair) for pair in zip(actual, expected, strict=True)]))
