"""What the Python tests and the benchmarks share. Run its programs with `python -m` from the repository's root."""
