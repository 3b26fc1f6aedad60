"""Everything that times Reprise. Run its programs with `python -m` from the repository's root."""
