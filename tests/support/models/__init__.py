"""Models that several tests or benchmarks build."""
