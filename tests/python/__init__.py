"""Tests that use the built programs as a user would."""
