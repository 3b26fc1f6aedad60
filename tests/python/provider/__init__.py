"""The ONNX Runtime plugin."""
