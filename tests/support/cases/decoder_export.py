"""Fetches two language models, and exports them with their KV caches. Needs PyTorch and transformers.

FOLDER/smollm2 is SmolLM2-135M-Instruct, and FOLDER/whisper_decoder is whisper-tiny's decoder.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, DynamicCache, EncoderDecoderCache, WhisperForConditionalGeneration

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
FRAMES = 1500
# The example's lengths differ, so that the tracer takes none of them for another.
PAST, LENGTH = 5, 3


def cache_of(tensors: tuple[torch.Tensor, ...]) -> Any:
    cache = DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys[:, :, :0], values[:, :, :0], layer)
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def tensors_of(cache: Any) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


class CausalStep(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> Any:
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache_of(past))
        return result.logits, *tensors_of(result.past_key_values)


class WhisperStep(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = WhisperForConditionalGeneration.from_pretrained(WHISPER, dtype=torch.float32)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *rest: torch.Tensor) -> Any:
        sound, past = rest[0], rest[1:]
        cache = EncoderDecoderCache(cache_of(past), DynamicCache())
        hidden = self.model.model.decoder(
            ids, attention_mask=mask, position_ids=positions, encoder_hidden_states=sound, past_key_values=cache
        ).last_hidden_state
        return self.model.proj_out(hidden), *tensors_of(cache.self_attention_cache)


def export(step: torch.nn.Module, folder: Path, layers: int, heads: int, others: dict[str, torch.Tensor]) -> None:
    parts = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.ones(1, LENGTH, dtype=torch.int64),
        "attention_mask": torch.ones(1, PAST + LENGTH, dtype=torch.int64),
        "position_ids": torch.arange(PAST, PAST + LENGTH)[None],
        **others,
        **{f"past_key_values.{part}": torch.zeros(1, heads, PAST, 64) for part in parts},
    }
    axes = {"input_ids": {1: "length"}, "position_ids": {1: "length"}, "attention_mask": {1: "total"}}
    axes |= {f"past_key_values.{part}": {2: "past"} for part in parts} | {"logits": {1: "length"}}
    axes |= {f"present.{part}": {2: "total"} for part in parts}
    names = {"input_names": list(inputs), "output_names": ["logits", *(f"present.{part}" for part in parts)]}
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    torch.onnx.export(step.eval(), tuple(inputs.values()), path, dynamo=False, dynamic_axes=axes, **names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder
    export(CausalStep(), target / "smollm2", 30, 3, {})
    export(WhisperStep(), target / "whisper_decoder", 4, 6, {"encoder_hidden_states": torch.zeros(1, FRAMES, 384)})
