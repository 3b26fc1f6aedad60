"""ONNX's own cases, through `reprise check`."""

import re

import onnx
import pytest

from tests.support.cases.node_cases import LISTS, check_node_cases, excuses, required_cases
from tests.support.comparing import DEVICE

PARTS = 12
# Operators whose threads cooperate: those with a reduction, a scan, a sort or a matmul.
COOPERATIVE = re.compile(
    "Reduce|Arg|[sS]oftmax|Hardmax|Normalization|LRN|Loss|Pool|Unpool|Cum|TopK|Unique|NonZero|Compress|NonMax|Scatter|"
    "MatMul|Gemm|Einsum|Conv|Attention|RNN|GRU|LSTM|DFT|STFT|RoiAlign|DynamicQuantize|Resize|Upsample|GridSample"
)


def part_of(names, part):
    return names[len(names) * part // PARTS : len(names) * (part + 1) // PARTS]


def cooperates(graph):
    inner = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return any(COOPERATIVE.search(node.op_type) for node in graph.node) or any(map(cooperates, inner))


@pytest.fixture(scope="session")
def cooperative_cases(node_cases):
    return [name for name in required_cases() if cooperates(onnx.load(node_cases / name / "model.onnx").graph)]


def test_few_cases_are_excused_and_each_has_a_reason():
    listed = (LISTS / "required.txt").read_text().split()
    assert len(set(listed)) == 1462
    assert len(excuses()) <= 10
    assert all(name in listed and reason for name, reason in excuses().items())


@pytest.mark.parametrize("part", range(PARTS))
def test_required_cases_pass(node_cases, part):
    assert check_node_cases(node_cases, part_of(required_cases(), part), DEVICE) == {}


@pytest.mark.parametrize("device", ["cpu:gfx942", "cpu:gfx1151"])
@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("expanded", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_cooperative_cases_pass_at_each_wave_size(node_cases, cooperative_cases, device, part, expanded):
    """An expanded case repeats another one, with its operator written out in simpler ones."""
    names = part_of([name for name in cooperative_cases if ("_expanded" in name) == expanded], part)
    assert names
    assert check_node_cases(node_cases, names, device) == {}
