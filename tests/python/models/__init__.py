"""Real models against ONNX Runtime's results."""
