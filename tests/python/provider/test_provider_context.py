"""EPContext models, which the plugin writes and then runs with no kernel compiler."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.comparing import random
from tests.support.interpreter import run_python
from tests.support.models.small import parse
from tests.support.onnx_cases import read_data_sets
from tests.support.provider import open_session, package
from tests.support.quiet_onnxruntime import onnxruntime

pytestmark = pytest.mark.usefixtures("plugin")

# Another provider runs the Binarizer, between two partitions. The second has a cut.
GRAPH = """(float[rows, 3] x, float[3] bias) => (int64[2, ?] places, float[rows, 3] y) <float[3] gain = {1, 2, 3}> {
    scaled = Mul(x, gain)
    y = Add(scaled, bias)
    signs = ai.onnx.ml.Binarizer(y)
    places = NonZero(signs)
}"""
RANGES = {"warm_up": "rows=1..4", "most_data_size": 12, "device": "cpu"}


def source():
    model = parse(GRAPH)
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    onnx.save(model, path := Path("model.onnx"))
    return path


def settings_of(**entries):
    settings = onnxruntime.SessionOptions()
    for key, value in entries.items():
        settings.add_session_config_entry(f"ep.context_{key}", str(value))
    return settings


def inputs_of(rows):
    return {"x": random(rows, 3), "bias": random(3)}


def check(session, reference):
    for rows in (1, 3, 4):
        np.testing.assert_equal(session.run(None, inputs_of(rows)), reference.run(None, inputs_of(rows)))


@pytest.mark.parametrize("embeds", [0, 1])
def test_a_compiled_model_moves_and_needs_no_compiler(embeds):
    Path("built").mkdir()
    settings = settings_of(enable=1, embed_mode=embeds, file_path="built/small.onnx")
    reference = open_session(source(), fallback=True, session_options=settings, **RANGES)
    path = Path("built").rename("shipped") / "small.onnx"
    assert [node.op_type for node in onnx.load(path).graph.node] == ["EPContext", "Binarizer", "EPContext"]
    assert len(list(path.parent.iterdir())) == (1 if embeds else 3)
    for device_tensors in (False, True):
        check(session := open_session(path, fallback=True, device="cpu", device_tensors=device_tensors), reference)
        with pytest.raises(Exception, match=r"It holds x=\[1\.\.4, 3\]"):
            session.run(None, inputs_of(5))

    np.savez("inputs.npz", **inputs_of(3))
    program = f"""
import numpy as np, onnxruntime_ep_reprise
session = onnxruntime_ep_reprise.session({str(path)!r}, device="cpu", strict=True, warm_up="rows=1..4")
np.savez("results.npz", *session.run(None, dict(np.load("inputs.npz"))))"""
    run = run_python(program, REPRISE_CXX="no-such-compiler", REPRISE_CACHE_DIR=str(Path("empty").resolve()))
    assert run.returncode == 0, run.stderr
    np.testing.assert_equal(list(np.load("results.npz").values()), reference.run(None, inputs_of(3)))


def test_the_model_compiler():
    reference = open_session(source(), fallback=True, device="cpu")
    settings = onnxruntime.SessionOptions()
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == package().get_ep_name()]
    settings.add_provider_for_devices(devices, {key: str(value) for key, value in RANGES.items()})
    onnxruntime.ModelCompiler(settings, "model.onnx", embed_compiled_data_into_model=False).compile_to_file("out.onnx")
    check(open_session(Path("out.onnx"), fallback=True, device="cpu"), reference)
    content = Path("out.onnx").read_bytes()
    check(
        open_session(content, fallback=True, device="cpu", session_options=settings_of(file_path="out.onnx")), reference
    )
    with pytest.raises(Exception, match=r"set ep\.context_file_path"):
        open_session(content, fallback=True, device="cpu")


def test_mistakes_are_named():
    with pytest.raises(Exception, match="whose shapes its option 'warm_up' gives"):
        open_session(source(), fallback=True, session_options=settings_of(enable=1), device="cpu")
    open_session(source(), fallback=True, session_options=settings_of(enable=1), arch="cpu:gfx942", **RANGES)
    with pytest.raises(Exception, match="was compiled for cpu:gfx942"):
        open_session(path := Path("model_ctx.onnx"), fallback=True, device="cpu")
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "ep_cache_context":
                attribute.s = b"a/../../" + attribute.s
    onnx.save(model, path)
    with pytest.raises(Exception, match="not in its model's folder"):
        open_session(path, fallback=True, device="cpu")


def check_real_model(case, **options):
    data_sets = read_data_sets(case)
    settings = settings_of(enable=1, file_path="compiled.onnx")
    reference = open_session(case / "model.onnx", session_options=settings, device="cpu", **options)
    session = open_session(Path("compiled.onnx"), device="cpu")
    for data in data_sets:
        np.testing.assert_equal(session.run(None, data.inputs), reference.run(None, data.inputs))


@pytest.mark.slow
def test_minilm_gives_the_same_bits(minilm):
    check_real_model(minilm / "fp32", warm_up={"input_ids": [(1, 4), (9, 128)]})


@pytest.mark.slow
def test_piper_gives_the_same_bits(speech):
    lengths = [data.inputs["input"].shape[1] for data in read_data_sets(speech / "piper")]
    check_real_model(speech / "piper", warm_up={"input": [1, (min(lengths), max(lengths))]}, most_data_size=256)
