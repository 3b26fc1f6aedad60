"""Gives each decoder in FOLDER the steps of one conversation, with ONNX Runtime's logits.

A conversation is a prompt, 30 greedy steps, a second turn and 3 more steps.
FOLDER/smollm2_int4 comes from onnxruntime-genai's model builder, and the others from decoder_export.py.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from tokenizers import Tokenizer

from tests.support.onnx_cases import Array, DataSet
from tests.support.onnx_graph import open_onnxruntime

TURNS = [
    "<|im_start|>user\nTell me about the river Nile, in 2 or 3 sentences.<|im_end|>\n<|im_start|>assistant\n",
    "<|im_end|>\n<|im_start|>user\nWhere does it end?<|im_end|>\n<|im_start|>assistant\n",
]
STEPS = [30, 3]
# The start of an English transcript without timestamps, and then " and the other one".
WHISPER_TURNS = [[50258, 50259, 50359, 50363], [293, 264, 661, 472]]
PAST = "past_key_values"
HEAD = 64


def step_inputs(names: set[str], ids: list[int], past: int) -> dict[str, Array]:
    """Those of `names` that change with the tokens."""
    total = past + len(ids)
    known = {"input_ids": [ids], "attention_mask": [[1] * total], "position_ids": [range(past, total)]}
    return {name: np.array(value, np.int64) for name, value in known.items() if name in names}


def without_rounded_activations(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime takes MatMulNBits' accuracy level as leave to round its input to int8. Reprise does not."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    return model


def conversation(model: Path, turns: list[list[int]], steps: list[int]) -> Iterator[DataSet]:
    session = open_onnxruntime(without_rounded_activations(onnx.load(model)))
    declared = {value.name: value for value in session.get_inputs()}
    cache = {
        name: np.zeros((1, value.shape[1], 0, value.shape[3] if isinstance(value.shape[3], int) else HEAD), np.float32)
        for name, value in declared.items()
        if name.startswith(PAST)
    }
    presents = [name.replace(PAST, "present") for name in cache]
    others = {}
    if sound := declared.get("encoder_hidden_states"):
        others[sound.name] = np.random.default_rng(0).standard_normal(sound.shape, np.float32)
    past = 0
    drawn: list[int] = []
    for turn, count in zip(turns, steps, strict=True):
        for step in range(count + 1):
            ids = drawn + turn if step == 0 else drawn
            inputs = step_inputs(set(declared), ids, past)
            logits, *results = session.run(["logits", *presents], inputs | others | cache)
            yield DataSet(inputs | others | cache if past == 0 else inputs, {"logits": logits})
            cache = dict(zip(cache, results, strict=True))
            past, drawn = past + len(ids), [int(logits[0, -1].argmax())]


def write_conversation(folder: Path, turns: list[list[int]]) -> None:
    """Only the first step holds the cache, and the inputs that never change."""
    for number, data_set in enumerate(conversation(folder / "model.onnx", turns, STEPS)):
        (set_folder := folder / f"step_{number:02}").mkdir(exist_ok=True)
        for name, value in (data_set.inputs | data_set.outputs).items():
            onnx.save_tensor(numpy_helper.from_array(value, name), set_folder / f"{name}.pb")


def read_conversation(folder: Path) -> Iterator[DataSet]:
    for set_folder in sorted(folder.glob("step_*")):
        inputs = {path.stem: numpy_helper.to_array(onnx.load_tensor(path)) for path in set_folder.glob("*.pb")}
        logits = inputs.pop("logits")
        yield DataSet(inputs, {"logits": logits})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder
    tokenizer = Tokenizer.from_file(str(target / "smollm2_int4/tokenizer.json")).compile()
    for case in ("smollm2", "smollm2_int4"):
        write_conversation(target / case, [tokenizer.encode(turn).ids for turn in TURNS])
    write_conversation(target / "whisper_decoder", WHISPER_TURNS)
