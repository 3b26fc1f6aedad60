"""The LV2 plugin in lilv's own tools. tests/audio/plugin_test.cpp has a host that chooses files."""

import subprocess

import numpy as np
import pytest

from tests.support.paths import BUILD
from tests.support.sound import read, write


@pytest.fixture(autouse=True)
def _plugin_path(monkeypatch):
    monkeypatch.setenv("LV2_PATH", str(BUILD / "lib/lv2"))


def tool(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60)


def test_both_plugins_are_found_and_need_no_feature():
    uris = tool("lv2ls").stdout.split()
    assert uris == ["urn:reprise:audio:mono", "urn:reprise:audio:stereo"]
    for uri in uris:
        info = tool("lv2info", uri).stdout
        assert "yes, reported by port 4" in info
        assert "Required Features" not in info


def test_a_host_with_no_features_gets_the_gains():
    x = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 500)).astype(np.float32)
    gains = ["-c", "input_gain", "24", "-c", "output_gain", "-4"]
    run = tool("lv2apply", "-i", write("x.wav", x), "-o", "y.wav", *gains, "urn:reprise:audio:stereo")
    np.testing.assert_allclose(read("y.wav")[0], 10 * x, 1e-6)
    assert "no file can be chosen" in run.stderr


def test_it_exports_only_its_entry_point():
    symbols = tool("nm", "--dynamic", "--defined-only", BUILD / "lib/lv2/reprise.lv2/reprise.so").stdout
    assert symbols.split()[2::3] == ["lv2_descriptor"]
