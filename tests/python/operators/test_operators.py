"""What `reprise ops` claims is true: each operator runs in each operator set and type, as ONNX Runtime runs it."""

from contextlib import suppress
from functools import cache

import onnx
import pytest

from tests.support.comparing import DEVICE, check_folder, inspect, new_folder
from tests.support.fuzzing.random_graphs import joined
from tests.support.models.sequences import SEQUENCE_OPERATORS
from tests.support.onnx_graph import Graph
from tests.support.operator_table import MANUAL, current_manual, listed_operators
from tests.support.recipes import RECIPES
from tests.support.recipes.draft import Draft
from tests.support.recipes.oracle import TYPES, UnfitError, schema_of
from tests.support.recipes.step import Step

NEWEST = 29
TOLERANCES = {"f16": 1e-2, "bf16": 6e-2}
# ONNX Runtime has no kernel for it. test_experts.py compares it with its formula, in its one type and version.
WITHOUT_RECIPE = {"com.amd.QMoE"}
# A recipe's values are tensors. test_sequences.py runs these in each type, and test_float8.py has the type f8.
WITHOUT_RECIPE |= set(SEQUENCE_OPERATORS)
CUTTING = ["Compress", "NonMaxSuppression", "NonZero", "Unique"]


@cache
def claims():
    return [each for each in listed_operators() if each.operator not in WITHOUT_RECIPE]


def draw(operator, opset, type_name, seed, empty=False):
    """Draws a graph of one node. Returns None if no attempt is valid."""
    recipe = RECIPES[operator]
    prefix = f"{operator}_{opset}_{type_name}_{seed}_"
    types = [TYPES[name] for name in (type_name, "f32", "i32", "bool")]
    for attempt in range(300):
        draft = Draft(Graph(opset, prefix), f"{prefix}{attempt}", TOLERANCES.get(type_name, 2e-4), types)
        with suppress(UnfitError):
            recipe.cook(Step(draft, operator, recipe.new_data(draft, TYPES[type_name], 200, empty)))
            return draft
    return None


def require_all(drafts):
    missing = [name for name, draft in drafts.items() if not draft]
    assert not missing, f"no valid node was drawn for {missing}"


def write(drafts):
    require_all(drafts)
    tolerance = max(draft.tolerance for draft in drafts.values())
    return joined(list(drafts.values()), fused=True).write(new_folder(), rtol=tolerance, atol=tolerance)


def draw_plainly(support, opset, seed, empty=False):
    """Draws a node in the most common type that this operator set allows."""
    types = [name for name in ("f32", "i32", "u8", "i8", "bool") if name in support.types.split(",")]
    return next(filter(None, (draw(support.operator, opset, name, seed, empty) for name in types)), None)


def is_new_in(support, opset):
    """Whether this is the first operator set with this version of the operator."""
    if support.domain != "ai.onnx" or not onnx.defs.has(support.name):
        return opset == (min(support.versions[-1], 21) if support.domain == "ai.onnx" else 21)
    return opset in support.versions and schema_of(support.name, opset).since_version == opset


def drafts_of_opset(opset, seeds):
    chosen = [each for each in claims() if is_new_in(each, opset)]
    return {(each.operator, seed): draw_plainly(each, opset, seed) for each in chosen for seed in seeds}


def drafts_of_type(type_name, seed=0):
    """Draws each operator in this type, in the newest operator set that ONNX Runtime supports."""
    drafts = {}
    for each in claims():
        if type_name in each.types.split(","):
            opsets = [26, NEWEST] if each.domain != "ai.onnx" else [min(each.versions[-1], 26), each.versions[-1]]
            draws = (draw(each.operator, opset, type_name, seed) for opset in opsets)
            drafts[each.operator] = next(filter(None, draws), None)
    require_all(drafts)
    opsets = sorted({draft.graph.opset for draft in drafts.values()})
    return [{name: draft for name, draft in drafts.items() if draft.graph.opset == opset} for opset in opsets]


def test_manual_is_current():
    assert MANUAL.read_text() == current_manual(), "run tests/support/operator_table.py"


def test_required_operators_are_listed(data):
    rows = [line.split("\t") for line in (data / "notes/operators.tsv").read_text().splitlines()[1:]]
    listed = {(each.domain, each.name): each for each in listed_operators()}
    assert len(rows) == 187
    assert [row[:2] for row in rows if (row[0], row[1]) not in listed] == []
    for domain, name, opsets, constraints, _ in rows:
        support = listed[domain, name]
        if opsets[0].isdigit():
            assert {int(each) for each in opsets.split("-")} <= set(support.versions), name
        if constraints.startswith("T="):
            types = set(constraints.removeprefix("T=").partition(";")[0].split(",")) - {"string"}
            assert types <= set(support.types.split(",")), name


def test_every_operator_set_from_7_is_listed():
    for each in claims():
        if each.domain == "ai.onnx" and onnx.defs.has(each.name):
            assert each.versions[0] <= 7 or not onnx.defs.has(each.name, each.versions[0] - 1), each.name
            assert each.versions[-1] == NEWEST or schema_of(each.name, each.versions[-1] + 1).deprecated, each.name


@pytest.mark.parametrize("opset", range(1, NEWEST + 1))
@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 13), marks=pytest.mark.slow)], ids=["one", "many"])
def test_each_version_of_each_operator(opset, seeds):
    if drafts := drafts_of_opset(opset, seeds):
        check_folder(write(drafts), DEVICE)
    else:
        assert opset == 3


@pytest.mark.parametrize("type_name", TYPES)
def test_each_type_lowers(type_name):
    for drafts in drafts_of_type(type_name):
        # `inspect` would compile and run the whole model to get past a cut, so operators that cut are checked apart.
        if cutting := {name: drafts.pop(name) for name in CUTTING if name in drafts}:
            check_folder(write(cutting), DEVICE)
        if drafts:
            assert inspect(write(drafts), "--arch", "cpu")["segments"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("type_name", TYPES)
def test_each_type_of_each_operator(type_name, seed):
    for drafts in drafts_of_type(type_name, seed):
        check_folder(write(drafts), DEVICE)


@pytest.mark.parametrize("opset", [12, 21])
def test_empty_tensors(opset):
    chosen = [each for each in claims() if RECIPES[each.operator].takes_empty and opset in each.versions]
    drafts = {each.operator: draw_plainly(each, opset, 0, empty=True) for each in chosen}
    check_folder(write(drafts), DEVICE)
