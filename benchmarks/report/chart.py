"""The six models as an SVG chart: bars for p50, ticks for p99, and the other figures beside them."""

from collections.abc import Callable
from html import escape
from typing import Any

from .results import Json
from .runs import run_of
from .tables import TIME, cases_of, cell, ours, peer
from .verdicts import MIB, RATIO, found, peer_mode, speed_up

WIDTH, TOP, ROW, GAP = 900, 76, 19, 12
BAR_LEFT, BAR_WIDTH, COLUMN = 200, 290, 68
OUR_COLOUR, PEER_COLOUR = "#0b62c4", "#8a8f98"

Figure = Callable[[Json], Any]
# Each column's heading, its format string, and where Reprise's and PyTorch's figures are in the JSON.
COLUMNS: list[tuple[str, str, Figure, Figure]] = [
    ("p50 µs", TIME, lambda model: ours(model)["replay"]["p50_us"], lambda model: peer(model)["p50_us"]),
    ("p99 µs", TIME, lambda model: ours(model)["replay"]["p99_us"], lambda model: peer(model)["p99_us"]),
    ("device µs", TIME, lambda model: ours(model)["device_without_copies_us"], lambda model: peer(model)["device_us"]),
    ("kernels", "{}", lambda model: ours(model)["kernels"], lambda model: model["torch_kernels"][peer_mode(model)]),
    (
        "peak MiB",
        TIME,
        lambda model: ours(model)["memory"]["total_bytes"] / MIB,
        lambda model: peer(model)["peak_bytes"] / MIB,
    ),
    (
        "first call s",
        "{:.1f}",
        lambda model: model["cold_first_result_ms"] / 1e3,
        lambda model: peer(model)["first_result_ms"] / 1e3,
    ),
]


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(content)}</text>'


def in_column(index: int, y: float, content: str) -> str:
    return text(BAR_LEFT + BAR_WIDTH - 10 + COLUMN * (index + 1), y, content, 'text-anchor="end"')


def bar(y: int, latency: Json, scale: float, colour: str) -> list[str]:
    tick = BAR_LEFT + min(latency["p99_us"] * scale, BAR_WIDTH)
    return [
        f'<rect x="{BAR_LEFT}" y="{y - 12}" width="{latency["p50_us"] * scale:.1f}" height="15" fill="{colour}"/>',
        f'<path d="M{tick:.1f} {y - 12}v15" stroke="#222"/>',
    ]


def chart(data: Json) -> str:
    """Draws the models that gave a right result and were timed on both sides. Empty if there is none."""
    models = {name: model for name, model in cases_of(data, "models", "main").items() if found(speed_up, model)}
    if not models:
        return ""
    longest = max(latency["p50_us"] for model in models.values() for latency in (ours(model)["replay"], peer(model)))
    scale = 0.9 * BAR_WIDTH / longest
    title = f"Latency from pinned input to pinned output on {run_of(data, 'main')['device']['name']}"
    shapes = [
        text(12, 24, title, 'font-size="16" font-weight="bold"'),
        text(BAR_LEFT, TOP - ROW - 4, "bar: p50, tick: p99; shorter is better"),
        *(in_column(index, TOP - ROW - 4, column[0]) for index, column in enumerate(COLUMNS)),
    ]
    y = TOP
    for name, model in models.items():
        shapes += [
            text(12, y, f"{name}, {model['precision']}", 'font-weight="bold"'),
            text(12, y + ROW, RATIO.format(speed_up(model)), f'font-weight="bold" fill="{OUR_COLOUR}"'),
            text(BAR_LEFT - 8, y, "Reprise", 'text-anchor="end"'),
            text(BAR_LEFT - 8, y + ROW, "PyTorch", 'text-anchor="end"'),
            *bar(y, ours(model)["replay"], scale, OUR_COLOUR),
            *bar(y + ROW, peer(model), scale, PEER_COLOUR),
        ]
        for index, (_, form, *figures) in enumerate(COLUMNS):
            shapes += [in_column(index, y + side * ROW, cell(form, each, model)) for side, each in enumerate(figures)]
        y += 2 * ROW + GAP
    height = y - GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}"',
            ' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#222">',
            f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
