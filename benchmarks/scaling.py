"""Times loading and compiling models of 4,000 and 40,000 nodes, and prints a table. Needs no GPU.

python3 -m benchmarks.scaling
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import onnx

from tests.support.models.large import FORMS, large_model
from tests.support.paths import PROGRAM

SIZES = (4_000, 40_000)


def seconds_of(*arguments: str | Path) -> float:
    """The command's processor time with an empty cache, including the kernel compiler's."""
    with tempfile.TemporaryDirectory() as cache:
        before = sum(os.times()[2:4])
        variables = {**os.environ, "REPRISE_CACHE_DIR": cache}
        subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL, env=variables)
        return sum(os.times()[2:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=list(FORMS), help=", ".join(FORMS))
    parser.add_argument("--device", default="cpu:sm_90")
    options = parser.parse_args()
    print(
        "| Form | To source, 4,000 | 40,000 | Ratio | To a result, 4,000 | 40,000 | Ratio |" + "\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        models = [Path(folder, f"{nodes}.onnx") for nodes in SIZES]
        for form in options.forms:
            for model, nodes in zip(models, SIZES, strict=True):
                onnx.save(large_model(form, nodes).model(), model)
            row = f"| {form} |"
            for command in (["inspect", "--source"], ["run"]):
                small, large = (seconds_of(*command, model, "--device", options.device) for model in models)
                row += f" {small:.2f} | {large:.1f} | {large / small:.1f} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
