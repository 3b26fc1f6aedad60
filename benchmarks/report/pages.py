"""Puts a run's figures into the README and the docs, between the marks <!-- benchmark: NAME --> and <!-- end -->."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from .chart import chart
from .results import VERSION, Json
from .runs import merged
from .tables import TABLES
from .verdicts import verdicts, wrong_results

PAGES = ("README.md", "docs/performance.md")
CHART, FIGURES = "docs/benchmark.svg", "docs/benchmark.json"
MARKS = re.compile(r"(<!-- benchmark: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: str, parts: dict[str, str]) -> str:
    return MARKS.sub(lambda mark: f"{mark[1]}\n{parts[mark[2]] or 'Not measured.'}\n\n{mark[3]}", page)


def publish(run: Json, root: Path, groups: Sequence[str] = ()) -> list[str]:
    """Replaces the figures of these groups, or else of all that the run measured in whole. Returns their names."""
    if not isinstance(run, dict) or run.get("version") != VERSION or "groups" not in run:
        raise ValueError("this is not a file that scripts/benchmark wrote")
    chosen = list(groups or run["measured"])
    data = merged(json.loads((root / FIGURES).read_bytes()), run, chosen)
    if faults := wrong_results(data):
        raise ValueError(f"the run has wrong results: {'; '.join(faults)}")
    if not (picture := chart(data)):
        raise ValueError("the run timed none of the six models on both sides")
    parts = {name: write(data) for name, write in TABLES.items()}
    parts["chart"] = f"![Reprise and PyTorch on the six tuned models]({CHART})"
    files = {page: filled((root / page).read_text(encoding="utf-8"), parts) for page in PAGES}
    figures = {**data, "verdicts": verdicts(data)}
    for name, content in {**files, CHART: picture, FIGURES: json.dumps(figures, indent=1) + "\n"}.items():
        (root / name).write_text(content, encoding="utf-8")
    return chosen
