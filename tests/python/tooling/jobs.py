"""What test_benchmark.py has the benchmark's worker processes call."""

import os


def double(value, parent):
    parent.recv()
    parent.send(2 * value)


def fail(parent):
    raise ValueError("no luck")


def crash(parent):
    os._exit(3)
