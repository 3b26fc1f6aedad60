"""The reprise command: its results, and its message for each mistake."""
