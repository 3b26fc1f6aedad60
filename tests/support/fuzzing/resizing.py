"""Finds other shapes for the inputs of a random graph, and its results for them.

A recipe draws a node for one shape. Which extents may change, and which must change together, is found by trying: a
shape is valid if every node's reference accepts it.
"""

import multiprocessing
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.support.fuzzing.random_graphs import joined
from tests.support.onnx_cases import Array, DataSet, write_case
from tests.support.open_shapes import EDGES, extents_around, open_extents
from tests.support.recipes.draft import DISTURBANCES, MOST_ELEMENTS, Draft, Value
from tests.support.recipes.oracle import UnfitError

MOST_GROUPS = 3

Axis = tuple[Value, int]
"""An axis of an input."""
Group = list[Axis]
"""Axes that have the same extent in every run."""
Run = dict[str, Array]
"""Every input and result, by name."""


def inputs_of(draft: Draft) -> list[Value]:
    return [each for each in dict.fromkeys(draft.read) if each.name in draft.graph.inputs]


def resized_input(draft: Draft, value: Value, shape: list[int]) -> Value:
    if np.prod(shape) > MOST_ELEMENTS:
        raise UnfitError("an input is too large")
    array = value.array
    if value.within:
        array = draft.draw(shape, array.dtype, *value.within)
    # Indices, boxes and the like have a structure. Repeating their slices keeps it.
    for axis, extent in enumerate(shape):
        if array.shape[axis] != extent:
            array = array.take(draft.numbers.integers(0, array.shape[axis], extent), axis)
    return Value(value.name, array, [array] * len(DISTURBANCES), value.is_data)


def resized(draft: Draft, groups: list[Group], extents: list[int]) -> Run | None:
    """The run in which each group has its extent, with new data. None if there is no result to compare with."""
    wanted = {axis: extent for group, extent in zip(groups, extents, strict=True) for axis in group}
    # NumPy raises ValueError for shapes that do not fit.
    with suppress(UnfitError, ValueError), warnings.catch_warnings(action="ignore"):
        values = {
            each.name: resized_input(draft, each, [wanted.get((each, i), old) for i, old in enumerate(each.shape)])
            for each in inputs_of(draft)
        }
        for node in draft.nodes:
            operands = [values.get(each.name, each) if each else None for each in node.operands]
            results = draft.compute(operands, node.oracle, node.exact)
            values |= {old.name: new for old, new in zip(node.results, results, strict=True)}
        return {name: value.array for name, value in values.items()}
    return None


def movable_groups(draft: Draft) -> list[Group]:
    """The axes that can change alone, and of the others those that can change together with all of their extent."""
    by_extent: dict[int, Group] = {}
    for value in inputs_of(draft):
        for axis, extent in enumerate(value.shape):
            by_extent.setdefault(extent, []).append((value, axis))

    def moves(group: Group, extent: int) -> bool:
        return any(resized(draft, [group], [other]) is not None for other in (extent + 1, 4 if extent != 4 else 8))

    groups = []
    for extent, axes in by_extent.items():
        alone = [axis for axis in axes if moves([axis], extent)]
        rest = [axis for axis in axes if axis not in alone]
        # An axis of 1 may broadcast against others, which then cannot all change. One of them is enough.
        groups += [[axis] for axis in (alone[:1] if extent == 1 else alone)]
        if len(rest) > 1 and moves(rest, extent):
            groups.append(rest)
    return groups


def loosen(draft: Draft) -> list[Group]:
    """Changes the graph, if need be, until some extents can change. Returns their groups."""
    if movable := movable_groups(draft):
        return movable
    # Weights tie the extents that they meet, so they become inputs.
    weights = [each.name for each in draft.read if each.within and each.name in draft.graph.constants]
    draft.graph.inputs |= {name: draft.graph.constants.pop(name) for name in dict.fromkeys(weights)}
    # A node such as a Reshape to a constant shape ties them all, so the graph ends before it.
    while not (movable := movable_groups(draft)) and len(draft.nodes) > 1 and any(x.shape for x in inputs_of(draft)):
        draft.nodes.pop()
        draft.graph.nodes.pop()
        draft.results = [each for node in draft.nodes for each in node.results]
        draft.read = [each for node in draft.nodes for each in node.operands if each]
    return movable


def resized_runs(draft: Draft) -> list[Run]:
    """The runs of `extents_around` that are valid. Smaller and fewer extents are tried until most are."""
    movable = loosen(draft)
    groups = draft.random.sample(movable, min(len(movable), MOST_GROUPS))
    best: list[Run] = []
    edge = draft.random.choice(EDGES)
    while groups and len(best) < 6:
        tried = [resized(draft, groups, each) for each in extents_around(edge, len(groups), draft.random)]
        best = max(best, [run for run in tried if run is not None], key=len)
        if edge > 8:
            edge = 8
        else:
            groups.pop()
    return best


def write_runs(draft: Draft, folder: Path, runs: list[Run]) -> None:
    """Writes a case whose first data set is the draft's own."""
    graph = joined([draft], fused=draft.random.random() < 0.7)
    model = graph.model()
    runs = [graph.inputs | graph.results(), *(graph.inputs | run for run in runs)]
    sets = [
        DataSet(*({each.name: run[each.name] for each in ends} for ends in (model.graph.input, model.graph.output)))
        for run in runs
    ]
    # Exporters leave extents unnamed, or give one name to extents that only happened to be equal.
    opens_all, has_names = not runs[1:] or draft.random.random() < 0.3, draft.random.random() < 0.5
    names = {
        name: [
            (f"n{extents[0]}" if has_names else "") if opens_all or len(set(extents)) > 1 else None
            for extents in zip(*(each.inputs[name].shape for each in sets), strict=True)
        ]
        for name in sets[0].inputs
    }
    open_extents(model, names)
    # What a Scan's body declares is true only of the first run, and a Scan of no steps would take its shape from that.
    for scan in (node for node in model.graph.node if node.op_type == "Scan"):
        for output in (each for attribute in scan.attribute for each in attribute.g.output):
            output.type.tensor_type.ClearField("shape")
    write_case(folder, model, sets, rtol=draft.tolerance, atol=draft.tolerance)


def write_resized(draft: Draft, folder: Path) -> Path:
    """Writes the graph as a case with open extents, and a data set for each of several shapes."""
    # ONNX Runtime does not check every shape, and may crash on a wrong one.
    child = multiprocessing.get_context("fork").Process(target=lambda: write_runs(draft, folder, resized_runs(draft)))
    child.start()
    child.join()
    if child.exitcode is None or child.exitcode > 0:
        raise RuntimeError(f"could not resize {folder.name}")
    if child.exitcode < 0:
        shutil.rmtree(folder, ignore_errors=True)
        write_runs(draft, folder, [])
    return folder
