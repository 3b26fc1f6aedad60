"""Reads `reprise ops`. As a program, rewrites the table at the end of docs/operators.md from it."""

from dataclasses import dataclass

from tests.support.command import reprise
from tests.support.paths import ROOT

MANUAL = ROOT / "docs/operators.md"
HEADER = "| Domain | Operator | Operator sets | Types |\n|---|---|---|---|\n"


@dataclass
class Support:
    domain: str
    name: str
    opsets: str
    types: str

    @property
    def operator(self) -> str:
        """The operator's name, with its domain in front unless that is the standard one."""
        return f"{self.domain}.{self.name}".removeprefix("ai.onnx.")

    @property
    def versions(self) -> range:
        first, _, last = self.opsets.partition("-")
        return range(int(first), int(last or first) + 1)


def listed_operators() -> list[Support]:
    return [Support(*line.split()) for line in reprise("ops").splitlines()]


def current_manual() -> str:
    rows = [f"| {s.domain} | `{s.name}` | {s.opsets} | {s.types.replace(',', ' ')} |\n" for s in listed_operators()]
    return MANUAL.read_text().partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    MANUAL.write_text(current_manual())
