import subprocess
from xml.etree import ElementTree

import onnx
import pytest

from tests.support.command import refusal, reprise, reprise_json
from tests.support.models.small import DIGITS, RESHAPE, save, save_with_names

AWKWARD = '"]; x -> y [\\N &lt; <b>{é}'


def rendered(dot):
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, check=True, capture_output=True, text=True).stdout
    return ElementTree.fromstring(svg)


def test_each_node_that_computes_is_listed_under_a_kernel():
    plan = reprise_json("inspect", DIGITS, "--shape", "image=4x7x5")
    computing = [f"{node.name} ({node.op_type})" for node in onnx.load(DIGITS).graph.node if node.op_type != "Flatten"]
    assert set(computing) <= {name for launch in plan["launches"] for name in launch["nodes"]}
    assert plan["kernels"] == len(plan["launches"]) < len(computing)
    assert plan["segments"] == 1
    assert plan["arena_bytes"] >= 4 * 32 * 4
    text = reprise("inspect", DIGITS, "--shape", "image=4x7x5")
    assert [name for name in computing if f"\n  {name}\n" not in text] == []
    assert f"kernels:  {plan['kernels']} " in text


def test_dot_shows_the_flow_of_data():
    kernels = [f"kernel{index}" for index in range(reprise_json("inspect", DIGITS)["kernels"])]
    svg = rendered(reprise("inspect", DIGITS, "--dot"))
    edges = {edge.findtext("{*}title") for edge in svg.iterfind(".//{*}g[@class='edge']")}
    assert edges == {f"{a}->{b}" for a, b in zip(["input0", *kernels], [*kernels, "output0"], strict=True)}


def test_names_stay_text():
    model = save_with_names(f"in{AWKWARD}", AWKWARD, f"out{AWKWARD}")
    assert reprise_json("inspect", model)["launches"][0]["nodes"] == [f"{AWKWARD} (Neg)"]
    labels = {label.text for label in rendered(reprise("inspect", model, "--dot")).iterfind(".//{*}text")}
    assert {f"in{AWKWARD}", f"{AWKWARD} (Neg)", f"out{AWKWARD}"} <= labels
    source = reprise("inspect", model, "--source")
    assert "__global__" in source
    assert AWKWARD not in source


def test_input_that_decides_a_shape_is_named_if_it_is_not_given():
    assert "cut: folded (Reshape) needs the value of the input 'shape'" in reprise("inspect", save(RESHAPE))


@pytest.mark.parametrize("command", [["inspect"], ["compile", "-o", "out"]], ids=["inspect", "compile"])
def test_mistaken_target(command):
    assert "mi300" in refusal(*command, DIGITS, "--arch", "mi300")
    assert "not both" in refusal(*command, DIGITS, "--arch", "gfx942", "--device", "cpu")
