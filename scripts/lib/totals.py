"""Sums a folder of test results: JUnit files, and the steps.txt in which the scripts record each step's outcome."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

Result = tuple[str, str]
"""An outcome ("passed", "failed" or "skipped"), and what had it."""

# The line that ends one GoogleTest case. Before a skip stands its reason.
GTEST_CASE = re.compile(r"^(?:(.+)\n+)?\[ +(OK|FAILED|SKIPPED) +\] (.+) \(\d+ ms\)$", re.MULTILINE)


def gtest_results(run: str, output: str) -> Iterator[Result]:
    for line_before, verdict, name in GTEST_CASE.findall(output):
        if verdict == "SKIPPED":
            yield "skipped", f"{run}: {line_before}"
        else:
            yield "passed" if verdict == "OK" else "failed", f"{run}: {name}"


def junit_results(path: Path) -> Iterator[Result]:
    """To CTest a run of a GoogleTest program is one test, so its cases are read from what it printed."""
    for case in ElementTree.parse(path).iter("testcase"):
        group, name = case.get("classname", ""), case.get("name", "")
        inner = list(gtest_results(name, case.findtext("system-out", "")))
        yield from inner
        if case.find("failure") is not None or case.find("error") is not None:
            if all(outcome != "failed" for outcome, _ in inner):
                yield "failed", f"{group}: {name}"
        elif (skip := case.find("skipped")) is not None:
            yield "skipped", f"{group}: {skip.get('message')}"
        elif "Running 0 tests" in case.findtext("system-out", ""):
            yield "failed", f"{name}: its filter matches no test"
        elif not inner:
            yield "passed", name


def step_results(path: Path) -> Iterator[Result]:
    """A step that passed is no test. One that failed counts, because it may have left no JUnit file."""
    for line in path.read_text().splitlines():
        outcome, _, text = line.partition(" ")
        if outcome != "passed":
            yield outcome, text


def main(folder: Path) -> int:
    results = [result for path in sorted(folder.glob("*.xml")) for result in junit_results(path)]
    results += step_results(folder / "steps.txt")
    for wanted in ("skipped", "failed"):
        for text, count in Counter(text for outcome, text in results if outcome == wanted).items():
            print(f"{wanted.upper()} {text}" + (f" ({count} times)" if count > 1 else ""))
    totals = Counter(outcome for outcome, _ in results)
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
