"""Fusion, kernel counts, changing shapes, random graphs, and the real GPU compilers."""
