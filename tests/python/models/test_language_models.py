"""SmolLM2 and whisper-tiny's decoder, against ONNX Runtime's logits. kv_cache_test.cpp runs them with state."""

import os
import subprocess
import sys

import numpy as np
import pytest
from tokenizers import Tokenizer

from tests.support.cases.decoder_cases import PAST, STEPS, TURNS, read_conversation
from tests.support.interpreter import run_python
from tests.support.manual import BLOCKS
from tests.support.paths import BUILD, PACKAGE, ROOT
from tests.support.provider import open_session
from tests.support.quiet_onnxruntime import onnxruntime

pytestmark = pytest.mark.slow
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}


def greedy_tokens(folder):
    return [int(step.outputs["logits"][0, -1].argmax()) for step in read_conversation(folder)]


def expected_text(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    tokens = greedy_tokens(folder)
    return f"{tokenizer.decode(tokens[: STEPS[0] + 1])}\n{tokenizer.decode(tokens[STEPS[0] + 1 :])}"


@pytest.mark.parametrize("name", ["smollm2", "smollm2_int4", "whisper_decoder"])
def test_a_cache_that_is_passed_in_and_out(language, plugin, name):
    session = open_session(language / name / "model.onnx", device="cpu")
    pasts = [value.name for value in session.get_inputs() if value.name.startswith(PAST)]
    inputs = {}
    for step in read_conversation(language / name):
        inputs |= step.inputs
        logits, *presents = session.run(["logits", *(past.replace(PAST, "present") for past in pasts)], inputs)
        np.testing.assert_allclose(logits, step.outputs["logits"], **TOLERANCE)
        inputs |= dict(zip(pasts, presents, strict=True))


def test_a_shared_buffer_as_the_manual_binds_it(language, plugin):
    session = open_session(language / "smollm2_int4/model.onnx", device="cpu")
    names = [value.name.removeprefix(f"{PAST}.") for value in session.get_inputs() if value.name.startswith(PAST)]
    caches = {name: onnxruntime.OrtValue.ortvalue_from_numpy(np.full((1, 3, 1000, 64), np.nan, "f")) for name in names}
    for step in read_conversation(language / "smollm2_int4"):
        scope = {"session": session, "caches": caches}
        scope |= {"ids": step.inputs["input_ids"], "mask": step.inputs["attention_mask"]}
        exec(BLOCKS["language-models/through-onnx-runtime.python"], scope)
        np.testing.assert_allclose(scope["logits"], step.outputs["logits"], **TOLERANCE)


def test_onnxruntime_genai_as_the_manual_uses_it(language, plugin, tmp_path):
    (tmp_path / "smollm2").symlink_to(language / "smollm2_int4")
    before = f"import onnxruntime_ep_reprise\nprompt = {TURNS[0]!r}"
    after = "print(*generator.get_sequence(0)[-30:])"
    run = run_python(
        "\n".join([before, BLOCKS["language-models/with-onnxruntime-genai.python"], after]), REPRISE_LOG="debug"
    )
    assert run.returncode == 0, run.stderr
    assert "new plan" in run.stderr
    assert list(map(int, run.stdout.split())) == greedy_tokens(language / "smollm2_int4")[:30]


def test_the_sample_tokenises_and_continues_as_the_references_do(language):
    folder = language / "smollm2_int4"
    command = [BUILD / "bin/reprise-generate", folder, f"--tokens={STEPS[0] + 1}", *TURNS]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert text.startswith(expected_text(folder))


def test_the_chat_sample_continues_as_the_reference_does(language, package):
    folder = language / "smollm2_int4"
    command = [sys.executable, ROOT / "samples/chat/chat.py", folder, f"--tokens={STEPS[0] + 1}"]
    lines = "".join(turn.partition("user\n")[2].partition("<|")[0] + "\n" for turn in TURNS)
    text = subprocess.check_output(
        command, input=lines, text=True, env=os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    )
    assert text.startswith(expected_text(folder))
