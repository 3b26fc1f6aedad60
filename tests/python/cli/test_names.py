"""A name in a model may hold any bytes. It stays text wherever the command writes it, and reaches no compiler."""

import json
import subprocess
import unicodedata
from pathlib import Path
from urllib.parse import unquote_to_bytes
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from tests.support.models.small import X, parse
from tests.support.onnx_cases import DataSet, write_case
from tests.support.paths import PROGRAM

# Each name contains MARK, so that a test can search the output for it.
NAMES = [
    b'MARK"; system("touch hacked"); //\\',
    b"MARK */\n#error\r\nreprise: error: forged\nPASS forged",
    b"$(touch hacked) `touch hacked` ; touch hacked # MARK",
    b"../../MARK",
    b"/MARK",
    b"-o MARK {} %s%n",
    b'MARK"]; a -> b [label=<<b>]]>&amp;\\N',
    b"MARK\x1b]0;title\x07\x1b[2J\x08\x7f\t",
    "MARK\u009b2J\u0085\u2028\u202e\uffff".encode(),
    b"MARK\xff\xc3(\xed\xa0\x80\xc0\xaf\xf4\x90\x80\x80\xe2\x82",
    b"MARK\xfe\xc3(\xed\xa0\x80\xc0\xaf\xf4\x90\x80\x80\xe2\x82",
    b"MARK\0a",
    b"MARK\0b",
    b"MARK/a",
    b"MARK%2Fa",
    b"MARK_a",
    "MARK größe 名".encode(),
    ("MARK_" + "é" * 20_000 + "1").encode(),
    ("MARK_" + "é" * 20_000 + "2").encode(),
]
EVERY_KIND = b" ".join(NAMES[:-2])


def stand_in(index):
    """A placeholder for a name. Python's protobuf accepts only UTF-8, so real names are patched in afterwards."""
    return f"@{index}@".ljust(len([*NAMES, EVERY_KIND][index]), "~")


def put_names_into(path):
    content = path.read_bytes()
    for index, name in enumerate([*NAMES, EVERY_KIND]):
        content = content.replace(stand_in(index).encode(), name)
    path.write_bytes(content)


def write_model(folder, hostile):
    """Output N is the input times N. The outputs, nodes, weights, input and dynamic axis all get the odd names."""
    every = stand_in(len(NAMES))
    model = parse("() => () {}")
    model.graph.name = every
    model.graph.input.append(onnx.helper.make_tensor_value_info(every, onnx.TensorProto.FLOAT, [every, 3]))
    for index in range(len(NAMES)):
        name = stand_in(index)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([index + 2] * 3), f"w{name}"))
        model.graph.node.append(onnx.helper.make_node("Mul", [every, f"w{name}"], [name], name))
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [every, 3]))
    outputs = {stand_in(index): X[:1] * (index + 2) for index in range(len(NAMES))}
    write_case(Path(folder), model, [DataSet({every: X[:1]}, outputs)])
    if hostile:
        for path in [Path(folder, "model.onnx"), *Path(folder).rglob("*.pb")]:
            put_names_into(path)
    return f"{folder}/model.onnx"


@pytest.fixture
def model():
    return write_model("case", hostile=True)


def printed(*arguments, status=0):
    """Returns standard output and standard error.

    Both must be UTF-8 without terminal control codes, and no name may have started a line of its own.
    """
    run = subprocess.run([PROGRAM, *arguments], check=False, capture_output=True, timeout=600)
    assert run.returncode == status, run.stderr
    out, err = run.stdout.decode(), run.stderr.decode()
    for text in (out, err):
        assert {c for c in set(text) if unicodedata.category(c) in ("Cc", "Cf", "Cn", "Zl")} <= {"\n", "\t"}
        assert "\nreprise: error: forged" not in text
        assert "\nPASS forged" not in text
    assert not Path("hacked").exists()
    return out, err


def as_json(name):
    return name.decode(errors="replace")


# The last two are truncated at a character boundary.
NODES = [f"{as_json(name)} (Mul)" for name in NAMES[:-2]] + ["MARK_" + "é" * 509 + "... (Mul)"]


def test_run_gives_each_output_a_file_of_its_own_in_the_folder(model):
    out, err = printed("run", model, "-o", "a/b/out")
    assert "MARK größe 名: float32 [1, 3]\n" in out
    assert "MARK\\x00a: float32 [1, 3]\n" in out
    assert len(err.splitlines()) == 2
    files = [path for path in Path().rglob("*") if path.is_file() and path.parts[0] != "case"]
    assert {path.parent for path in files} == {Path("a/b/out")}
    assert all(path.name.isprintable() and path.name[0] not in ".-" for path in files)
    files.sort(key=lambda path: np.load(path)[0, 0])
    x = np.load(files[0]) / 2
    for index, (path, name) in enumerate(zip(files, NAMES, strict=True)):
        np.testing.assert_allclose(np.load(path), x * (index + 2), rtol=1e-6)
        assert unquote_to_bytes(path.stem) == name or name.startswith(path.stem.partition("~")[0].encode())


@pytest.mark.usefixtures("model")
def test_check_matches_them_and_keeps_a_line_for_a_case():
    assert printed("check", "case")[0].endswith("PASS case\n1 passed, 0 failed, 0 skipped\n")
    wrong = Path("case/test_data_set_0/output_1.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(X[1:], stand_in(1)), wrong)
    put_names_into(wrong)
    _, verdict, _ = printed("check", "case", status=1)[0].splitlines()
    assert "output 'MARK */\\x0a#error" in verdict


def test_inspect_as_text_json_and_a_picture(model):
    assert printed("inspect", model)[0].count(" (Mul)\n") == len(NODES)
    plan = json.loads(printed("inspect", model, "--json")[0])
    nodes = [node for launch in plan["launches"] for node in launch["nodes"]]
    assert sorted(nodes) == sorted(NODES)

    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=printed("inspect", model, "--dot")[0].encode(), capture_output=True, check=True
    )
    assert drawn.stderr == b""
    svg = ElementTree.fromstring(drawn.stdout)
    assert len(svg.findall(".//{*}g[@class='node']")) == 1 + plan["kernels"] + len(NAMES)
    labels = {label.text for label in svg.iterfind(".//{*}text")}
    assert {NAMES[index].decode() for index in (0, 2, 6, 16)} | {"MARK\\x00a"} <= labels


def test_bench_as_text_and_json(model):
    assert "MARK" in printed("bench", model, "--runs", "1", "--profile")[0]
    steps = json.loads(printed("bench", model, "--runs", "1", "--profile", "--json")[0])["profile"]["steps"]
    assert {node for step in steps for node in step["nodes"]} == set(NODES)


@pytest.mark.parametrize("target", ["cpu", "gfx942", "sm_90"])
def test_the_source_does_not_depend_on_names(model, target):
    source = printed("inspect", model, "--source", "--arch", target)[0]
    assert "__global__" in source
    assert source == printed("inspect", write_model("plain", hostile=False), "--source", "--arch", target)[0]


def test_compile_keeps_them_in_plan_json_and_from_the_compiler(model, monkeypatch):
    spy = Path("spy").absolute()
    spy.write_text(
        '#!/bin/sh\nfor word; do echo "$word"; case $word in *.cpp) cat "$word";; esac; done >>seen\nexec c++ "$@"\n'
    )
    spy.chmod(0o700)
    monkeypatch.setenv("REPRISE_CXX", str(spy))
    monkeypatch.setenv("REPRISE_CACHE_DIR", "cache")
    printed("compile", model, "-o", "plan")
    seen = Path("seen").read_bytes()
    assert b"__global__" in seen
    assert b"MARK" not in seen
    plan = json.loads(Path("plan/plan.json").read_bytes())
    assert [output["name"] for output in plan["outputs"]] == [as_json(name) for name in NAMES]
    assert {path.name for path in Path("plan").iterdir()} == {
        "plan.json",
        plan["constants"],
        plan["services"],
        *plan["modules"],
    }


def unknown_operator(graph, name):
    graph.node[0].op_type = name


def missing_input(graph, name):
    graph.node[0].input[1] = f"absent {name}"


def index_out_of_range(graph, name):
    graph.node[0].op_type, graph.node[0].name = "Gather", name


@pytest.mark.parametrize("spoil", [unknown_operator, missing_input, index_out_of_range])
def test_an_error_shows_the_whole_name_as_text(spoil):
    model = parse("(float[1] x) => (float[1] y) <int64[1] i = {7}> { y = Add(x, i) }")
    spoil(model.graph, stand_in(len(NAMES)))
    onnx.save(model, "model.onnx")
    put_names_into(Path("model.onnx"))
    _, err = printed("run", "model.onnx", status=1)
    assert all(line.startswith(("reprise: ", "  ")) for line in err.splitlines())
    assert "MARK\\x1b]0;title" in err.partition("reprise: error: ")[2]
    assert "MARK größe 名" in err.partition("reprise: error: ")[2]
