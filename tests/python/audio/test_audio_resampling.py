"""Stages with a rate of their own give at any session rate what they give at theirs, and stay lined up."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.captures import layer_array, save_capture, wavenet
from tests.support.models.small import save
from tests.support.paths import ROOT
from tests.support.sound import audio, error_db, read, render, write, write_chain


def tones(rate, highest):
    """A quarter of a second of the same sound at any rate. It starts and ends gently."""
    t = np.arange(rate // 4)[None] / rate
    return sum(np.sin(2 * np.pi * highest * share * t) for share in (0.013, 0.41, 1)) * np.sin(4 * np.pi * t) ** 4 / 3


def at_rate(x, frames):
    spectrum = np.fft.rfft(x)[:, : frames // 2]
    return np.fft.irfft(spectrum, frames) * frames / x.shape[1]


def chain_at(rate, *stages):
    Path("chain.json").write_text(json.dumps({"version": 1, "rate": rate, "stages": stages}))
    return "chain.json"


@pytest.mark.parametrize(
    ("session", "own", "block"),
    [(44100, 48000, 64), (96000, 48000, 64), (192000, 16000, 64), (8000, 96000, 2048), (48000, 44104, 100)],
)
def test_the_band_passes_unchanged(session, own, block):
    x = tones(session, 0.45 * min(session, own))
    for stage in ({"type": "gain", "db": 0}, {"type": "limit", "ceiling_db": 6}):
        assert error_db(render(write("x.wav", x, session), "--chain", chain_at(own, stage), "--block", block), x) < -90


def test_what_would_alias_into_the_band_is_removed():
    t = np.arange(12000)[None] / 48000
    x = np.sin(2 * np.pi * np.array([[8800], [12345], [23000]]) * t) * np.sin(4 * np.pi * t) ** 4
    y = render(write("x.wav", x), "--chain", chain_at(16000, {"type": "gain", "db": 0}), "--block", 64)
    assert np.abs(y).max() < 10 ** (-90 / 20)


@pytest.mark.parametrize("session", [44100, 96000])
def test_a_capture_runs_at_its_own_rate(session):
    expected = save_capture("amp.nam", wavenet(layer_array(1, 4, 1, [1, 30])), tones(48000, 1000))
    actual = render(write("x.wav", tones(session, 1000), session), "--model", "amp.nam", "--block", 64)
    # The capture's offset sets in at the start, and is filtered as any step is.
    assert error_db(actual[:, 100:], at_rate(expected, session // 4)[:, 100:]) < -90


def test_every_kind_of_stage_in_a_chain_with_a_rate():
    response = np.zeros((1, 5000))
    response[0, [0, 700, 4999]] = 0.5, -0.25, 0.25
    save("""(float[1, 1, n] x, float[1, 1, 2] h) => (float[1, 1, n] y, float[1, 1, 2] next)
        <float[1, 1, 3] w = {0.5, -0.25, 1}, int64[1] a = {-2}, int64[1] b = {1000000}, int64[1] time = {2}> {
        j = Concat<axis = 2>(h, x)  y = Conv(j, w)  next = Slice(j, a, b, time) }""")
    save("(float[1, 100] x) => (float[1, 100] y) { y = Neg(x) }", "frame.onnx")
    chain = chain_at(
        44100,
        {"type": "filter", "sections": [{"type": "peak", "hz": 900, "db": 6}]},
        {"type": "model", "file": "model.onnx", "state": {"h": "next"}},
        {"type": "frames", "size": 100, "hop": 25, "window": "sqrt_hann", "models": [{"file": "frame.onnx"}]},
        {"type": "convolve", "response": write("echo.wav", response, 44100)},
        {"type": "pan", "position": 0.5},
    )
    results = {}
    for rate in (44100, 48000):
        x = np.pad(tones(rate, 15000), ((0, 0), (0, rate // 4)))
        y = render(write("x.wav", x, rate), "--chain", chain, "--block", 64)
        assert y.shape[1] == rate // 2 + np.ceil(4999 * rate / 44100)
        results[rate] = y[:, : rate // 2]
    assert error_db(results[48000], at_rate(results[44100], 24000)) < -90


def test_models_of_two_rates_with_a_stage_between_them():
    save("(float[1, 1, n] x) => (float[1, 1, n] y) { y = Neg(x) }")
    first, second = ({"type": "model", "file": "model.onnx", "rate": rate} for rate in (16000, 44100))
    x = tones(48000, 6000)
    chain = write_chain(first, {"type": "gain", "db": 20}, second)
    assert error_db(render(write("x.wav", x), "--chain", chain, "--block", 64), 10 * x) < -90


def test_the_denoiser_takes_48_khz(data, models):
    shutil.copy(ROOT / "samples/audio/chains/denoise.json", ".")
    for name in ("dtln_1", "dtln_2"):
        shutil.copy(models / name / "model.onnx", f"{name}.onnx")
    speech = read(data / "audio/speech_48k_pcm16.wav")[0][:, 48000:144000]
    noisy = speech + np.random.default_rng(0).normal(0, speech.std(), speech.shape)
    y = render(write("x.wav", noisy), "--chain", "denoise.json", "--block", 64)
    assert np.std(y - speech) < 0.4 * np.std(noisy - speech)


def test_a_rate_that_is_too_low_is_refused():
    chain = chain_at(100, {"type": "limit"})
    run = audio("render", write("x.wav", tones(48000, 1000)), "out.wav", "--chain", chain, status=1)
    assert "it is for 100 Hz and the sound is at 48000 Hz, but only rates from 4000" in run.stderr
