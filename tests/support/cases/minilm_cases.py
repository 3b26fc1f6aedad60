"""Fetches all-MiniLM-L6-v2 and writes two cases in ONNX's test-data layout, FOLDER/fp32 and FOLDER/fp16.

Both expect what ONNX Runtime computes from the float32 model, for padded sentences at three lengths.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Tokenizer

from tests.support.cases.fp16 import to_float16
from tests.support.onnx_cases import Array, DataSet, write_case
from tests.support.quiet_onnxruntime import onnxruntime

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
OUTPUT = "last_hidden_state"

# The sentences of each batch, keyed by the length to which it is padded.
BATCHES = {
    16: [
        "The cat sleeps on the warm windowsill.",
        "A kitten is napping in the sun by the window.",
        "Interest rates rose again.",
    ],
    45: [
        "After three days of rain the river broke its banks, and the ferry that usually leaves at 7:40 stayed "
        "tied to the quay until Thursday afternoon.",
        "Où est la gare? Somebody pointed north.",
    ],
    128: [
        "Bread needs little more than flour, water, salt and time. The dough is mixed in the evening and left in "
        "a cool place, where the yeast works slowly and the flavour deepens. In the morning it is folded, shaped "
        "and allowed to rise once more, while the oven heats for a full hour. Steam during the first minutes keeps "
        "the crust soft enough to expand. The loaf is done when it sounds hollow, and although the smell makes "
        "waiting difficult, it should cool completely before anyone cuts it."
    ],
}


def encode(tokenizer: CompiledTokenizer, sentences: list[str], length: int) -> dict[str, Array]:
    ids = np.zeros((len(sentences), length), np.int64)
    mask = np.zeros_like(ids)
    for row, sentence in enumerate(sentences):
        tokens = tokenizer.encode(sentence).ids
        ids[row, : len(tokens)] = tokens
        mask[row, : len(tokens)] = 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def write_cases(folder: Path) -> None:
    path = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = tokenizer.truncation = None
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    batches = [encode(tokenizer.compile(), sentences, length) for length, sentences in BATCHES.items()]
    wide = [DataSet(inputs, {OUTPUT: session.run([OUTPUT], inputs)[0]}) for inputs in batches]
    narrow = [DataSet(each.inputs, {OUTPUT: each.outputs[OUTPUT].astype(np.float16)}) for each in wide]
    model = onnx.load(path)
    write_case(folder / "fp32", model, wide, rtol=1e-3, atol=1e-4)
    write_case(folder / "fp16", to_float16(model), narrow, rtol=2e-2, atol=3e-2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write_cases(parser.parse_args().folder)
