"""What reprise-audio does with users' files and mistakes."""

import re
import resource
from pathlib import Path

import numpy as np
import pytest

from tests.support.models.small import save
from tests.support.sound import audio, read, render, write, write_chain

X = np.random.default_rng(0).integers(-100, 100, (2, 3000)) / 128


@pytest.fixture(autouse=True)
def files(plain_environment):
    write("in.wav", X)
    Path("out.wav").write_text("kept")


def refusal(*options, source="in.wav", **settings):
    before = sorted(Path().iterdir())
    message = audio("render", source, "out.wav", *options, status=1, **settings).stderr
    assert Path("out.wav").read_text() == "kept"
    assert sorted(Path().iterdir()) == before
    return message


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("é x.FLAC", []),
        ("x.aiff", []),
        *(("x.wav", ["--format", each]) for each in ("pcm16", "pcm24", "pcm32", "double")),
    ],
)
def test_formats_go_out_and_come_back(name, options):
    assert not audio("render", "in.wav", name, *options).stderr
    np.testing.assert_array_equal(render(name), X)


def test_float_keeps_what_an_integer_format_clips():
    np.testing.assert_allclose(render("in.wav", "--gain-db", 20), 10 * X, 1e-6)
    warning = audio("render", "in.wav", "out.wav", "--gain-db=20", "--format=pcm16").stderr
    assert f"{(abs(X) > 0.1).sum()} samples of 'out.wav' clipped" in warning
    np.testing.assert_allclose(read("out.wav")[0], np.clip(10 * X, -1, 1), atol=1e-4)


def test_a_file_may_be_its_own_output_or_empty():
    audio("render", "in.wav", "in.wav", "--gain-db=20")
    np.testing.assert_allclose(read("in.wav")[0], 10 * X, 1e-6)
    assert render(write("empty.wav", X[:, :0]), "--ir", "in.wav").shape == (2, 0)


def test_a_chain_as_windows_saves_it():
    Path("chain.json").write_bytes(b'\xef\xbb\xbf{\r\n"stages": [{"type": "gain", "db": 20}] // louder\r\n}\r\n')
    np.testing.assert_allclose(render("in.wav", "--chain", "chain.json"), 10 * X, 1e-6)


def test_a_sample_that_is_not_finite_counts_as_silence():
    chain = write_chain({"type": "filter", "sections": [{"type": "lowpass", "hz": 900}]}, {"type": "limit"})
    spoilt, clean = X.copy(), X.copy()
    spoilt[:, 100], clean[:, 100] = [np.nan, np.inf], 0
    results = [render(write("x.wav", x), "--chain", chain, "--ir", "in.wav") for x in (spoilt, clean)]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"type": "echo"}, r"\.type: must be one of gain, pan"),
        ({"type": "gain", "dB": 3}, ': there is no field "dB"; there are type, name, db'),
        ({"type": "gain", "db": "3"}, r'\.db: must be a number from -200 to 120, but is "3"'),
        ({"type": "gain", "db": [1, 2, 3]}, r"\.db: must have 2 items"),
        ({"type": "mix", "matrix": [[1]]}, r"\.matrix\[0\]: has 1 gains, but 2 channels come in"),
        (
            {"type": "filter", "sections": [{"type": "peak", "hz": 24000, "db": 1}]},
            r"\.sections\[0\]\.hz: .*half the rate",
        ),
        ({"type": "filter", "sections": [{"type": "notch", "hz": 50, "q": 0}]}, r"\.sections\[0\]\.q: must be"),
        ({"type": "filter", "sections": [{"b": [1, 0, 0], "a": [1, -2, 1]}]}, r"\.sections\[0\]\.a: .*unstable"),
        ({"type": "filter", "sections": [{"b": [1, 0, 0], "a": [0, 0, 0]}]}, r"\.sections\[0\]\.a: .*unstable"),
        ({"type": "convolve", "response": "absent.wav"}, r"\.response: cannot read 'absent.wav'"),
        ({"type": "convolve", "response": ["in.wav"] * 3}, r"\.response: .* has 6 channels, but 2 come in"),
        ({"type": "model", "file": "in.wav"}, r"\.file: 'in.wav': .*not an ONNX model"),
        ({"type": "model", "file": "model.onnx", "state": {"h": "y"}}, r"\.file: .*no input 'h'; it has x"),
        ({"type": "model", "file": "model.onnx", "history": 1}, r'\.file: .*"history" must be at least 2'),
        (7, ': needs the field "type"'),
    ],
)
def test_a_wrong_stage_names_the_file_and_the_field(stage, message):
    save("(float[1, 1, n] x) => (float[1, 1, ?] y) <float[1, 1, 3] w = {1, 2, 3}> { y = Conv(x, w) }")
    chain = write_chain({"type": "limit"}, stage)
    assert re.search(rf"'chain.json': stages\[1\]{message}", refusal("--chain", chain))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        ('{"stages": []}'.encode("utf-16"), "not JSON in UTF-8"),
        (b'{"version": 2, "other": 1}', "version: it needs a later release"),
        (b'{"rate": "16k", "stages": []}', "rate: must be a number"),
        (b'{"stages": [], "stages": []}', "given twice"),
        (b"[" * 1000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_wrong_chain_file(content, message):
    Path("chain.json").write_bytes(content)
    assert re.search(f"'chain.json': .*{message}", refusal("--chain", "chain.json"))


def test_files_that_cannot_be_read_or_written():
    Path("text.wav").write_text("no sound")
    assert "cannot read 'text.wav'" in refusal(source="text.wav")
    assert "cannot read 'absent.json': No such file" in refusal("--chain", "absent.json")
    assert "'empty.wav' is empty" in refusal("--ir", write("empty.wav", X[:, :0]))
    assert "'nan.wav' has a sample that is not" in refusal("--ir", write("nan.wav", X * np.nan))
    assert "must end in .wav" in audio("render", "in.wav", "out.mp4", status=1).stderr
    audio("render", "in.wav", "warm.wav")
    write("long.wav", np.tile(X, 200))
    assert "cannot write" in refusal(
        source="long.wav", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2)
    )
