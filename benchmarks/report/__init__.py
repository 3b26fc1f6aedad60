"""The benchmark's JSON file, and the verdicts, tables and chart made from it.

Imports within this package are relative, because benchmarks/publish.py also loads it as plain `report`.
"""
