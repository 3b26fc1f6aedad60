"""Measures the audio engine's speed targets: paced, in blocks of 64 samples at 48 kHz. Lists every miss."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.captures import save_capture, standard
from tests.support.sound import PROGRAM, write

HALF_THE_DEADLINE_US = 64 / 48000 / 2 * 1e6


@dataclass
class Case:
    name: str
    options: list[str]
    figure: str = "p999_us"
    most_us: float = HALF_THE_DEADLINE_US


def bench(*options: object) -> Any:
    command = [str(PROGRAM), "bench", "--block=64", "--rate=48000", "--json", *map(str, options)]
    run = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    if run.returncode != 0:
        sys.exit(2)
    return json.loads(run.stdout)


def instances_on_one_core(capture: Path) -> float:
    """How many would fill a core, by the processor time that the `cpu` device takes to render them. Starting it does
    not count."""
    channels, seconds = 16, 2

    def cost(folder: Path, frames: int) -> float:
        sound = write(folder / "in.wav", np.random.default_rng(0).uniform(-0.5, 0.5, (channels, frames)))
        render = [PROGRAM, "render", sound, folder / "out.wav", "--device=cpu", "--block=64", f"--model={capture}"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *map(str, render)], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        _compiling, starting, playing = (cost(Path(folder), frames) for frames in (64, 64, 64 + 48000 * seconds))
    return channels * seconds / (playing - starting)


def meets(case: Case, report: Any) -> bool:
    """Prints the case's row and its misses."""
    row = report["graph"]
    is_met = bool(row[case.figure] <= case.most_us)
    times = "".join(f"{row[key]:>9.1f}" for key in ("p50_us", "p99_us", "p999_us", "max_us"))
    target = f"{'p50' if case.figure == 'p50_us' else 'p99.9'} of {case.most_us:.0f}"
    print(f"{case.name:<28}{times}{len(row['misses']):>8}  {target}: {'met' if is_met else 'NOT MET'}")
    for miss in row["misses"]:
        print(f"    missed block {miss['block']}, after {miss['us']:.0f} us")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="The status is 1 if a target is not met.")
    parser.add_argument("folder", type=Path, help="for the capture, and a report of each case")
    parser.add_argument("--device", help="default: the best one")
    parser.add_argument("--blocks", type=int, default=30000)
    parser.add_argument("--instances", type=int, default=1024, help="of the standard WaveNet")
    parser.add_argument("--channels", type=int, default=8192, help="with 8 biquads and a response of 1 s each")
    given = parser.parse_args()

    given.folder.mkdir(parents=True, exist_ok=True)
    capture = given.folder / "standard.nam"
    save_capture(capture, standard(), np.zeros((1, 1)))
    channels = f"--channels={given.channels}"
    cases = [
        Case("stereo", [], "p50_us", 25),
        Case(f"{given.instances} WaveNets", [f"--model={capture}", f"--channels={given.instances}"]),
        Case(f"{given.channels} channels", [channels]),
        Case(f"{given.channels} channels, zero-copy", [channels, "--zero-copy"]),
    ]
    common = [f"--blocks={given.blocks}", *([f"--device={given.device}"] if given.device else [])]
    results: list[bool] = []
    for case in cases:
        report = bench(*common, "--no-search", *case.options)
        (given.folder / f"{case.name}.json").write_text(json.dumps(report))
        if not results:
            print(f"Microseconds on {report['device']}, over {given.blocks} blocks")
            print(f"{'':<28}{'p50':>9}{'p99':>9}{'p99.9':>9}{'maximum':>9}{'misses':>8}")
        results.append(meets(case, report))

    print(f"One CPU core is full with {instances_on_one_core(capture):.0f} WaveNets")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
