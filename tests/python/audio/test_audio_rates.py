"""An impulse response that is resampled keeps its gain, its frequency response and its delay."""

import itertools

import numpy as np
import pytest

from tests.support.sound import error_db, read, render, write, write_chain

RATES = [8000, 22050, 44100, 48000, 96000, 192000]


def response_at(rate, *options):
    """The output for a unit impulse at sample 0."""
    return render(write("click.wav", np.ones((1, 1)), rate), *options)


def spectrum(taps, rate, band):
    """The spectrum at every 5 Hz from 0 to `band`."""
    size = rate // 5
    folded = np.pad(taps, ((0, 0), (0, -taps.shape[1] % size))).reshape(len(taps), -1, size).sum(1)
    return np.fft.rfft(folded)[:, : int(band / 5)]


def gain_error_db(taps, rate, actual, actual_rate):
    band = 0.95 * min(rate, actual_rate) / 2
    return np.abs(20 * np.log10(np.abs(spectrum(actual, actual_rate, band) / spectrum(taps, rate, band)))).max()


@pytest.mark.parametrize(("rate", "to_rate"), list(itertools.permutations(RATES, 2)))
def test_responses_that_start_at_once(rate, to_rate):
    taps = np.zeros((4, 300), np.float32)
    taps[0, 0] = taps[1, 1] = taps[2, -1] = 1
    taps[3] = np.random.default_rng(0).normal(size=300) * np.exp(-np.arange(300) / 40)
    actual = response_at(to_rate, "--ir", write("response.wav", taps, rate))
    assert gain_error_db(taps, rate, actual, to_rate) < 0.1
    assert np.abs(actual[0]).argmax() / to_rate < 6 / min(rate, to_rate)


@pytest.mark.parametrize("to_rate", [16000, 32000, 88200, 96000])
@pytest.mark.parametrize("name", ["ir_48k_pcm24", "ir_stereo_44k_pcm16"])
def test_real_responses(data, name, to_rate):
    path = data / "audio" / f"{name}.wav"
    assert gain_error_db(*read(path), response_at(to_rate, "--ir", path), to_rate) < 0.1


@pytest.mark.parametrize(("rate", "to_rate"), [(44100, 48000), (96000, 44100)])
def test_a_response_that_starts_gently_keeps_its_waveform(rate, to_rate):
    def burst(at):
        t = np.arange(at // 10)[None] / at
        return np.sin(2 * np.pi * 1000 * t) * np.sin(np.pi * 10 * t) ** 4 / at

    assert error_db(response_at(to_rate, "--ir", write("burst.wav", burst(rate), rate)), burst(to_rate)) < -90


def test_a_left_and_a_right_file_stay_aligned():
    left, right = np.zeros((2, 1, 1000))
    left[0, 0] = right[0, 900] = 1
    files = [write("left.wav", left, 48000), write("right.wav", right, 48000)]
    actual = response_at(96000, "--chain", write_chain({"type": "convolve", "response": files}))
    assert error_db(actual[1, 1800:2000], actual[0, :200]) < -90


def test_upsampling_adds_nothing_above_the_band():
    actual = response_at(96000, "--ir", write("response.wav", np.ones((1, 1)), 16000))
    assert np.abs(spectrum(actual, 96000, 48000)[:, 8000 // 5 :]).max() < 1e-4
