"""The conjugate-gradient sample, against a direct solution."""

import os
import re
import subprocess

import numpy as np
import pytest

from tests.support.paths import BUILD

POISSON = BUILD / "bin/poisson"


def solve(device, *arguments):
    environment = os.environ | {"REPRISE_DEVICE": device}
    return subprocess.run([POISSON, *map(str, arguments)], check=False, capture_output=True, text=True, env=environment)


def middle_of_solution(side):
    """The sine transform diagonalises the Laplacian."""
    angles = np.pi * np.arange(1, side + 1) / (side + 1)
    basis = np.sqrt(2 / (side + 1)) * np.sin(np.outer(np.arange(1, side + 1), angles))
    eigenvalues = 2 - 2 * np.cos(angles)
    source = np.full((side, side), 1 / (side + 1) ** 2)
    solution = basis @ (basis @ source @ basis / np.add.outer(eigenvalues, eigenvalues)) @ basis
    return solution[side // 2, side // 2]


@pytest.mark.parametrize("side", [1, 7, 100])
def test_it_solves_the_problem(side):
    found = re.fullmatch(r"(\d+) unknowns, \d+ iterations, (\S+) in the middle\n", solve("cpu", side).stdout)
    assert int(found[1]) == side * side
    assert float(found[2]) == pytest.approx(middle_of_solution(side), rel=1e-8)


@pytest.mark.parametrize("side", [24, pytest.param(100, marks=pytest.mark.slow)])
def test_real_hip_gives_the_same_bits(emulate, side):
    assert emulate("gfx942", POISSON, str(side)).stdout == solve("cpu", side).stdout


def test_it_times_a_test_on_the_host_too():
    assert "with a test on the host" in solve("cpu:gfx942", 7, "--time").stdout


@pytest.mark.parametrize("arguments", [["0"], ["9000"], ["ten"], ["5", "--fast"]])
def test_it_refuses_bad_arguments(arguments):
    run = solve("cpu", *arguments)
    assert (run.returncode, run.stderr[:6]) == (2, "usage:")
