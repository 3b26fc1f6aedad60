"""`reprise cache`, and what a run does with its cache. tests/module/cache_upkeep_test.cpp has the details."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import call, refusal, reprise, reprise_json
from tests.support.models.small import NEGATE, X, save
from tests.support.paths import PROGRAM

CACHE = Path("mon cache é")
RESULTS = '{"format": "reprise-tuning", "version": 1, "choices": {}}'


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("REPRISE_CACHE_DIR", str(CACHE))
    monkeypatch.delenv("REPRISE_CACHE_SIZE", raising=False)


def negate():
    """Runs the model, checks its result, and returns the lines on standard error."""
    np.save("x.npy", X)
    run = call("run", save(NEGATE), "-i", "x=x.npy", "-o", "out")
    assert run.returncode == 0, run.stderr
    np.testing.assert_array_equal(np.load("out/y.npy"), -X)
    return run.stderr.splitlines()


def test_a_cache_that_is_not_there_is_empty_and_is_not_made():
    assert reprise_json("cache") == {
        "version": 1,
        "folder": str(CACHE),
        "kernels": {"files": 0, "bytes": 0, "limit_bytes": 2**30},
        "tuning": {"files": 0, "bytes": 0},
    }
    assert "removed 0 files" in reprise("cache", "clear")
    assert not CACHE.exists()


def test_it_is_shown_repaired_and_cleared():
    assert negate() == []
    entries = {path: path.read_bytes() for path in CACHE.iterdir()}
    size = sum(map(len, entries.values()))
    assert reprise_json("cache")["kernels"] == {"files": len(entries), "bytes": size, "limit_bytes": 2**30}

    for path, content in entries.items():
        path.write_bytes(content[:100])
    assert negate() == []
    assert reprise_json("cache")["kernels"]["bytes"] == size

    notes, results = CACHE / "notes.txt", CACHE / f"tuning/{'0' * 32}.json"
    notes.touch()
    results.parent.mkdir()
    results.write_text(RESULTS)
    assert f"folder:  {CACHE}\nkernels: {len(entries)} file" in reprise("cache")
    assert "tuning:  kept 1 file," in reprise("cache", "clear")
    assert set(CACHE.rglob("*")) == {notes, results.parent, results}
    assert reprise_json("cache")["tuning"] == {"files": 1, "bytes": len(RESULTS)}
    assert "tuning:  removed 1 file," in reprise("cache", "clear", "--tuning")
    assert set(CACHE.rglob("*")) == {notes, results.parent}


def test_a_folder_that_others_can_write_is_not_used_and_that_is_said_once():
    CACHE.mkdir()
    CACHE.chmod(0o777)
    (warning,) = negate()
    assert f"'{CACHE}' is not trusted" in warning
    assert list(CACHE.iterdir()) == []
    assert "chmod go-w" in refusal("cache")
    assert "chmod go-w" in refusal("cache", "clear")


def test_the_limit_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("REPRISE_CACHE_SIZE", "0")
    assert negate() == []
    assert not CACHE.exists()
    monkeypatch.setenv("REPRISE_CACHE_SIZE", "plenty")
    assert "REPRISE_CACHE_SIZE is 'plenty'" in call("cache").stderr


def test_the_files_of_a_killed_compilation_go_but_not_those_of_a_running_one(monkeypatch):
    Path("tmp/reprise-compiling-notes").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", "tmp")
    stuck = Path("stuck").absolute()
    stuck.write_text('#!/bin/sh\ncase "$*" in *source.cpp*) touch started; exec sleep 600;; esac\nexec c++ "$@"\n')
    stuck.chmod(0o700)

    def aged_folders():
        for path in Path("tmp").iterdir():
            os.utime(path, (0, 0))
        return sorted(Path("tmp").iterdir())

    command = [PROGRAM, "compile", save(NEGATE), "-o", "plan"]
    with subprocess.Popen(command, env={**os.environ, "REPRISE_CXX": str(stuck)}, start_new_session=True) as victim:
        try:
            while not Path("started").exists():
                assert victim.poll() is None
                time.sleep(0.01)
            folders = aged_folders()
            assert len(folders) == 2
            reprise(*command[1:])
            assert aged_folders() == folders
        finally:
            os.killpg(victim.pid, signal.SIGKILL)
    assert negate() == []
    assert aged_folders() == [Path("tmp/reprise-compiling-notes")]


def test_a_missing_folder_for_temporary_files_is_named(monkeypatch):
    monkeypatch.setenv("TMPDIR", "absent")
    assert "TMPDIR" in refusal("compile", save(NEGATE), "-o", "plan")
