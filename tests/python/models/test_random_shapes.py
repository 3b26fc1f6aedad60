"""The third-party models with open extents, at 200 random shapes each. One plan must serve each bucket."""

import json
import random as chance

import numpy as np
import onnx
import pytest

from tests.support.comparing import DEVICE, new_folder, random
from tests.support.onnx_cases import DataSet, write_case
from tests.support.onnx_graph import open_onnxruntime
from tests.support.open_shapes import check_orders

RUNS = 200


def bucket_of(size):
    """0, 1, 2..4, 5..8 and so on, each by its largest size."""
    return size if size < 2 else max(1 << (size - 1).bit_length(), 4)


def signal(seed, *shape):
    return random(*shape, low=-0.5, high=0.5, seed=seed)


def numbers(seed, end, *shape):
    return random(*shape, dtype=np.int64, low=0, high=end, seed=seed)


def bert(seed, batch, length):
    return {
        "input_ids": numbers(seed, 99, batch, length),
        "token_type_ids": numbers(seed, 2, batch, length),
        "input_mask": (np.arange(length) <= numbers(seed, length, batch, 1)).astype(np.int64),
    }


def gpt2(seed, batch, past):
    pasts = {f"past_{layer}": signal(seed + layer, 2, batch, 2, past, 2) for layer in range(12)}
    return {"input_ids": numbers(seed, 8, batch, 1), **pasts}


def nonzeros(seed, rows, columns, count):
    flags = np.random.default_rng(seed).permutation(rows * columns) < count
    return {"data": flags.reshape(rows, columns) * random(rows, columns, low=1, seed=seed)}


def voice(seed, batch, is_wide):
    rate, samples = (16000, 576) if is_wide else (8000, 288)
    return {"input": signal(seed, batch, samples), "state": signal(seed, 2, batch, 128), "sr": np.array(rate)}


def faces(seed, batch, height, width):
    return {"input": random(batch, 3, height, width, low=0, high=255, seed=seed)}


# For each model: its inputs, from a seed and some sizes, and the values that each size may have.
MODELS = {
    "basic_pitch": (
        lambda seed, batch: {"serving_default_input_2:0": signal(seed, batch, 43844, 1)},
        [[1] * 8 + [2, 3]],
    ),
    "bert_toy": (bert, [range(1, 5), range(1, 33)]),
    "gpt2_past": (gpt2, [range(1, 5), range(8)]),
    "ort_26272_nonzero": (nonzeros, [range(5, 17), range(9, 17), range(33)]),
    "ort_4829_shape_input": (lambda _, *shape: {"shape": np.array(shape)}, [range(1, 33), range(1, 9)]),
    "silero_vad": (voice, [range(1, 9), range(2)]),
    "steerable_nafx_tcn": (lambda seed, length: {"input": signal(seed, 1, 1, length)}, [range(13400, 20000)]),
    "yunet_dynamic": (faces, [range(1, 3), range(96, 257, 32), range(96, 129, 32)]),
}
QUICK = ["bert_toy", "ort_26272_nonzero", "ort_4829_shape_input"]


def has_open_extent(path):
    graph = onnx.load(path).graph
    return any(not axis.HasField("dim_value") for value in graph.input for axis in value.type.tensor_type.shape.dim)


def test_every_model_with_an_open_extent_is_listed(models):
    assert {path.parent.name for path in models.glob("*/model.onnx") if has_open_extent(path)} <= set(MODELS)


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in MODELS]
)
def test_random_shapes_make_one_plan_for_each_bucket(models, name):
    inputs_for, ranges = MODELS[name]
    generator = chance.Random(name)
    sizes = [[generator.choice(each) for each in ranges] for _ in range(RUNS)]
    model = onnx.load(models / name / "model.onnx")
    reference = open_onnxruntime(model)
    outputs = [value.name for value in reference.get_outputs()]
    sets = []
    for seed, size in enumerate(sizes):
        inputs = inputs_for(seed, *size)
        sets.append(DataSet(inputs, dict(zip(outputs, reference.run(None, inputs), strict=True))))
    write_case(folder := new_folder(), model, sets)

    tolerance = json.loads((models / name / "data.json").read_text())
    report = check_orders(folder, DEVICE, tolerance["rtol"], tolerance["atol"])
    assert not report.faults
    assert not report.wrong_sets
    buckets = {tuple(map(bucket_of, size)) for size in sizes}
    assert 0 < len(report.plans) <= len(buckets), "\n".join(report.plans)
    # No model here has more than one segment after its first, on any path.
    assert len(report.segments) <= len(buckets), "\n".join(report.segments)
