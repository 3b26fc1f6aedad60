"""Checks a graph at many sizes in one session: its results, and how many plans it takes."""

from collections.abc import Callable, Sequence

import numpy as np

from tests.support.comparing import DEVICE, new_folder
from tests.support.onnx_cases import DataSet, write_case
from tests.support.onnx_graph import Graph
from tests.support.open_shapes import Report, check_orders, open_extents


def check_sizes(
    build: Callable[..., object],
    sizes: Sequence[int | tuple[int, ...]],
    plans: int,
    device: str = DEVICE,
    tolerance: float = 1e-4,
    opset: int = 21,
) -> Report:
    """`build(graph, *size)` adds the same nodes for each size. The inputs' extents that differ become open."""
    graphs = [Graph(opset) for _ in sizes]
    for graph, size in zip(graphs, sizes, strict=True):
        build(graph, *np.atleast_1d(size).tolist())
    sets = [DataSet(graph.inputs, graph.results()) for graph in graphs]
    model = graphs[0].model()
    shapes = {name: [each.inputs[name].shape for each in sets] for name in sets[0].inputs}
    open_extents(
        model,
        {
            name: ["" if len(set(axis)) > 1 else None for axis in zip(*each, strict=True)]
            for name, each in shapes.items()
        },
    )
    write_case(folder := new_folder(), model, sets)
    report = check_orders(folder, device, tolerance, tolerance)
    assert not report.faults, report.faults
    assert not report.wrong_sets, report.wrong_sets
    assert len(report.plans) == plans, "\n".join(report.plans)
    return report
