"""Compares Reprise with ONNX Runtime on seeded random graphs: fused and unfused, each replayed and as plain launches.

With --edges the graphs are those of edge_graphs.py. A graph that fails is saved alone, as a case for `reprise check`.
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

from tests.support.case_runner import check_cases
from tests.support.fuzzing.edge_graphs import EdgeGraph
from tests.support.fuzzing.random_graphs import BATCH, Operators, draw, joined, supported_operators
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default=os.environ.get("REPRISE_DEVICE") or "cpu")
    parser.add_argument("--edges", action="store_true", help="aim at ties, infinities, masks, cuts and later runs")
    parser.add_argument("--first", type=int, default=0, help="the first graph's number, which is its seed")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--failures", type=Path, default=Path("failed-graphs"), help="where to save them")
    options = parser.parse_args()
    if options.first < 0 or options.count < 1 or options.jobs < 1:
        parser.error("--first must be 0 or more, and --count and --jobs 1 or more")
    check = check_edges if options.edges else partial(check_batch, operators=supported_operators())
    numbers = range(options.first, options.first + options.count)
    batches = [list(batch) for _, batch in groupby(numbers, lambda number: number // BATCH)]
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
