"""The program behind scripts/fit-cost-model."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.cost_model.collect import collect
from benchmarks.cost_model.fit import HEADER, Fit, estimator_for, read_weights, with_weights
from benchmarks.cost_model.trials import Trials

TRIALS = Path(__file__).with_name("trials.json")


def refit(trials: Trials, header: Path) -> None:
    old = read_weights(text := header.read_text())
    with estimator_for(trials) as estimate:
        fit = Fit(trials, estimate, np.array(list(old.values())))
        before, after = np.mean(fit.losses(fit.start, fit.subjects)), fit.held_out_loss()
        print(f"{len(fit.behind)} trials of {len(fit.subjects)} GEMMs on {trials.device}")
        print(f"The first choice loses {before:.3f} us a kernel now, and {after:.3f} us when fitted to other GEMMs.")
        if after >= before:
            print("That is no better, so the weights stay.")
            return
        new = dict(zip(old, fit.weights_for(fit.subjects), strict=True))
    header.write_text(with_weights(text, new, trials.device))
    print(f"Wrote {header}. Build again to use it.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fit-cost-model")
    parser.add_argument("--directory", type=Path, default=Path(), help="what the other paths start from")
    parser.add_argument("--device", default=os.environ.get("REPRISE_DEVICE", ""))
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--trials", type=Path, default=TRIALS)
    parser.add_argument("--no-collect", action="store_true")
    parser.add_argument("--no-build", action="store_true")
    parser.add_argument("models", type=Path, nargs="*")
    options = parser.parse_args()
    path = options.directory / options.trials
    try:
        if not options.no_collect:
            collect(options.device, [options.directory / each for each in options.models], options.seconds).write(path)
        refit(Trials.read(path), HEADER)
    except (OSError, RuntimeError, ValueError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
