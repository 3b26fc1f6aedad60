"""Trains the bundled digit classifier on noisy copies of a 5x7 font, and writes digits.onnx and seven.npy here."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
from onnx import numpy_helper, parser

Floats = npt.NDArray[np.float64]

FONT = """
.###. ..#.. .###. ####. ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# ....# ..##. #.... .#... ....# #...# #...#
#...# ..#.. ....# ....# .#.#. ####. #.... ...#. #...# #...#
#...# ..#.. ...#. .###. #..#. ....# ####. ..#.. .###. .####
#...# ..#.. ..#.. ....# ##### ....# #...# .#... #...# ....#
#...# ..#.. .#... ....# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### ####. ...#. .###. .###. .#... .###. .##..
"""
GLYPHS = np.array(
    [[[pixel == "#" for pixel in row] for row in line.split()] for line in FONT.split("\n") if line], float
).swapaxes(0, 1)

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
digits (float[batch, 7, 5] image) => (float[batch, 10] probabilities) {
    [flatten] pixels = Flatten(image)
    [hidden] sums = Gemm(pixels, w1, b1)
    [relu] features = Relu(sums)
    [classify] logits = Gemm(features, w2, b2)
    [softmax] probabilities = Softmax(logits)
}
"""
HIDDEN, BATCH, STEPS, RATE, NOISE = 32, 64, 2000, 0.1, 0.3


def train(random: np.random.Generator) -> dict[str, Floats]:
    w1, b1 = random.normal(0, 0.2, (GLYPHS[0].size, HIDDEN)), np.zeros(HIDDEN)
    w2, b2 = random.normal(0, 0.2, (HIDDEN, len(GLYPHS))), np.zeros(len(GLYPHS))
    for _ in range(STEPS):
        labels = random.integers(len(GLYPHS), size=BATCH)
        pixels = random.normal(GLYPHS[labels], NOISE).reshape(BATCH, -1)
        features = np.maximum(pixels @ w1 + b1, 0)
        odds = np.exp(features @ w2 + b2)
        logit_slope = (odds / odds.sum(1, keepdims=True) - np.eye(len(GLYPHS))[labels]) / BATCH
        sum_slope = logit_slope @ w2.T * (features > 0)
        w2 -= RATE * features.T @ logit_slope
        b2 -= RATE * logit_slope.sum(0)
        w1 -= RATE * pixels.T @ sum_slope
        b1 -= RATE * sum_slope.sum(0)
    return {"w1": w1, "b1": b1, "w2": w2, "b2": b2}


def main() -> None:
    random = np.random.default_rng(0)
    model = parser.parse_model(MODEL)
    for name, value in train(random).items():
        model.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    onnx.checker.check_model(model, full_check=True)
    here = Path(__file__).parent
    onnx.save(model, here / "digits.onnx")
    np.save(here / "seven.npy", random.normal(GLYPHS[7:8], NOISE).astype(np.float32))


if __name__ == "__main__":
    main()
