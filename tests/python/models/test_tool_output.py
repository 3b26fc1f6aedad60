"""Models that went through ONNX Runtime's quantisers and optimisers load, are one partition, and give its results."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.support.command import reprise_json, run_model, shape_options
from tests.support.comparing import DEVICE
from tests.support.models import exported
from tests.support.onnx_cases import read_data_sets
from tests.support.onnx_graph import run_onnxruntime
from tests.support.onnxruntime_tools import apply_tools, dynamic, extended, static, transformer
from tests.support.provider import open_session
from tests.support.quiet_onnxruntime import onnxruntime

pytestmark = pytest.mark.usefixtures("plugin")

# Weights of 7 bits. With 8, ONNX Runtime's sums saturate on x86 without VNNI, and it is no reference.
NARROW = {"reduce_range": True}
TOOLS = {
    "dynamic": [dynamic(**NARROW)],
    "qdq": [static("QDQ")],
    "qoperator": [static("QOperator", "QUInt8", extra_options={"ForceQuantizeNoInputCheck": True}, **NARROW)],
    "extended": [extended],
    "dynamic-extended": [dynamic(per_channel=True, **NARROW), extended],
    "qdq-extended": [static("QDQ", per_channel=True, **NARROW), extended],
}
KINDS = {"convolutional": "vit", "recurrent": "bert", "diffusion": "unet"}
# What a tool must have written for the case to be worth running.
WRITTEN = {
    ("convolutional", "qoperator"): """QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearConv QLinearMul
        QLinearGlobalAveragePool QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QLinearWhere""",
    ("convolutional", "extended"): "FusedConv FusedGemm",
    ("convolutional", "qdq-extended"): "QGemm QLinearAveragePool QLinearConcat",
    ("recurrent", "dynamic"): "DynamicQuantizeLSTM",
    ("diffusion", "dynamic-extended"): "DynamicQuantizeMatMul MatMulIntegerToFloat",
    ("diffusion", "transformer"): "BiasAdd BiasSplitGelu GroupNorm MultiHeadAttention NhwcConv SkipGroupNorm",
    ("minilm", "transformer"): "Attention BiasGelu EmbedLayerNormalization SkipLayerNormalization",
    ("minilm", "transformer-dynamic"): "QAttention QEmbedLayerNormalization",
    ("minilm", "qoperator"): "QLinearMatMul",
    ("minilm", "dynamic-extended"): "DynamicQuantizeMatMul MatMulIntegerToFloat",
}


def in_float64(model, inputs):
    """The model's results from ONNX's reference evaluator, with every float32 weight and input widened."""

    def wide(array):
        return array.astype(np.float64) if array.dtype == np.float32 else array

    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(wide(numpy_helper.to_array(tensor)), tensor.name))
    evaluator = ReferenceEvaluator(model)
    results = evaluator.run(None, {name: wide(array) for name, array in inputs.items()})
    return dict(zip(evaluator.output_names, results, strict=True))


def on_the_plugin(path, inputs, capfd):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 1
    capfd.readouterr()
    session = open_session(path, session_options=settings, device=DEVICE, strict=True)
    assert len(re.findall(r"Reprise runs \d+ nodes", capfd.readouterr().err)) == 1
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, inputs), strict=True))


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def check_tools(key, tools, source, inputs, capfd, rows=...):
    """Returns the plan for sm_90. `rows` chooses the elements of each output that count."""
    path = apply_tools(tools, source, inputs, Path())
    model = onnx.load(path)
    operators = {node.op_type for node in model.graph.node}
    assert operators >= set(WRITTEN.get(key, "").split())
    has_kernels = "NhwcConv" not in operators
    expected = run_onnxruntime(model, inputs) if has_kernels else in_float64(onnx.load(source), inputs)
    original = run_onnxruntime(onnx.load(source), inputs)
    for results in (run_model(path, inputs, DEVICE), on_the_plugin(path, inputs, capfd)):
        for name, value in expected.items():
            assert results[name].shape == value.shape
            # A value next to a tie may get the other code, and later layers spread that. So the limit is the
            # error that quantisation itself causes. With a scale for each tensor, MiniLM's is about 0.5.
            # Unrelated results are at least 1 apart.
            loss = distance(value[rows], original[name][rows])
            assert loss < 0.6
            assert distance(results[name][rows], value[rows]) < max(loss, 1e-5), name
    return reprise_json("inspect", path, "--arch", "sm_90", *shape_options(inputs))


def matmul_types(plan):
    return {each["subject"].split()[1] for each in plan["choices"] if each["subject"].startswith("contraction")}


def attention_kernels(plan):
    return sum(launch["kind"] == "attention" for launch in plan["launches"])


@pytest.mark.parametrize("tool", [*TOOLS, "transformer"])
@pytest.mark.parametrize("network", KINDS)
def test_small_model(network, tool, capfd):
    g = getattr(exported, network)()
    source = g.write(Path("case")) / "model.onnx"
    plan = check_tools((network, tool), TOOLS.get(tool, [transformer(KINDS[network])]), source, g.inputs, capfd)
    if tool not in ("extended", "transformer"):
        # No tool quantises a GRU.
        assert matmul_types(plan) == ({"int8", "float32"} if network == "recurrent" else {"int8"})
    if network == "diffusion" and not tool.startswith("q"):
        assert attention_kernels(plan) == 2


def test_a_quantised_lstm_projects_its_input_in_int8_and_stays_close():
    """Only the hidden state's codes differ from ONNX Runtime's, and they cause less than half of the error."""
    g = exported.Network()
    weights = [g.weights(2, 128, depth, terms=depth) for depth in (64, 32)]
    g.case("LSTM", g.data(40, 2, 64), *weights, hidden_size=32, direction="bidirectional")
    path = apply_tools(TOOLS["dynamic"], g.write(Path("case")) / "model.onnx", g.inputs, Path())
    ((name, expected),) = run_onnxruntime(onnx.load(path), g.inputs).items()
    assert distance(run_model(path, g.inputs, DEVICE)[name], expected) < distance(g.results()[name], expected) / 2
    plan = reprise_json("inspect", path, "--arch", "sm_90")
    assert matmul_types(plan) == {"int8"}
    assert [launch["kind"] for launch in plan["launches"]].count("recurrence") == 1


def test_the_qordered_operators_mean_what_they_were_fused_from(capfd):
    g = exported.quantised_encoder()
    optimise = transformer("bert", num_heads=2, hidden_size=32)
    path = apply_tools([optimise], g.write(Path("case")) / "model.onnx", g.inputs, Path())
    written = {node.op_type for node in onnx.load(path).graph.node}
    assert written >= {"QOrderedAttention", "QOrderedGelu", "QOrderedLayerNormalization", "QOrderedMatMul"}
    ((name, expected),) = g.results().items()
    for results in (run_model(path, g.inputs, DEVICE), on_the_plugin(path, g.inputs, capfd)):
        # If every code were one off, this would be 0.03.
        assert distance(results[name], expected) < 0.01
    assert matmul_types(reprise_json("inspect", path, "--arch", "sm_90")) == {"int8"}


BERT = transformer("bert", num_heads=12, hidden_size=384)
# By default quantize_static takes the additive mask too, whose range leaves no bits for the scores.
MATMULS = {"op_types_to_quantize": ["MatMul"]}
MINILM_TOOLS = {
    **TOOLS,
    "qdq": [static("QDQ", **MATMULS)],
    "qoperator": [static("QOperator", "QUInt8", per_channel=True, **MATMULS, **NARROW)],
    "qdq-extended": [static("QDQ", "QUInt8", "QUInt8", **MATMULS), extended],
    "transformer": [BERT],
    "transformer-dynamic": [BERT, dynamic(per_channel=True, **NARROW)],
}
EVERY_RUN = ["qoperator", "transformer-dynamic"]


@pytest.mark.parametrize(
    "tool", [tool if tool in EVERY_RUN else pytest.param(tool, marks=pytest.mark.slow) for tool in MINILM_TOOLS]
)
def test_minilm(minilm, tool, capfd):
    inputs = read_data_sets(minilm / "fp32")[0].inputs
    words = inputs["attention_mask"] == 1
    plan = check_tools(("minilm", tool), MINILM_TOOLS[tool], minilm / "fp32/model.onnx", inputs, capfd, words)
    assert matmul_types(plan) == ({"float32"} if tool in ("extended", "transformer") else {"int8"})
    if not tool.startswith("q"):
        assert attention_kernels(plan) == 6


def band_levels(sound):
    """In decibels, for 16 bands in frames of 1,024 samples."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::512]
    power = np.abs(np.fft.rfft(frames * np.hanning(1024))[:, :512]) ** 2
    return 10 * np.log10(power.reshape(len(power), 16, -1).sum(-1) + 1e-3)


@pytest.mark.slow
def test_kokoro(speech, capfd):
    """Its 139 dynamic quantisations make the samples chaotic, so the length and the spectrum are compared.

    The limit comes from how far ONNX Runtime's own spectrum moves when the style changes by 1e-5.
    """
    path = speech / "kokoro/model.onnx"
    (data,) = read_data_sets(path.parent)
    expected = data.outputs["waveform"]

    def decibels_off(results):
        assert results["waveform"].shape == expected.shape
        return np.abs(band_levels(results["waveform"]) - band_levels(expected)).mean()

    own = decibels_off(run_onnxruntime(onnx.load(path), data.inputs | {"style": data.inputs["style"] + 1e-5}))
    assert 3 * own < decibels_off({"waveform": np.roll(expected, 2400)})
    assert decibels_off(run_model(path, data.inputs, DEVICE)) < 1.5 * own
    assert decibels_off(on_the_plugin(path, data.inputs, capfd)) < 1.5 * own
