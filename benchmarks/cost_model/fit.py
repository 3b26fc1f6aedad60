"""Fits the weights to trials, and reads and writes them in the compiler's header."""

import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy.optimize import least_squares

from benchmarks.cost_model.trials import Trials
from tests.support.onnx_cases import Array
from tests.support.paths import BUILD, ROOT

HEADER = ROOT / "src/compiler/schedule/gemm_cost_weights.hpp"
WEIGHT = re.compile(r"(double (\w+) = )([^;]+);")
# Differences under this are mostly noise.
NOISE_US = 0.25
# Holds the weights that no trial depends on, such as wgmma's on another GPU, where they are.
PRIOR = 1.0

Estimator = Callable[[Array], Array]
"""From the weights to each trial's cycles."""


def read_weights(header: str) -> dict[str, float]:
    return {name: float(value) for _, name, value in WEIGHT.findall(header)}


def with_weights(header: str, weights: dict[str, float], device: str) -> str:
    header = WEIGHT.sub(lambda found: f"{found[1]}{float(f'{weights[found[2]]:.3g}')};", header)
    return re.sub("(Fitted on: ).*", lambda found: found[1] + re.sub(r"[^\w ]", " ", device).strip(), header)


@contextmanager
def estimator_for(trials: Trials) -> Iterator[Estimator]:
    command = [str(BUILD / "bin/reprise-gemm-cost"), trials.target, str(trials.compute_units)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:

        def estimate(weights: Array) -> Array:
            assert program.stdin
            assert program.stdout
            print(*weights, file=program.stdin, flush=True)
            if not (line := program.stdout.readline()):
                raise RuntimeError("reprise-gemm-cost has ended")
            return np.array(line.split(), float)

        lines = [f"{race.subject}\t{option}\n" for race in trials.races for option in race.behind_us]
        print("".join(lines), file=program.stdin)
        yield estimate


class Fit:
    def __init__(self, trials: Trials, estimate: Estimator, start: Array) -> None:
        self.estimate, self.start = estimate, start
        self.behind = np.array([us for race in trials.races for us in race.behind_us.values()])
        ends = np.cumsum([len(race.behind_us) for race in trials.races])
        is_offered = ~np.isnan(estimate(start))
        rows = np.split(np.arange(len(self.behind)), ends[:-1])
        races = [(race.subject, each[is_offered[each]]) for race, each in zip(trials.races, rows, strict=True)]
        self.races = [(subject, each[np.argsort(self.behind[each])]) for subject, each in races if len(each) > 1]
        """Each one's trials, the fastest first."""
        self.subjects = sorted({subject for subject, _ in self.races})
        if len(self.subjects) < 2:
            raise ValueError("the trials cover fewer than two GEMMs: give the tuner more time, or other models")

    def of(self, subjects: Sequence[str]) -> list[Array]:
        return [rows for subject, rows in self.races if subject in subjects]

    def losses(self, weights: Array, subjects: Sequence[str]) -> list[float]:
        """For each race, the microseconds that the model's first choice is behind."""
        cycles = self.estimate(weights)
        return [self.behind[rows[np.argmin(cycles[rows])]] - self.behind[rows[0]] for rows in self.of(subjects)]

    def weights_for(self, subjects: Sequence[str]) -> Array:
        """Fits each tiling's distance from its race's fastest, and most closely where that is small."""
        races = self.of(subjects)
        rivals = np.concatenate([rows[1:] for rows in races])
        winners = np.concatenate([np.full(len(rows) - 1, rows[0]) for rows in races])
        gaps = self.behind[rivals] - self.behind[winners]

        # Logarithms keep the weights positive. The last is that of the clock, in GHz.
        def errors(logarithms: Array) -> Array:
            us = self.estimate(self.start * np.exp(logarithms[:-1])) / (1000 * np.exp(logarithms[-1]))
            return np.concatenate([(us[rivals] - us[winners] - gaps) / (gaps + NOISE_US), PRIOR * logarithms])

        result = least_squares(errors, np.zeros(len(self.start) + 1), loss="soft_l1", f_scale=0.5)
        return np.asarray(self.start * np.exp(result.x[:-1]))

    def held_out_loss(self) -> float:
        """The mean loss on GEMMs that the weights were not fitted to."""
        halves = [self.subjects[::2], self.subjects[1::2]]
        return float(
            np.mean([loss for i in (0, 1) for loss in self.losses(self.weights_for(halves[i]), halves[1 - i])])
        )
