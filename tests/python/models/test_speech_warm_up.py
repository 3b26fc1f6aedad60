"""After a warm-up, new sentences through a Piper voice lower nothing and compile nothing."""

import pytest

from tests.support.comparing import DEVICE
from tests.support.interpreter import run_python

# It makes sentences from the words of the case's two. Ids alternate with blanks, and 3 is a space.
SPEAK = """
import sys, time
from pathlib import Path
import numpy as np
from tests.support.onnx_cases import read_data_sets
from tests.support.provider import open_session

folder, device, least, most = Path({folder!r}), {device!r}, {least}, {most}
texts = [data.inputs["input"][0] for data in read_data_sets(folder)]
words = [word for ids in texts for word in np.split(ids[2:-3], np.flatnonzero(ids[2:-3] == 3) + 2)]
words = [word if word[-2] == 3 else np.append(word, [3, 0]) for word in words]
rng = np.random.default_rng(0)

def speak(length):
    ids = np.concatenate([texts[0][:2], *(words[i] for i in rng.integers(len(words), size=length))])
    ids = np.append(ids[: length - 1], texts[0][-1])
    inputs = dict(input=ids[None], input_lengths=np.array([length]), scales=np.float32([0.667, 1, 0.8]))
    start = time.perf_counter()
    assert np.isfinite(session.run(None, inputs)[0]).all()
    return time.perf_counter() - start

session = open_session(folder / "model.onnx", device=device, warm_up=f"input=1x{{least}}..{{most}}")
print(f"warm-up: {{speak((least + most) // 2):.1f}} s")
print("warmed up", file=sys.stderr, flush=True)
times = [speak(int(length)) for length in rng.integers(least, most + 1, 50)]
print(f"sentences: median {{np.median(times) * 1e3:.1f}} ms, worst {{max(times) * 1e3:.1f}} ms")
"""


@pytest.mark.slow
@pytest.mark.usefixtures("plugin")
def test_fifty_new_sentences_make_no_plan(speech):
    least, most = (33, 64) if DEVICE.startswith("cpu") else (17, 400)
    script = SPEAK.format(folder=str(speech / "piper"), device=DEVICE, least=least, most=most)
    run = run_python(script, REPRISE_LOG="debug")
    assert run.returncode == 0, run.stderr[-2000:]
    print(run.stdout)
    before, after = run.stderr.split("warmed up\n")
    assert "new segment" in before
    assert [
        line for line in after.splitlines() if "new plan" in line or "new segment" in line or "compil" in line
    ] == []
