"""com.microsoft's activations, norms and matmuls against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.comparing import check, random
from tests.support.onnx_graph import Graph

TOLERANCES = {np.float64: 1e-5, np.float32: 1e-5, np.float16: 4e-3, ml_dtypes.bfloat16: 3e-2}


class Cases:
    """ONNX Runtime has most of these kernels only in float32, so the reference runs on the same numbers in float32."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.graph = Graph()

    def add(self, operator, *shapes, outputs=(0,), **attributes):
        values = [None if shape is None else random(*shape, dtype=self.dtype, seed=i) for i, shape in enumerate(shapes)]
        reference = Graph()
        singles = (None if value is None else value.astype(np.float32) for value in values)
        count = max(outputs) + 1
        known = reference.node_outputs(f"com.microsoft.{operator}", *singles, outputs=count, **attributes)
        names = self.graph.node_outputs(f"com.microsoft.{operator}", *values, outputs=count, **attributes)
        for i in outputs:
            reference.output(known[i])
        for i, expected in zip(outputs, reference.results().values(), strict=True):
            # The statistics of a norm are float32.
            self.graph.output(names[i], expected if i in (1, 2) else expected.astype(self.dtype))

    def check(self):
        check(self.graph, rtol=TOLERANCES[self.dtype], atol=TOLERANCES[self.dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_activations_and_matmuls(dtype):
    cases = Cases(dtype)
    cases.add("Gelu", (3, 37))
    cases.add("BiasGelu", (2, 3, 20), (20,))
    cases.add("FastGelu", (2, 3, 20), (20,))
    cases.add("FastGelu", (7,))
    cases.add("FusedGemm", (9, 6), (7, 9), (7,), transA=1, transB=1, alpha=0.5, beta=2.0, activation="Relu")
    cases.add("FusedMatMul", (2, 3, 9, 6), (3, 7, 9), transA=1, transB=1, alpha=0.25)
    cases.check()


@pytest.mark.slow
def test_matmul_options():
    cases = Cases(np.float32)
    both = {"activation_alpha": 0.3, "activation_beta": 0.6}
    activations = {
        **{name: {} for name in ("Sigmoid", "Tanh", "Softplus", "Softsign")},
        **{name: {"activation_alpha": 0.3} for name in ("LeakyRelu", "Elu", "ThresholdedRelu")},
        **dict.fromkeys(("HardSigmoid", "ScaledTanh", "ParametricSoftplus"), both),
        "Selu": {"activation_alpha": 0.3, "activation_gamma": 1.2},
    }
    for name, parameters in activations.items():
        cases.add("FusedGemm", (6, 9), (9, 7), (6, 1), activation=name, **parameters)
    cases.add("FusedGemm", (6, 9), (9, 7), activation="Relu")
    cases.add("FusedMatMul", (9,), (2, 9, 5), transA=1)
    cases.add("FusedMatMul", (2, 5, 9), (9,), transB=1)
    cases.add("FusedMatMul", (6, 2, 3, 9), (2, 3, 9, 7), transBatchA=1)
    cases.add("FusedMatMul", (9, 2, 3, 6), (7, 2, 3, 9), transBatchA=1, transBatchB=1, transA=1, transB=1)
    cases.check()


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_skip_norms(dtype):
    cases = Cases(dtype)
    x, row = (2, 3, 40), (40,)
    cases.add("SkipLayerNormalization", x, x, row, row, row, outputs=(0, 1, 2, 3), epsilon=0.1)
    cases.add("SkipLayerNormalization", x, (1, 3, 40), row)
    cases.add("SkipLayerNormalization", (3, 40), (3, 40), row, None, row)
    cases.add("SkipSimplifiedLayerNormalization", x, x, row, row, outputs=(0, 1, 2, 3), epsilon=0.1)
    cases.add("SkipSimplifiedLayerNormalization", x, (3, 40), row)
    cases.check()
