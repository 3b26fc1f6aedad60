"""Puts the figures of a benchmark run into the README and the docs."""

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
    path = parser.parse_args().json
    try:
        publish(json.loads(path.read_bytes()), Path(__file__).resolve().parents[1])
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: error: '{path}': {error}")


if __name__ == "__main__":
    main()
