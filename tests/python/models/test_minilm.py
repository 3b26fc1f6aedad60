"""The real all-MiniLM-L6-v2, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper

from tests.support.cases.fp16 import to_float16
from tests.support.cases.minilm_check import MIN_COSINE, cosine_on, lowest_cosine, plan_faults
from tests.support.command import reprise, reprise_json, run_model, shape_options
from tests.support.models.small import POSED_DEVICES, parse
from tests.support.onnx_cases import read_data_sets


def test_cases_hold_padded_sentences_at_three_lengths(minilm):
    masks = [data_set.inputs["attention_mask"] for data_set in read_data_sets(minilm / "fp32")]
    assert [mask.shape[1] for mask in masks] == [16, 45, 128]
    assert all(mask[:, :5].all() and not mask[:, -1].any() for mask in masks)


@pytest.mark.parametrize("kind", ["fp32", "fp16"])
def test_matches_onnx_runtime(minilm, kind):
    assert reprise("check", minilm / kind).endswith("\n1 passed, 0 failed, 0 skipped\n")


def test_sentences_of_like_meaning_are_closest(minilm):
    inputs = read_data_sets(minilm / "fp32")[0].inputs
    states = run_model(minilm / "fp32/model.onnx", inputs, "cpu")["last_hidden_state"]
    cat, kitten, interest = (states * inputs["attention_mask"][..., None]).sum(1)
    assert lowest_cosine(cat, kitten) > 0.5 > 0.2 > lowest_cosine(cat, interest)


@pytest.mark.parametrize("architecture", ["sm_90", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201"])
def test_fp16_is_one_graph_of_few_kernels_on_matrix_cores(minilm, architecture):
    for data_set in read_data_sets(minilm / "fp16"):
        shapes = shape_options(data_set.inputs)
        plan = reprise_json("inspect", minilm / "fp16/model.onnx", "--arch", architecture, *shapes)
        assert plan_faults(plan, architecture) == []


@pytest.mark.parametrize("index", range(3))
def test_fp16_cosine(minilm, index):
    assert cosine_on("cpu", minilm / "fp16", read_data_sets(minilm / "fp16")[index]) > MIN_COSINE


@pytest.mark.parametrize("device", POSED_DEVICES)
def test_fp16_cosine_with_a_gpus_kernels(minilm, device):
    assert cosine_on(device, minilm / "fp16", read_data_sets(minilm / "fp16")[0]) > MIN_COSINE


@pytest.mark.parametrize("index", [0, 2])
def test_float32_file_in_16_bits(minilm, index):
    data = read_data_sets(minilm / "fp32")[index]
    states = run_model(minilm / "fp32/model.onnx", data.inputs, "cpu", "--precision", "fp16")["last_hidden_state"]
    assert states.dtype == np.float32
    assert lowest_cosine(states, data.outputs["last_hidden_state"]) > 0.999
    options = ["--arch", "sm_90", "--precision", "fp16", *shape_options(data.inputs)]
    assert plan_faults(reprise_json("inspect", minilm / "fp32/model.onnx", *options), "sm_90") == []


def test_converter_keeps_a_mask_finite():
    model = parse("""(int64[2] padding) => (float[2] y) <float epsilon = {1e-12}> {
        lowest = Constant<value = float {-3.4028234e38}>()
        mask = Cast<to = 1>(padding)
        bias = Mul(mask, lowest)
        y = Add(bias, epsilon)
    }""")
    narrow = to_float16(model)
    assert numpy_helper.to_array(narrow.graph.initializer[0]) == 2**-24
    session = onnxruntime.InferenceSession(narrow.SerializeToString(), providers=["CPUExecutionProvider"])
    (y,) = session.run(None, {"padding": np.array([0, 1])})
    np.testing.assert_array_equal(y, np.float16([2**-24, -65504]), strict=True)


def test_checks_can_fail():
    vectors = np.eye(2)
    assert lowest_cosine(vectors, np.array([[2, 0], [4, 3]])) == pytest.approx(0.6)
    assert not lowest_cosine(vectors * [1, np.nan], vectors) > MIN_COSINE
    plan = {"kernels": 56, "segments": 2, "launches": [{"kind": "contraction", "matrix_unit": False}]}
    assert len(plan_faults(plan, "gfx942")) == 3
    assert plan_faults(plan | {"kernels": 55, "segments": 1}, "gfx1030") == []
