"""One session over many shapes: the results at each, and the plans that they take."""

import numpy as np
import onnx

from tests.support.comparing import DEVICE, check_model, random
from tests.support.models.small import parse
from tests.support.onnx_cases import DataSet, write_case
from tests.support.onnx_graph import run_onnxruntime
from tests.support.open_shapes import check_orders


def count_plans(folder, model, sets, atol):
    """Checks the sets in one session. `reprise check` would also prepare each shape, and compile kernels for it."""
    names = [value.name for value in model.graph.input]
    ordered = [{name: inputs[name] for name in names if name in inputs} for inputs in sets]
    write_case(folder, model, [DataSet(inputs, run_onnxruntime(model, inputs)) for inputs in ordered])
    report = check_orders(folder, DEVICE, rtol=1e-4, atol=atol)
    assert (report.wrong_sets, report.faults) == ({}, [])
    return len(report.plans)


def test_bert_at_every_length(models, tmp_path):
    path = models / "bert_toy" / "model.onnx"
    highest = {"input_ids": 50, "token_type_ids": 2, "input_mask": 2}
    sets = [
        {name: random(1, length, dtype=np.int64, low=0, high=high, seed=high) for name, high in highest.items()}
        for length in range(1, 129)
    ]
    for inputs in sets:
        inputs["input_mask"][0, 0] = 1
    # 1, 2 to 4, and five doublings.
    assert count_plans(tmp_path / "case", onnx.load(path), sets, atol=1e-5) == 7


def test_decoder_at_every_length_of_its_cache(tmp_path):
    model = parse("""(float[6, 1, 8] x, float[6, past, 8] keys, float[6, past, 8] values, float[256, 8] positions)
            => (float[6, 1, 8] y, float[6, ?, 8] new_keys, float[6, ?, 8] new_values) {
        past = Shape <start = 1, end = 2> (keys)
        position = Gather(positions, past)
        query = Add(x, position)
        new_keys = Concat <axis = 1> (keys, query)
        new_values = Concat <axis = 1> (values, x)
        turned = Transpose <perm = [0, 2, 1]> (new_keys)
        scores = MatMul(query, turned)
        weights = Softmax(scores)
        y = MatMul(weights, new_values)
    }""")
    common = {"x": random(6, 1, 8), "positions": random(256, 8)}
    sets = [common | {"keys": random(6, past, 8, seed=1), "values": random(6, past, 8, seed=2)} for past in range(201)]
    # 0, 1, 2 to 4, and six doublings.
    assert count_plans(tmp_path / "case", model, sets, atol=1e-4) == 9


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
