"""Accuracy, rounding and special values."""
