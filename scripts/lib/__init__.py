"""The scripts' helpers. They need only Python's standard library."""
