"""`reprise-audio live` on a real JACK server with its dummy back end."""

import os
import re
import subprocess

import numpy as np
import pytest

from tests.support.models.small import save
from tests.support.sound import PROGRAM, audio, read, write_chain

PERIOD = 2048


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setenv("JACK_DEFAULT_SERVER", f"reprise-test-{os.getpid()}")
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")
    started = []

    def process(*command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, bufsize=1, **pipes, **options))
        return started[-1]

    yield process
    for each in reversed(started):
        each.terminate()
        each.wait(30)


def jack(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


def recorded_gain(delay):
    """The output's gain over the input, in the periods that have sound. A busy machine may spoil a few."""
    jack("jack_rec", "-f", "both.wav", "-d", "1", "-b", "32", "-B", "262144", "tone:output1", "reprise:out_1")
    tone, result = read("both.wav")[0]
    tone, result = tone[: len(tone) - delay], result[delay:]
    is_loud = (np.abs(tone) > 0.1) & (result != 0)
    assert is_loud.sum() > PERIOD
    return np.median(result[is_loud] / tone[is_loud])


def test_sound_passes_through_and_follows_commands(start):
    server = start("jackd", "--no-realtime", "--sync", "-d", "dummy", "-r", "48000", "-p", str(PERIOD))
    jack("jack_wait", "--wait", "--timeout", "30")
    start("jack_simple_client", "tone")
    chain = write_chain({"type": "gain", "db": -20}, {"type": "limit", "ceiling_db": 0})
    live = start(PROGRAM, "live", "--chain", chain, "--channels=1", "--connect")

    def ask(command):
        print(command, file=live.stdin)
        return live.stdout.readline().strip()

    assert (
        live.stdout.readline() == f"ready: reprise at 48000 Hz, 1 in, 1 out, blocks of {PERIOD}, latency 48 samples\n"
    )
    assert "system:playback_1" in jack("jack_lsp", "-c", "reprise:out_1")
    assert f"capture latency = [ {PERIOD + 48} " in jack("jack_lsp", "-l", "reprise:out_1")
    jack("jack_connect", "tone:output1", "reprise:in_1")
    assert recorded_gain(48) == pytest.approx(0.1, rel=1e-4)
    assert ask('set gain {"db": 0}') == "ok"
    assert ask('set gain {"db": "loud"}').startswith("error: the stage 'gain': db: must be a number")
    assert ask("set hall {}") == "error: there is no stage 'hall'; the stages are: gain, limit"
    assert ask("reset") == "ok"
    assert recorded_gain(48) == pytest.approx(1, rel=1e-4)
    assert re.fullmatch(r"missed \d+ blocks, \d+ xruns, latency 48 samples", ask("status"))
    server.terminate()
    assert live.wait(30) == 1


def test_a_model_that_fails_is_reported_and_the_client_plays_on(start):
    start("jackd", "--no-realtime", "--sync", "-d", "dummy", "-r", "48000", "-p", str(PERIOD))
    jack("jack_wait", "--wait", "--timeout", "30")
    save("""(float[1, 1, n] x) => (float[1, 1, n] y) <float[2] table = {1, 2}, float two = {2}> {
        a = Add(x, two)  i = Cast<to = 7>(a)  [look_up] y = Gather(table, i) }""")
    chain = write_chain({"type": "model", "file": "model.onnx"})
    live = start(PROGRAM, "live", "--chain", chain, "--seconds=1", stderr=subprocess.PIPE)
    assert re.search(r"warning: .*look_up \(Gather\): an index is out of range", live.stderr.read())
    assert live.wait(30) == 0


def test_without_a_server(start):
    assert "is its server running?" in audio("live", status=1).stderr
