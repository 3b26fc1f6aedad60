"""Each ONNX operator against a reference."""
