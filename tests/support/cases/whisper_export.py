"""Fetches whisper-tiny and exports its encoder to ONNX. Needs PyTorch, transformers and onnx."""

import argparse
from pathlib import Path

import torch
from transformers import WhisperModel

REPOSITORY = "openai/whisper-tiny"
FRAMES = 3000


def export(path: Path) -> None:
    encoder = WhisperModel.from_pretrained(REPOSITORY).encoder.eval()
    features = torch.zeros(1, encoder.config.num_mel_bins, FRAMES)
    path.parent.mkdir(parents=True, exist_ok=True)
    names = {"input_names": ["input_features"], "output_names": ["last_hidden_state"]}
    torch.onnx.export(encoder, (features,), path, dynamo=False, opset_version=17, **names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    export(parser.parse_args().path)
