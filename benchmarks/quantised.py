"""Writes chains of square matmuls with the same weights in three forms, for one token or more.

python3 -m benchmarks.quantised FOLDER
reprise bench FOLDER/n_bits.onnx
"""

import argparse
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

from tests.support.onnx_graph import Graph

BLOCK = 32


def chain(form: str, tokens: int, width: int, layers: int) -> onnx.ModelProto:
    graph = Graph()
    random = np.random.default_rng(0)
    x = graph.input(np.zeros((tokens, width), np.float16))
    # This scale keeps the activations' magnitude the same from layer to layer.
    scales = np.full((width, width // BLOCK), 1 / (4.3 * width**0.5), np.float16)
    for _ in range(layers):
        codes = random.integers(1, 16, (width, width), np.uint8)
        centred = codes.T.astype(np.int8) - 8
        if form == "n_bits":
            packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(width, -1, BLOCK // 2)
            weights = graph.constant(packed), graph.constant(scales)
            x = graph.node("com.microsoft.MatMulNBits", x, *weights, K=width, N=width, block_size=BLOCK)
        elif form == "dequantize":
            weights = graph.constant(centred, ml_dtypes.int4), graph.constant(scales.T)
            x = graph.node("MatMul", x, graph.node("DequantizeLinear", *weights, axis=0, block_size=BLOCK))
        else:
            x = graph.node("MatMul", x, graph.constant(centred * scales[0, 0], np.float16))
    graph.output(x)
    return graph.model()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=1)
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--layers", type=int, default=16)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in ("n_bits", "dequantize", "float16"):
        onnx.save(chain(name, options.tokens, options.width, options.layers), options.folder / f"{name}.onnx")
