"""The sample that generates text, on small models."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from scipy.stats import chisquare

from benchmarks import decoder
from tests.support.onnx_graph import open_onnxruntime
from tests.support.paths import BUILD

SIZES = decoder.Sizes(layers=1, width=32, hidden=32, heads=2, cache_heads=1, vocabulary=600)


def generate(*arguments, status=0):
    run = subprocess.run([BUILD / "bin/reprise-generate", ".", *arguments], check=False, capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    return run.stderr if status else run.stdout


def answers(*arguments):
    return [list(map(int, line.split())) for line in generate("--ids", *arguments).splitlines()]


def write_model(logits=None):
    """With `logits`, it gives those after every token."""
    decoder.write(Path("model.onnx"), SIZES)
    model = onnx.load("model.onnx")
    if logits is not None:
        model.graph.node[-1].output[0] = "own"
        for name, value in {"zero": 0, "fixed": logits}.items():
            model.graph.initializer.append(numpy_helper.from_array(np.array(value, np.float16), name))
        model.graph.node.append(helper.make_node("Mul", ["own", "zero"], ["none"]))
        model.graph.node.append(helper.make_node("Add", ["none", "fixed"], ["logits"]))
        onnx.save(model, "model.onnx")
    return model


def test_greedy_answers_in_two_turns_are_onnxruntimes():
    session = open_onnxruntime(write_model())
    first, second = answers("--tokens=6", "--capacity=16", "5 7 11", "13 17 19")
    # The second answer ends where the cache is full.
    assert (len(first), len(second)) == (6, 5)
    ids = np.array([[5, 7, 11, *first, 13, 17, 19, *second[:-1]]])
    empty = {value.name: np.zeros((1, 1, 0, SIZES.head), np.float16) for value in session.get_inputs()[2:]}
    logits = session.run(["logits"], {"input_ids": ids, "attention_mask": np.ones_like(ids), **empty})[0][0]
    deciding = np.concatenate([logits[2:8], logits[11:]])
    # float16 may decide a near tie the other way.
    np.testing.assert_allclose(deciding[range(11), first + second], deciding.max(1), atol=0.01)
    assert "more tokens than the capacity of 16" in generate("--ids", "--capacity=16", "1 " * 17, status=1)
    assert "out of range" in generate("--ids", "--capacity=16", "1 2 600", status=1)


@pytest.mark.parametrize(("top_k", "count"), [(4, 5), pytest.param(0, 600, marks=pytest.mark.slow)])
def test_tokens_are_drawn_by_their_probabilities(top_k, count):
    # The fourth and fifth tie, and all others lie just below them.
    logits, likeliest = np.full(SIZES.vocabulary, -1.001), [599, 3, 512, 40, 41]
    logits[likeliest] = [2, 0.5, 0, -1, -1]
    write_model(logits)
    options = ["--temperature=2", f"--top-k={top_k}", "--capacity=1024", "1 2 3"]
    (tokens,) = answers("--tokens=1000", "--seed=1", *options)
    kept = np.argsort(-logits, kind="stable")[:count]
    assert set(tokens) <= set(kept)
    weights = np.exp(logits[kept] / 2)
    starts = [*range(5), *range(5, count, 100)]
    seen = np.add.reduceat(np.bincount(tokens, minlength=SIZES.vocabulary)[kept], starts)
    assert chisquare(seen, np.add.reduceat(weights, starts) * len(tokens) / weights.sum()).pvalue > 1e-3
    assert answers("--tokens=20", "--seed=1", *options) == [tokens[:20]] != answers("--tokens=20", "--seed=2", *options)


def test_text_is_tokenised_and_ends_at_the_end_token():
    write_model(np.arange(SIZES.vocabulary) == 4)
    vocabulary = {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4}
    tokenizer = {"model": {"vocab": vocabulary, "merges": ["a b", ["Ġ", "ab"]]}, "pre_tokenizer": {"type": "ByteLevel"}}
    Path("tokenizer.json").write_text(json.dumps(tokenizer | {"added_tokens": [{"content": "<s>", "id": 5}]}))
    # The prompt is four tokens, so there is room for two steps.
    assert generate("--capacity=6", "<s>ab aba") == " ab ab ab\n"
    assert "cannot spell 'c'" in generate("--capacity=6", "c", status=1)
    config = {"model": {"eos_token_id": [4], "decoder": {"filename": "model.onnx", "head_size": SIZES.head}}}
    Path("genai_config.json").write_text(json.dumps(config))
    assert generate("--capacity=6", "<s>ab aba") == "\n"
