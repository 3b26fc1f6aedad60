"""Compares Reprise with ONNX Runtime on seeded random graphs: fused and unfused, each replayed and as plain launches.

With --edges the graphs are those of edge_graphs.py. With --open their inputs have open extents, and each runs at
several shapes in one session, in two orders. A graph that fails is saved alone, as a case for `reprise check`.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

import onnx

from tests.support.case_runner import check_cases
from tests.support.fuzzing.edge_graphs import EdgeGraph
from tests.support.fuzzing.random_graphs import BATCH, Operators, draw, joined, supported_operators
from tests.support.fuzzing.resizing import write_resized
from tests.support.onnx_cases import read_data_sets, write_case
from tests.support.onnx_graph import declare
from tests.support.open_shapes import check_orders
from tests.support.paths import CORES
from tests.support.recipes.draft import Draft


def saving_failures(cases: Sequence[Path], options: argparse.Namespace) -> list[str]:
    return [
        f"{shutil.copytree(case, options.failures / case.name, dirs_exist_ok=True)}: {fault}"
        for case, fault in check_cases(cases, options.device).items()
    ]


def faults_of(drafts: Sequence[Draft], name: str, options: argparse.Namespace) -> list[str]:
    """Checks the graphs together as one model, and saves each variant of it that fails."""
    tolerance = drafts[0].tolerance
    with tempfile.TemporaryDirectory() as temporary:
        cases = [
            joined(drafts, form == "fused").write(Path(temporary, f"{name}_{form}"), rtol=tolerance, atol=tolerance)
            for form in ("fused", "unfused")
        ]
        return saving_failures(cases, options)


def check_edges(numbers: list[int], options: argparse.Namespace) -> tuple[int, list[str]]:
    with tempfile.TemporaryDirectory() as temporary:
        faults = saving_failures([EdgeGraph(each).write(Path(temporary, f"edges_{each}")) for each in numbers], options)
    return len(faults), faults


def check_batch(numbers: list[int], operators: Operators, options: argparse.Namespace) -> tuple[int, list[str]]:
    """Returns how many of these graphs fail, and their errors."""
    drafts = [draw(number, operators) for number in numbers]
    name = f"graphs_{numbers[0]}_to_{numbers[-1]}"
    together = faults_of(drafts, name, options)
    if not together:
        return 0, []
    alone = [faults_of([draft], f"graph_{number}", options) for number, draft in zip(numbers, drafts, strict=True)]
    if not any(alone):
        return len(numbers), together
    for saved in options.failures.glob(f"{name}_*"):
        shutil.rmtree(saved)
    return sum(map(bool, alone)), [fault for faults in alone for fault in faults]


def is_refused_with_fixed_shapes(case: Path, number: int, tolerance: float, device: str) -> bool:
    """Whether one data set of a case is refused also by a model that declares its shapes."""
    model, data_set = onnx.load(case / "model.onnx"), read_data_sets(case)[number]
    for declared in model.graph.input:
        declared.CopyFrom(declare(declared.name, data_set.inputs[declared.name]))
    write_case(fixed := case.parent / f"fixed_{number}", model, [data_set], rtol=tolerance, atol=tolerance)
    report = check_orders(fixed, device, tolerance, tolerance)
    return report.refuses(0) and not report.faults


def open_faults(number: int, operators: Operators, options: argparse.Namespace) -> list[str]:
    with tempfile.TemporaryDirectory() as temporary:
        if options.edges:
            case, tolerance = EdgeGraph(number, across_buckets=True).write(Path(temporary, f"open_edges_{number}")), 0.0
        else:
            draft = draw(number, operators)
            case, tolerance = write_resized(draft, Path(temporary, f"open_graph_{number}")), draft.tolerance
        report = check_orders(case, options.device, tolerance, tolerance)
        faults = report.faults
        for index, fault in report.wrong_sets.items():
            # Set 0 has the shapes that the recipes drew. Resizing may give others that only the reference accepts.
            may_be_invalid = not options.edges and index != 0 and report.refuses(index)
            if may_be_invalid and is_refused_with_fixed_shapes(case, index, tolerance, options.device):
                print(f"{case.name}: set aside as an invalid shape: {fault}", file=sys.stderr)
            else:
                faults.append(fault)
        if not faults:
            return []
        return [f"{shutil.copytree(case, options.failures / case.name, dirs_exist_ok=True)}: {faults[0]}"]


def check_open(numbers: list[int], operators: Operators, options: argparse.Namespace) -> tuple[int, list[str]]:
    """Each graph is a model of its own, since one graph's guards would keep the others from reusing a plan."""
    faults = [fault for number in numbers for fault in open_faults(number, operators, options)]
    return len(faults), faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default=os.environ.get("REPRISE_DEVICE") or "cpu")
    parser.add_argument("--edges", action="store_true", help="aim at ties, infinities, masks, cuts and later runs")
    parser.add_argument("--open", action="store_true", help="run each graph at several shapes, in two orders")
    parser.add_argument("--first", type=int, default=0, help="the first graph's number, which is its seed")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--failures", type=Path, default=Path("failed-graphs"), help="where to save them")
    options = parser.parse_args()
    if options.first < 0 or options.count < 1 or options.jobs < 1:
        parser.error("--first must be 0 or more, and --count and --jobs 1 or more")
    on_recipes = partial(check_open if options.open else check_batch, operators=supported_operators())
    check = check_edges if options.edges and not options.open else on_recipes
    numbers = range(options.first, options.first + options.count)
    batches = [list(batch) for _, batch in groupby(numbers, lambda number: number if options.open else number // BATCH)]
    failed = 0
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for count, faults in pool.map(partial(check, options=options), batches):
            failed += count
            for fault in faults:
                print(f"FAIL {fault}", flush=True)
    print(f"{options.count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
