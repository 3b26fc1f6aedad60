"""One session over many lengths: the results at each, and the kernels that they compile."""

import re
import subprocess

import numpy as np
import onnx
import pytest

from tests.support.comparing import DEVICE, check_model, random
from tests.support.interpreter import module_command
from tests.support.models.small import parse
from tests.support.paths import BUILD


def kernel_counts(model, first, last):
    """How many kernels a session compiles for all the lengths, and how many for the last length alone."""
    command = [BUILD / "bin" / "reprise-growth-bench", model, str(first), str(last), DEVICE]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return tuple(map(int, re.search(r"kernels: (\d+) for all lengths, (\d+) for length", report).groups()))


@pytest.fixture
def decoder(tmp_path):
    path = tmp_path / "decoder.onnx"
    subprocess.run(module_command("benchmarks.decoder", path, "--layers=2", "--width=48", "--type=float32"), check=True)
    return path


def test_bert_at_every_length(models):
    path = models / "bert_toy" / "model.onnx"
    highest = {"input_ids": 50, "token_type_ids": 2, "input_mask": 2}
    sets = [
        {name: random(1, length, dtype=np.int64, low=0, high=high, seed=high) for name, high in highest.items()}
        for length in range(1, 129)
    ]
    for inputs in sets:
        inputs["input_mask"][0, 0] = 1
    check_model(onnx.load(path), *sets)
    all_lengths, alone = kernel_counts(path, 1, 128)
    assert alone < all_lengths <= 3 * alone


def test_decoder_at_every_length_of_its_cache(decoder):
    model = onnx.load(decoder)
    token, *caches = (value.name for value in model.graph.input)
    sets = [
        {token: np.array([[past]])} | {name: random(1, 6, past, 8, seed=seed) for seed, name in enumerate(caches)}
        for past in range(201)
    ]
    check_model(model, *sets, atol=1e-4)
    all_lengths, alone = kernel_counts(decoder, 0, 200)
    assert alone < all_lengths <= 3 * alone


def test_images_whose_batch_height_and_width_all_vary():
    model = parse("""(float[n, 3, h, w] x, float[8, 3, 3, 3] filters) => (float[n, ?, ?, ?] y, float[n, 8, 1, 1] mean) {
        features = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, filters)
        pooled = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (features)
        shares = Softmax <axis = 1> (pooled)
        y = Concat <axis = 2> (shares, features)
        mean = GlobalAveragePool(pooled)
    }""")
    shapes = [(2, 16, 16), (4, 32, 32), (3, 17, 22), (2, 9, 40), (5, 31, 7), (1, 12, 13), (2, 2, 5), (3, 600, 6)]
    check_model(model, *({"x": random(n, 3, h, w), "filters": random(8, 3, 3, 3)} for n, h, w in shapes))
