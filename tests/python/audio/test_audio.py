"""`reprise-audio render` against float64 references and ONNX Runtime."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.comparing import DEVICE
from tests.support.onnx_graph import open_onnxruntime
from tests.support.paths import ROOT
from tests.support.sound import audio, error_db, read, render, write, write_chain

CHAINS = ROOT / "samples/audio/chains"
SPEECH = ["speech_48k_pcm16", "speech_16k_u8", "mic_mix_8k_float64"]
BANDS = [
    {"type": "highpass", "hz": 20},
    {"type": "lowshelf", "hz": 60, "db": 6},
    {"type": "peak", "hz": 100, "q": 20, "db": 12},
    {"type": "notch", "hz": 50, "q": 30},
    {"type": "allpass", "hz": 700, "q": 2},
    {"type": "highshelf", "hz": 2000, "db": -5},
    {"type": "bandpass", "hz": 500, "q": 0.1},
    {"type": "lowpass", "hz": 3500, "q": 1.5},
    {"type": "peak", "hz": 1000, "q": 1, "db": -9},
    {"b": [1, -0.5, 0.25], "a": [2, -1, 0.5]},
    {"type": "peak", "hz": 3000, "q": 3, "db": 2},
]


@pytest.fixture
def sounds(data):
    return data / "audio"


def convolved(x, response):
    size = x.shape[1] + response.shape[1] - 1
    return np.fft.irfft(np.fft.rfft(x, 2 * size) * np.fft.rfft(response, 2 * size))[:, :size]


def cookbook(band, rate):
    if "a" in band:
        return band["b"], band["a"]
    w, a = 2 * np.pi * band["hz"] / rate, 10 ** (band.get("db", 0) / 40)
    cos, alpha = np.cos(w), np.sin(w) / (2 * band.get("q", 0.5**0.5))
    if band["type"].endswith("shelf"):
        s, k = (1 if band["type"] == "lowshelf" else -1), 2 * a**0.5 * alpha
        top, bottom = a + 1 - s * (a - 1) * cos, a + 1 + s * (a - 1) * cos
        b = [a * (top + k), 2 * s * a * (a - 1 - s * (a + 1) * cos), a * (top - k)]
        return b, [bottom + k, -2 * s * (a - 1 + s * (a + 1) * cos), bottom - k]
    b = {
        "lowpass": [(1 - cos) / 2, 1 - cos, (1 - cos) / 2],
        "highpass": [(1 + cos) / 2, -1 - cos, (1 + cos) / 2],
        "bandpass": [alpha, 0, -alpha],
        "notch": [1, -2 * cos, 1],
        "allpass": [1 - alpha, -2 * cos, 1 + alpha],
        "peak": [1 + alpha * a, -2 * cos, 1 - alpha * a],
    }
    return b[band["type"]], [1 + alpha / a, -2 * cos, 1 - alpha / a]


def filtered(x, rate):
    """The reference filter, applied in the frequency domain. The padding lets the slowest band decay."""
    size = 1 << 21
    spectrum = np.fft.rfft(x, size)
    for b, a in (cookbook(band, rate) for band in BANDS):
        spectrum *= np.fft.rfft(b, size) / np.fft.rfft(a, size)
    return np.fft.irfft(spectrum)[:, : x.shape[1]]


@pytest.mark.parametrize("block", [32, 64, 100, 2048])
def test_convolution_with_its_tail(sounds, block):
    speech, response = sounds / "speech_48k_pcm16.wav", sounds / "ir_48k_pcm24.wav"
    actual = render(speech, "--ir", response, "--block", block)
    assert error_db(actual, convolved(read(speech)[0], read(response)[0])) < -90


@pytest.mark.parametrize("name", SPEECH)
def test_a_stereo_response_on_each_recording(sounds, name):
    x, rate = read(sounds / f"{name}.wav")
    response, _ = read(sounds / "ir_stereo_44k_pcm16.wav")
    actual = render(sounds / f"{name}.wav", "--ir", write("response.wav", response, rate), "--gain-db", -20)
    assert error_db(actual, convolved(x, response) / 10) < -90


@pytest.mark.parametrize("block", [64, 100, 2048])
def test_a_true_stereo_response(block):
    generator = np.random.default_rng(0)
    x, response = (generator.uniform(-1, 1, shape).astype(np.float32) for shape in ((2, 15000), (4, 14000)))
    paths = convolved(x[[0, 0, 1, 1]].astype(float), response.astype(float))
    actual = render(write("x.wav", x), "--ir", write("response.wav", response), "--block", block)
    assert error_db(actual, paths[:2] + paths[2:]) < -110


def test_more_channels_than_a_long_partition_has_blocks():
    generator = np.random.default_rng(0)
    x, response = (generator.uniform(-1, 1, (67, frames)).astype(np.float32) for frames in (2500, 3500))
    actual = render(write("x.wav", x), "--ir", write("response.wav", response), "--block", 32)
    assert error_db(actual, convolved(x.astype(float), response.astype(float))) < -110


@pytest.mark.parametrize(("name", "block"), list(zip(SPEECH, [64, 37, 2048], strict=True)))
def test_filters(sounds, name, block):
    actual = render(
        sounds / f"{name}.wav", "--chain", write_chain({"type": "filter", "sections": BANDS}), "--block", block
    )
    assert error_db(actual, filtered(*read(sounds / f"{name}.wav"))) < -90


def test_gains_pans_and_mixers():
    x = np.random.default_rng(0).uniform(-1, 1, (3, 500))
    stages = [
        {"type": "gain", "db": [0, -20, 20]},
        {"type": "mix", "matrix": [[1, 2, 0], [0, -1, 0.5]]},
        {"type": "pan", "position": 0.25},
        {"type": "mix", "channels": 1},
        {"type": "pan", "position": -1 / 3},
    ]
    mono = (0.75 * (x[0] + 0.2 * x[1]) + 5 * x[2] - 0.1 * x[1]) / 2
    assert error_db(render(write("x.wav", x), "--chain", write_chain(*stages)), np.outer([0.75**0.5, 0.5], mono)) < -120


def test_the_limiter_holds_its_ceiling_and_leaves_quiet_sound_alone():
    x = np.random.default_rng(0).uniform(-0.2, 0.2, (2, 30000)).astype(np.float32)
    x[0, 5000], x[1, 6000:6500] = 30, 2
    chain = write_chain({"type": "limit", "ceiling_db": -6, "release_ms": 10})
    y = render(write("x.wav", x), "--chain", chain, "--block", 32)
    assert np.abs(y).max() == pytest.approx(10**-0.3, rel=1e-6)
    np.testing.assert_array_equal(y[:, :4950], x[:, :4950])
    np.testing.assert_allclose(y[:, 20000:], x[:, 20000:], rtol=1e-6)
    gains = y / x
    np.testing.assert_allclose(gains[0], gains[1], rtol=1e-5)
    assert np.abs(np.diff(gains[0])).max() < 1 / 48
    np.testing.assert_allclose(render("x.wav", "--chain", chain, "--block", 1000), y, atol=1e-7)


@pytest.mark.parametrize("block", [64, 1000])
def test_the_amplifier_streams_its_offline_result(sounds, models, block):
    shutil.copy(CHAINS / "amplifier.json", ".")
    shutil.copy(models / "steerable_nafx_tcn/model.onnx", "steerable_nafx_tcn.onnx")
    x = read(sounds / "speech_48k_pcm16.wav")[0][:, 48000:63000].astype(np.float32)
    offline = open_onnxruntime(onnx.load("steerable_nafx_tcn.onnx"))
    (expected,) = offline.run(None, {"input": np.pad(x, ((0, 0), (13332, 0)))[None]})
    run = audio(
        "render", write("x.wav", x, 44100), "out.wav", "--chain=amplifier.json", "--block", block, "--device", DEVICE
    )
    assert "recomputes" not in run.stderr
    assert error_db(read("out.wav")[0], expected[0]) < -90


def dtln(x):
    first, second = (open_onnxruntime(onnx.load(f"dtln_{number}.onnx")) for number in (1, 2))
    state_1 = state_2 = np.zeros((1, 2, 128, 2), np.float32)
    padded, sums = np.pad(x, (384, 640)), np.zeros(len(x) + 1024)
    for start in range(0, len(padded) - 511, 128):
        spectrum = np.fft.rfft(padded[start : start + 512])
        mask, state_1 = first.run(None, {"input_2": np.abs(spectrum).astype("f")[None, None], "input_3": state_1})
        frame, state_2 = second.run(None, {"input_4": np.fft.irfft(spectrum * mask).astype("f"), "input_5": state_2})
        sums[start : start + 512] += frame[0, 0]
    return sums[384 : 384 + len(x)]


@pytest.mark.parametrize("block", [48, 128, 320])
def test_the_denoiser_matches_the_same_pipeline_on_onnxruntime(sounds, models, block):
    shutil.copy(CHAINS / "denoise.json", ".")
    for name in ("dtln_1", "dtln_2"):
        shutil.copy(models / name / "model.onnx", f"{name}.onnx")
    speech, rate = read(sounds / "speech_16k_u8.wav")
    x = np.concatenate([speech, speech[:, ::-1] / 2])
    actual = render(write("x.wav", x, rate), "--chain", "denoise.json", "--block", block)
    assert error_db(actual, np.stack([dtln(channel) for channel in x])) < -80


def test_windowed_frames_and_fixed_values():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        m (float[1, 51] sizes, float[1] level) => (float[1, 51] mask) { s = Shape(sizes)  mask = Expand(level, s) }""")
    onnx.save(model, "mask.onnx")
    step = {"file": "mask.onnx", "takes": "magnitudes", "values": {"level": 0.5}}
    chain = write_chain({"type": "frames", "size": 100, "hop": 25, "window": "sqrt_hann", "models": [step]})
    x = np.random.default_rng(0).uniform(-1, 1, (1, 1000))
    assert error_db(render(write("x.wav", x), "--chain", chain, "--block", 64), x / 2) < -110


def test_the_examples_without_models(sounds):
    shutil.copy(CHAINS / "reverb.json", ".")
    shutil.copy(sounds / "ir_stereo_44k_pcm16.wav", "room.wav")
    for chain in ("reverb.json", CHAINS / "voice.json"):
        y = render(sounds / "speech_16k_u8.wav", "--chain", chain)
        assert len(y) == 2
        assert 0.05 < np.abs(y).max() < 0.892


def test_the_benchmark_compares_three_ways():
    options = ["--blocks=12", "--block=512", "--rate=16000", "--device", DEVICE, "--no-search", "--json"]
    for chain in ([], ["--chain", CHAINS / "voice.json"]):
        report = json.loads(audio("bench", *options, *chain).stdout)
        assert report["deadline_us"] == 32000
        assert report["error_db"] < -90
        for way in ("graph", "launches", "cpu"):
            assert report[way]["blocks"] == 12
            assert 0 < report[way]["p50_us"] <= report[way]["p99_us"] <= report[way]["max_us"]


@pytest.mark.slow
def test_the_targets_are_each_measured_and_judged():
    command = [sys.executable, "-m", "benchmarks.audio_targets", Path.cwd(), "--device=cpu", "--blocks=20"]
    run = subprocess.run(
        [*command, "--instances=4", "--channels=5"], check=False, cwd=ROOT, stdout=subprocess.PIPE, text=True
    )
    reports = {path.stem: json.loads(path.read_text()) for path in Path().glob("*.json")}
    assert {name: (each["channels"], each["zero_copy"]) for name, each in reports.items()} == {
        "stereo": (2, False),
        "4 WaveNets": (4, False),
        "5 channels": (5, False),
        "5 channels, zero-copy": (5, True),
    }
    assert reports["5 channels"]["error_db"] < -90
    assert run.stdout.count("missed block") == sum(len(each["graph"]["misses"]) for each in reports.values())
    assert ("p50 of 25: met" in run.stdout) == (reports["stereo"]["graph"]["p50_us"] <= 25)
    assert run.returncode == ("NOT MET" in run.stdout)
    assert re.search(r"One CPU core is full with \d+ WaveNets", run.stdout)


def test_the_benchmark_finds_a_number_of_channels():
    assert "most channels that hold: " in audio("bench", "--blocks=4", "--block=32", "--device=cpu").stdout
    assert not list(Path().iterdir())
