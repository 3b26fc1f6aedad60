"""Draws the latency distributions in reports of `reprise-audio bench --json` as SVG, on standard output."""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 70, 560, 50, 310
LEAST_US, MOST_US = 20, 2000
NINES = 4.5
"""The x axis counts nines of the percentile (2 is 99%). A report's curve has ten points for each nine."""
COLOURS = ["#0b62c4", "#c4570b", "#1b8a4b", "#7a3fb8"]


def height_of(microseconds: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * math.log(max(microseconds, LEAST_US) / LEAST_US, MOST_US / LEAST_US)


def place_of(nines: float) -> float:
    return LEFT + (RIGHT - LEFT) * nines / NINES


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def line(points: list[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def chart(reports: dict[str, Any]) -> str:
    first = next(iter(reports.values()))
    parts = [text(LEFT, 20, f"Time of a callback of {first['block']} samples on {first['device']}, by percentile")]
    for time in (20, 50, 100, 200, 500, 1000):
        y = height_of(time)
        parts += [line([(LEFT, y), (RIGHT, y)], "#ddd"), text(LEFT - 6, y, f"{time} µs", "end")]
    for nines, label in ((math.log10(2), "50"), (1, "90"), (2, "99"), (3, "99.9"), (4, "99.99")):
        x = place_of(nines)
        parts += [line([(x, TOP), (x, BOTTOM)], "#ddd"), text(x, BOTTOM + 14, f"{label}%", "middle")]
    y = height_of(first["deadline_us"])
    parts += [line([(LEFT, y), (RIGHT, y)], "#222"), text(RIGHT + 8, y, "the deadline")]
    for (name, report), colour in zip(reports.items(), COLOURS, strict=False):
        curve = report["graph"]["curve_us"][: int(10 * NINES) + 1]
        parts.append(line([(place_of(step / 10), height_of(time)) for step, time in enumerate(curve)], colour, 2))
        parts.append(text(LEFT + 8, height_of(report["graph"]["p50_us"]) - 12, name, colour=colour))
    frame = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 340" font-family="sans-serif" font-size="13">'
    return "\n".join([frame, '<rect width="660" height="340" fill="#fff"/>', *parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, nargs="+", help="up to four; a file's name labels its curve")
    paths = parser.parse_args().reports
    if len(paths) > len(COLOURS):
        parser.error(f"there are colours for {len(COLOURS)} reports")
    print(chart({path.stem: json.loads(path.read_bytes()) for path in paths}))


if __name__ == "__main__":
    main()
