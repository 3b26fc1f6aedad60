"""DFT and STFT against NumPy in float64 and ONNX Runtime, at lengths around each switch of algorithm."""

import numpy as np
import pytest

from tests.support.comparing import check, inspect, random
from tests.support.onnx_graph import Graph


def add_dft(graph, length, parts=2, inverse=0, onesided=0, samples=None, dtype=np.float32):
    """The signal is scaled so that the result's elements are about 1."""
    to_real = inverse and onesided
    samples = samples or (length // 2 + 1 if to_real else length)
    x = (random(2, samples, parts) * length ** (0.5 if inverse else -0.5)).astype(dtype)
    signal = x.astype(np.float64) @ np.array([1, 1j][:parts])
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    y = transform(signal, length)
    expected = np.stack([y.real] if to_real else [y.real, y.imag], -1).astype(dtype)
    graph.case("DFT", x, graph.constant(length), inverse=inverse, onesided=onesided, expected=expected)


def add_every_form(graph, length):
    add_dft(graph, length)
    add_dft(graph, length, inverse=1, samples=length + 3)
    add_dft(graph, length, parts=1, onesided=1, samples=max(length - 2, 1))
    add_dft(graph, length, inverse=1, onesided=1)


@pytest.mark.parametrize("length", [64, 65, 521, 4160])
def test_every_form_of_each_method(length):
    add_every_form(graph := Graph(), length)
    check(graph, rtol=0, atol=5e-6)


@pytest.mark.slow
def test_lengths_at_the_edges():
    graph = Graph()
    for length in [1, 2, 3, 509, 4096, 4099]:
        add_dft(graph, length, parts=1)
    check(graph, rtol=0, atol=5e-6)


@pytest.mark.slow
@pytest.mark.parametrize("first", [*range(1, 160, 8), 508, 1020, 2044, 4092, 44100, 65536])
def test_runs_of_lengths(first):
    graph = Graph()
    for length in range(first, first + (8 if first < 5000 else 2)):
        add_every_form(graph, length)
    check(graph, rtol=0, atol=5e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-13), (np.float16, 2e-3)])
def test_other_types(dtype, atol):
    graph = Graph()
    for length in [30, 1031, 2160]:
        add_dft(graph, length, dtype=dtype)
    check(graph, rtol=0, atol=atol)


def test_axes_and_empty_batches():
    graph = Graph()
    graph.case("DFT", random(100, 2, 3, 2), None, graph.constant(0))
    graph.case("DFT", random(2, 72, 3, 1), None, graph.constant(-3), onesided=1)
    graph.case("DFT", random(0, 128, 1), expected=np.zeros((0, 128, 2), np.float32))
    check(graph, atol=1e-3)


def test_a_windowed_stft_is_one_kernel():
    graph, x, window = Graph(opset=17), random(2, 4000, 1), np.hanning(400)
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::160] * window)
    expected = np.stack([spectra.real, spectra.imag], -1).astype(np.float32)
    graph.case("STFT", x, graph.constant(160), graph.constant(window, np.float32), expected=expected)
    assert inspect(check(graph, rtol=0, atol=2e-5))["kernels"] == 1


def test_stft_without_a_window():
    graph = Graph(opset=17)
    graph.case("STFT", random(1, 700, 1), graph.constant(77), None, graph.constant(256), onesided=0)
    graph.case("STFT", random(2, 100, 1), graph.constant(7), None, graph.constant(17))
    check(graph, atol=1e-3)
