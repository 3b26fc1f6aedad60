"""What all commands share, and `devices` and `bench`."""

import os
import re
from pathlib import Path

import pytest

from tests.support.command import call, refusal, reprise, reprise_json
from tests.support.models.small import DIGITS, POSED_DEVICES, UNKNOWN_OPERATOR, save
from tests.support.paths import ROOT

COMMANDS = ["devices", "run", "check", "inspect", "bench", "compile", "cache"]
MODEL_COMMANDS = [["run"], ["inspect"], ["bench"], ["compile", "-o", "out"]]


def test_version_is_the_projects():
    version = re.search(r"project\(reprise VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert reprise("--version") == f"reprise {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_manual_name_every_command_and_option(command):
    manual = (ROOT / "docs/command-line.md").read_text()
    assert re.search(rf"^ +{command} ", reprise("--help"), re.MULTILINE)
    assert f"## {command}\n" in manual
    options = re.findall(r"--[a-z]+", reprise(command, "--help"))
    assert ("--json" if command == "cache" else "--device") in options
    assert [option for option in options if option not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "command"),
        (["runn"], "runn"),
        (["run"], "model"),
        (["run", DIGITS, "--fast"], "--fast"),
        (["run", DIGITS, "second.onnx"], "second.onnx"),
        (["run", DIGITS, "--seed", "-1"], "--seed"),
        (["run", DIGITS, "-i"], "--input"),
        (["check"], "folders"),
        (["check", ".", "--rtol", "tight"], "--rtol"),
        (["inspect", DIGITS, "--json", "--dot"], "--dot"),
        (["bench", DIGITS, "--runs", "0"], "--runs"),
        (["compile", DIGITS], "--output"),
        (["run", DIGITS, "--limit", "nodes"], "NAME=VALUE"),
        (["run", DIGITS, "--limit", "knots=3"], "loop_iterations"),
        (["check", ".", "--limit", "nodes=-1"], "'-1'"),
        (["cache", "clean"], "clean"),
        (["cache", "--tuning"], "--tuning"),
    ],
)
def test_usage_mistakes(arguments, cause):
    assert cause in refusal(*arguments, status=2)


@pytest.mark.parametrize("command", MODEL_COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        pytest.param(lambda path: None, "No such file", id="missing"),
        pytest.param(Path.mkdir, "is a folder, but no compiled model", id="folder"),
        pytest.param(os.mkfifo, "regular file", id="pipe"),
        pytest.param(Path.touch, "empty", id="empty"),
        pytest.param(lambda path: path.write_bytes(DIGITS.read_bytes()[:1000]), "", id="truncated"),
        pytest.param(lambda path: path.write_text("<!DOCTYPE html><html>Not found</html>"), "", id="web page"),
        pytest.param(lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "LFS", id="LFS"),
    ],
)
def test_file_that_is_no_model(command, make, cause):
    make(Path("my modèle.onnx"))
    message = refusal(*command, "my modèle.onnx")
    assert "my modèle.onnx" in message
    assert cause in message
    assert not Path("out").exists()


@pytest.mark.parametrize("command", MODEL_COMMANDS, ids=lambda command: command[0])
def test_unsupported_operator_is_named(command):
    assert "Frobnicate" in refusal(*command, save(UNKNOWN_OPERATOR))


@pytest.mark.parametrize("command", MODEL_COMMANDS, ids=lambda command: command[0])
def test_limits_can_be_lowered_and_raised(command):
    assert "limit nodes=2;" in refusal(*command, "--limit", "nodes=2", "--limit", "rank=40", DIGITS)
    shape = ", ".join(["1"] * 33)
    model = save(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}")
    assert "--limit rank=N" in refusal(*command, model)
    runs = ["--runs", "1"] if command == ["bench"] else []
    assert reprise(*command, *runs, model, "--limit", "rank=33", "--limit", "nodes=100")


def test_closed_pipe_is_no_signal():
    reader, writer = os.pipe()
    os.close(reader)
    assert "standard output" in refusal("devices", stdout=writer)
    os.close(writer)


def test_devices_accounts_for_every_provider():
    listing = reprise_json("devices")
    assert {entry["provider"] for entry in listing["devices"] + listing["unavailable"]} == {"hip", "cuda", "cpu"}
    assert {"cpu", *POSED_DEVICES} <= {device["spec"] for device in listing["devices"]}
    text = reprise("devices")
    for entry in listing["unavailable"]:
        assert entry["reason"]
        assert entry["reason"] in text


@pytest.mark.parametrize(("device", "wave_size"), list(zip(POSED_DEVICES, [64, 32, 32, 32, 32], strict=True)))
def test_posed_device_has_its_chips_wave_size(device, wave_size):
    (found,) = reprise_json("devices", "--device", device)["devices"]
    assert (found["architecture"], found["wave_size"]) == (device.removeprefix("cpu:"), wave_size)


@pytest.mark.parametrize("device", ["tpu", "cpu:gfx1", "hip:99", "cuda:99", "hip:x"])
def test_absent_device_is_an_error(device, monkeypatch):
    assert device in refusal("run", DIGITS, "--device", device)
    monkeypatch.setenv("REPRISE_DEVICE", device)
    assert device in refusal("run", DIGITS)


def test_option_chooses_the_device_before_the_environment(monkeypatch):
    monkeypatch.setenv("REPRISE_DEVICE", "cpu:gfx1030")
    assert reprise_json("inspect", DIGITS)["target"] == "cpu:gfx1030"
    assert reprise_json("inspect", DIGITS, "--device", "cpu")["target"] == "cpu"
    assert reprise_json("--device", "cpu", "inspect", DIGITS)["target"] == "cpu"


def test_default_device_is_the_best_and_falling_back_is_said_once(monkeypatch):
    monkeypatch.delenv("REPRISE_DEVICE")
    best = reprise_json("devices")["devices"][0]["spec"]
    run = call("run", DIGITS)
    assert f"device:  {best} " in run.stdout
    assert len([line for line in run.stderr.splitlines() if "cpu" in line]) == (best == "cpu")


def test_bench_times_replay_and_plain_launches():
    report = reprise_json("bench", DIGITS, "--runs", "7")
    assert report["kernels"] == reprise_json("inspect", DIGITS)["kernels"]
    for kind in ("replay", "launch"):
        assert report[kind]["runs"] == 7
        assert 0 < report[kind]["p50_us"] <= report[kind]["p99_us"]
    rows = re.findall(r"^(\w+): +p50 \S+ us, p99 \S+ us", reprise("bench", DIGITS, "--runs", "3"), re.MULTILINE)
    assert rows == ["replay", "launch"]
