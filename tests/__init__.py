"""The tests. docs/testing.md says how to run them and where a new one goes."""
