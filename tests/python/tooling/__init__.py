"""The scripts and the benchmark."""
