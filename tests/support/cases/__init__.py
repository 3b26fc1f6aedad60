"""Test cases in ONNX's test-data layout: lists of those that must pass, and programs that write more."""
