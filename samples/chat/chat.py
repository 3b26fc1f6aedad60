"""Chats with a ChatML model from onnxruntime-genai's builder, such as SmolLM2. Each line of input is a turn."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import reprise

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--tokens", type=int, default=256, help="the most tokens in one answer")
arguments = parser.parse_args()

config = json.loads((arguments.folder / "genai_config.json").read_bytes())["model"]
tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
model = reprise.Model.load(reprise.Device.best(), arguments.folder / config["decoder"]["filename"])

# The KV cache is the session's state, so it stays on the device. Only the first run passes it.
pasts = [each for each in model.inputs if each.name.startswith("past_key_values")]
session = reprise.Session(model, state={past.name.replace("past_key_values", "present"): past.name for past in pasts})
empty = (1, config["decoder"]["num_key_value_heads"], 0, config["decoder"]["head_size"])
cache = {past.name: np.zeros(empty, past.type) for past in pasts}
length = 0
ids: list[int] = []

for line in sys.stdin:
    turn = f"<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
    ids += tokenizer.encode(f"<|im_end|>\n{turn}" if length else turn).ids
    answer: list[int] = []
    shown = ""
    while len(answer) < arguments.tokens:
        length += len(ids)
        known = {"input_ids": ids, "attention_mask": [1] * length, "position_ids": range(length - len(ids), length)}
        inputs = {each.name: np.array([known[each.name]], each.type) for each in model.inputs if each.name in known}
        token = int(session.run(inputs | cache)["logits"][0, -1].argmax())
        cache = {}
        ids = [] if token in np.ravel(config["eos_token_id"]) else [token]
        if not ids:
            break
        answer.append(token)
        # A token may end inside a character.
        text = tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
        print(text.removeprefix(shown), end="", flush=True)
        shown = text
    print()
