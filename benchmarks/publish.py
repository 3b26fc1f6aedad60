"""Puts the figures of a benchmark run into the README and the docs. Groups that it did not measure keep theirs."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from benchmarks.report.pages import publish
else:  # Run by its file name, as docs/performance.md shows.
    from report.pages import publish


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="as scripts/benchmark writes it")
    parser.add_argument("groups", nargs="*", help="default: every group that the run measured in whole")
    options = parser.parse_args()
    path = options.json
    try:
        groups = publish(json.loads(path.read_bytes()), Path(__file__).resolve().parents[1], options.groups)
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: error: '{path}': {error}")
    print(f"Published {', '.join(groups)}.")


if __name__ == "__main__":
    main()
