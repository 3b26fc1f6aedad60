"""Random ONNX graphs, the program that checks them, and the first inputs of the parsers' fuzzers."""
