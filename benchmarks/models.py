"""The benchmark models. Speed does not depend on the weights' values, so they are seeded random numbers."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import BertConfig, BertModel


@dataclass
class Benchmark:
    module: torch.nn.Module
    """In float32, on the host."""
    example: torch.Tensor
    dtype: torch.dtype
    """What it is timed in."""


class SentenceEncoder(torch.nn.Module):
    """BERT without a mask, and the mean of its last states."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.encoder = BertModel(config, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.encoder(input_ids=ids).last_hidden_state.mean(dim=1)


def minilm() -> Benchmark:
    config = BertConfig(num_hidden_layers=6, hidden_size=384, num_attention_heads=12, intermediate_size=1536)
    return Benchmark(SentenceEncoder(config).eval(), torch.randint(30_000, (1, 128)), torch.float16)


BENCHMARKS: dict[str, Callable[[], Benchmark]] = {"minilm": minilm}
