"""A short run of the random-graph fuzzer, and a check that it reports a wrong result."""

import subprocess
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest

from tests.support.case_runner import check_cases
from tests.support.comparing import DEVICE
from tests.support.fuzzing import fuzz
from tests.support.fuzzing.edge_graphs import EdgeGraph
from tests.support.fuzzing.random_graphs import draw, joined, supported_operators
from tests.support.fuzzing.resizing import write_resized
from tests.support.interpreter import module_command
from tests.support.onnx_cases import read_data_sets
from tests.support.open_shapes import check_orders


def run_fuzz(first, count, device, *more):
    options = ["--first", str(first), "--count", str(count), "--device", device, "--jobs", "1", *more]
    command = module_command("tests.support.fuzzing.fuzz", "--failures", Path.cwd() / "failed-graphs", *options)
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, f"{count} passed, 0 failed\n"), run.stderr


@pytest.mark.parametrize(("first", "count", "device"), [(0, 100, DEVICE), (100, 20, "cpu:gfx942")])
def test_random_graphs_agree(first, count, device):
    run_fuzz(first, count, device)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(200, 1200, 200))
def test_more_random_graphs_agree(first):
    run_fuzz(first, 200, DEVICE)


@pytest.mark.parametrize(("first", "count", "device"), [(0, 40, DEVICE), (40, 8, "cpu:sm_90"), (48, 8, "cpu:gfx942")])
def test_graphs_of_edge_cases_agree(first, count, device):
    run_fuzz(first, count, device, "--edges")


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 500, 100))
def test_more_graphs_of_edge_cases_agree(first):
    run_fuzz(first, 100, DEVICE, "--edges")


@pytest.mark.parametrize(("first", "count", "device"), [(0, 20, DEVICE), (100, 4, "cpu:sm_90")])
def test_random_graphs_agree_at_several_shapes(first, count, device):
    run_fuzz(first, count, device, "--open")


@pytest.mark.parametrize(("first", "count", "device"), [(0, 4, DEVICE), (40, 1, "cpu:gfx942")])
def test_graphs_of_edge_cases_agree_at_several_shapes(first, count, device):
    run_fuzz(first, count, device, "--open", "--edges")


@pytest.mark.slow
@pytest.mark.parametrize(("count", "kind"), [(200, []), (40, ["--edges"])])
def test_more_graphs_agree_at_several_shapes(count, kind):
    run_fuzz(200, count, DEVICE, "--open", *kind)


def test_most_graphs_are_resized_and_many_are_emptied():
    operators = supported_operators()
    cases = [read_data_sets(write_resized(draw(20 * each, operators), Path(str(each)))) for each in range(60)]
    assert sum(len(sets) > 1 for sets in cases) >= 48
    assert sum(len(sets) >= 8 for sets in cases) >= 30
    assert sum(any(x.size == 0 for x in sets[-1].inputs.values()) for sets in cases) >= 30


def test_a_wrong_result_at_a_later_shape_is_reported():
    graph = EdgeGraph(0, across_buckets=True)
    wrong = next(iter(graph.outputs.values()))
    wrong.runs[2] = wrong.runs[2][None]
    report = check_orders(graph.write(Path("case")), "cpu", 0, 0)
    assert (list(report.wrong_sets), report.faults) == ([2], [])


def test_graphs_of_edge_cases_are_large_and_mostly_numbers():
    graphs = [EdgeGraph(number) for number in range(200)]
    assert all(30 <= len(each.graph.model(each.outputs).graph.node) <= 100 for each in graphs)
    values = np.concatenate([run.astype(float).ravel() for each in graphs for run in each.pool[-1].runs])
    assert 0.8 < np.isfinite(values).mean() < 1


def test_a_number_decides_its_graph():
    first, again, other = (joined([draw(number, supported_operators())], fused=False).model() for number in (7, 7, 8))
    assert first == again != other


def test_a_wrong_graph_is_saved_alone(monkeypatch):
    def draw_wrongly(number, operators):
        draft = draw(number, operators)
        if number == 1:
            draft.results[-1].array = draft.results[-1].array[None]
        return draft

    monkeypatch.setattr(fuzz, "draw", draw_wrongly)
    options = Namespace(device="cpu", failures=Path("saved"))
    assert fuzz.check_batch([0, 1], supported_operators(), options)[0] == 1
    saved = sorted(Path("saved").iterdir())
    assert [case.name for case in saved] == ["graph_1_fused", "graph_1_unfused"]
    assert list(check_cases(saved, "cpu")) == saved
