"""What the tuner measured, and its file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

FORMAT = {"format": "reprise-gemm-trials", "version": 1}


@dataclass
class Race:
    """Tilings of one GEMM that were timed side by side."""

    subject: str
    behind_us: dict[str, float]
    """By option: how much longer one kernel took than with the fastest."""


@dataclass
class Trials:
    device: str
    target: str
    compute_units: int
    races: list[Race]

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(FORMAT | asdict(self), indent=1) + "\n")

    @staticmethod
    def read(path: Path) -> "Trials":
        data = json.loads(path.read_bytes())
        if not isinstance(data, dict) or not FORMAT.items() <= data.items():
            raise ValueError(f"{path} is not a file of GEMM trials of version {FORMAT['version']}")
        return Trials(data["device"], data["target"], data["compute_units"], [Race(**each) for each in data["races"]])
