"""A .nam capture gives what float64 does, or is refused with the name of what is wrong."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.captures import FILMS, layer_array, lstm, model, save_capture, standard, wavenet
from tests.support.sound import audio, error_db, render, write, write_chain

X = np.random.default_rng(0).uniform(-1, 1, (2, 1500)).astype(np.float32)
ACTIVATIONS = [
    *("Tanh", "Fasttanh", "Hardtanh", "ReLU", "LeakyReLU", "PReLU", "Sigmoid", "SiLU", "Hardswish", "Softsign"),
    {"type": "LeakyReLU", "negative_slope": 0.3},
    {"type": "PReLU", "negative_slopes": [0.1, -0.2, 0.7]},
    {"type": "LeakyHardtanh", "min_val": -0.2, "max_val": 0.4, "min_slope": 0.1, "max_slope": 0.3},
]
EVERYTHING = {
    "condition_size": 2,
    "bottleneck": 6,
    "gating_mode": ["blended", "gated", "none"],
    "secondary_activation": ["Sigmoid", "Softsign", None],
    "groups_input": 2,
    "groups_input_mixin": 2,
    "layer1x1": {"active": True, "groups": 2},
    "head1x1": {"active": True, "out_channels": 9, "groups": 3},
    **{
        name: {"active": True, "shift": index % 3 > 0, "groups": 1 + index % 2 * (index < 7)}
        for index, name in enumerate(FILMS)
    },
}
LONG_HEAD = {"out_channels": 3, "kernel_size": 4, "head_dilation": 5, "bias": True}
CAPTURES = {
    "gated": wavenet(layer_array(1, 5, 3, [1, 7], gated=True), layer_array(5, 3, 1, [100], gated=True)),
    "activations": wavenet(layer_array(1, 3, 1, [1] * len(ACTIVATIONS), activation=ACTIVATIONS)),
    "everything": wavenet(
        layer_array(1, 4, 1, [1, 3, 9], **EVERYTHING), condition_dsp=wavenet(layer_array(1, 3, 2, [2]))
    ),
    "heads": wavenet(
        layer_array(1, 8, 3, [1, 13], kernel_sizes=[6, 15], head=LONG_HEAD, layer1x1={"active": False, "groups": 1}),
        head={"channels": 4, "out_channels": 1, "kernel_sizes": [3, 1], "activation": "Tanh"},
    ),
    "wider than shared memory": wavenet(layer_array(1, 400, 1, [1, 2], gated=True, kernel_size=2)),
    "lstm": lstm(11, 2),
}


def small():
    capture = wavenet(layer_array(1, 2, 1, [1, 2]))
    return capture, save_capture("amp.nam", capture, X)


def played(path="amp.nam", block=64, x=X):
    return render(write("x.wav", x), "--model", path, "--block", block)


@pytest.mark.parametrize("block", [64, 100, 2048])
def test_the_standard_wavenet(block):
    capture, x = standard(), np.tile(X, 4)
    expected = save_capture("amp.nam", capture, x, 4092)
    assert len(capture["weights"]) == 13802
    assert error_db(played(block=block, x=x), expected) < -100


@pytest.mark.parametrize("name", CAPTURES)
def test_each_feature(name):
    expected = save_capture("amp.nam", CAPTURES[name], X)
    assert error_db(played(), expected) < -100


def test_tanh_is_as_good_as_float32():
    capture = wavenet(layer_array(1, 1, 1, [1], kernel_size=1)) | {"weights": [1, 1, 0, 0, 0, 0, 1, 0, 1]}
    Path("amp.nam").write_text(json.dumps(capture))
    x = (np.geomspace(1e-20, 1e20, 20000) * [[1], [-1]]).astype(np.float32)
    np.testing.assert_allclose(played(x=x), np.tanh(x.astype(float)), 4e-7)


def test_a_container_plays_its_largest_model_from_a_chain():
    capture, expected = small()
    parts = [{"max_value": 0.5, "model": lstm(1, 1)}, {"max_value": 1, "model": capture}]
    Path("both.nam").write_text(json.dumps(model("SlimmableContainer", submodels=parts) | {"weights": []}))
    chain = write_chain({"type": "model", "file": "both.nam"})
    assert error_db(render(write("x.wav", X), "--chain", chain, "--block", 64), expected) < -100


def test_a_file_as_windows_saves_it_and_with_no_rate():
    capture, expected = small()
    del capture["sample_rate"]
    Path("Clean é.NAM").write_bytes(b"\xef\xbb\xbf" + json.dumps(capture, indent=1).replace("\n", "\r\n").encode())
    assert error_db(played("Clean é.NAM"), expected) < -100


def test_a_sample_that_is_not_finite_does_not_stay_in_an_lstm():
    x = np.pad(X, ((0, 0), (0, 500)))
    expected = save_capture("amp.nam", lstm(4, 1), x)
    x[:, 100:103] = [np.nan, 3e38, -3e38]
    assert error_db(played(x=x)[:, 1000:], expected[:, 1000:]) < -100


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("version", "0.8.0", 'version: "0.8.0" is not supported'),
        ("version", "0.4.9", 'version: "0.4.9" is not supported'),
        ("architecture", "ConvNet", 'architecture: "ConvNet" is not supported'),
        ("sample_rate", 0, "sample_rate: must be a number from 4000"),
        ("weights", [0] * 20, "weights: there are 20, but the model takes more"),
        ("weights", [0] * 99, "weights: there are 99, but the model takes 50"),
        ("weights", [0, "1"], "weights: item 1 is not a float32 number"),
        ("config.in_channels", 2, "config.in_channels: only one input channel"),
        ("config.attention", {"heads": 2}, "config.attention: this feature is not supported"),
        ("config.layers.0.activation", "GELU", r'config.layers\[0\].activation: must be one of .* but is "GELU"'),
        ("config.layers.0.condition_size", 3, r".*condition_size: is 3, but 1 channels come in"),
        ("config.layers.0.channels", 10**6, r".*channels: must be a number from 1 to 512"),
        ("config.layers.0.dilations", [1 << 20, 1], "it needs a history of over 1048576 samples"),
        ("config.layers.0.groups_input", 3, "3 groups do not divide 2 inputs"),
        ("config.layers.0.slimmable", {"method": "prune"}, '.*slimmable.method: .* but is "prune"'),
    ],
    ids=range(15),
)
def test_what_is_refused_is_named(place, value, message):
    capture = field = small()[0]
    *parents, last = place.split(".")
    for key in parents:
        field = field[int(key) if key.isdigit() else key]
    field[last] = value
    Path("amp.nam").write_text(json.dumps(capture))
    run = audio("render", write("x.wav", X), "out.wav", "--model", "amp.nam", status=1)
    assert re.search(f"'amp.nam': {message}", run.stderr)


def test_a_file_that_is_cut_short_or_endless():
    small()
    Path("amp.nam").write_text(Path("amp.nam").read_text()[:-40])
    Path("endless.nam").symlink_to("/dev/zero")
    for name, message in {"amp.nam": "it is not JSON", "endless.nam": "larger than the limit"}.items():
        assert message in audio("render", write("x.wav", X), "out.wav", "--model", name, status=1).stderr
