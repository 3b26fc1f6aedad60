"""Sums a folder of test results: JUnit files, and the steps.txt in which the scripts record each step's outcome."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

Result = tuple[str, str]
"""An outcome ("passed", "failed" or "skipped"), and what had it."""


def junit_results(path: Path) -> Iterator[Result]:
    for case in ElementTree.parse(path).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            yield "failed", name
        elif (skip := case.find("skipped")) is not None:
            # GoogleTest puts the source position on a line before the reason.
            reason = skip.get("message", "").strip().rpartition("\n")[2]
            yield "skipped", f"{case.get('classname')}: {reason}"
        elif case.get("status") == "notrun":
            yield "skipped", f"{name}: disabled"
        else:
            yield "passed", name


def step_results(path: Path) -> Iterator[Result]:
    """A step that passed is no test. One that failed counts, because a crashed program writes no JUnit file."""
    for line in path.read_text().splitlines():
        outcome, _, text = line.partition(" ")
        if outcome != "passed":
            yield outcome, text


def main(folder: Path) -> int:
    results = [result for path in sorted(folder.rglob("*.xml")) for result in junit_results(path)]
    results += step_results(folder / "steps.txt")
    for wanted in ("skipped", "failed"):
        for text, count in Counter(text for outcome, text in results if outcome == wanted).items():
            print(f"{wanted.upper()} {text}" + (f" ({count} times)" if count > 1 else ""))
    totals = Counter(outcome for outcome, _ in results)
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
