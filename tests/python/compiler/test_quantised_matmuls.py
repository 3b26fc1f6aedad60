"""A matmul's operand is quantised before the matmul, not in its prologue. Elsewhere, quantising adds no kernel."""

import numpy as np
import pytest

from tests.support.comparing import WAVE_DEVICES, check, inspect, new_folder, random
from tests.support.models.fusion_patterns import Formulas, model_of


def quantise(g: Formulas, x):
    return g.QuantizeLinear(x, 0.021, g.constant(128, np.uint8))


def restore(g: Formulas, codes):
    return g.DequantizeLinear(codes, 0.021, g.constant(128, np.uint8))


def rounded(g: Formulas, x):
    return restore(g, quantise(g, x))


def weight(g: Formulas, *shape):
    return g.DequantizeLinear(g.constant(random(*shape, dtype=np.int8, low=-9, high=9)), 0.013)


def plan_of(build):
    return inspect(model_of(build).write(new_folder()), "--arch", "sm_90")


def kinds_of(build):
    return [launch["kind"] for launch in plan_of(build)["launches"]]


QUANTISING = {
    "left": lambda g: g.MatMul(rounded(g, g.data(24, 40)), weight(g, 40, 32)),
    "right": lambda g: g.MatMul(g.data(24, 40), rounded(g, g.data(40, 32))),
    "transposed": lambda g: g.MatMul(g.Transpose(rounded(g, g.data(40, 24))), weight(g, 40, 32)),
    "padded": lambda g: g.Conv(rounded(g, g.data(1, 3, 8, 8)), weight(g, 16, 3, 3, 3), pads=[1, 1, 1, 1]),
    "spelt_out": lambda g: g.MatMul(g.Mul(g.Round(g.Div(g.data(24, 40), 0.021)), 0.021), g.weight(40, 32)),
}


@pytest.mark.parametrize("build", QUANTISING.values(), ids=QUANTISING)
def test_an_operand_is_quantised_once(build):
    assert kinds_of(build) == ["map", "contraction"]
    for device in WAVE_DEVICES:
        check(model_of(build), device)


def test_codes_are_restored_in_the_prologue():
    def build(g):
        return g.MatMul(restore(g, g.data(24, 40, dtype=np.uint8, high=255)), weight(g, 40, 32))

    assert kinds_of(build) == ["contraction"]


def test_the_kernel_that_makes_an_operand_quantises_it():
    def after_a_matmul(g):
        return g.MatMul(rounded(g, g.MatMul(g.data(24, 400), weight(g, 400, 400))), weight(g, 400, 400))

    def after_a_row(g):
        return g.MatMul(rounded(g, g.Softmax(g.data(24, 40))), weight(g, 40, 32))

    assert kinds_of(after_a_matmul) == ["contraction", "contraction"]
    assert kinds_of(after_a_row) == ["row", "contraction"]


def test_an_epilogue_quantises_in_place():
    def build(g):
        return g.Add(rounded(g, g.data(24, 32)), g.MatMul(g.data(24, 40), weight(g, 40, 32)))

    assert kinds_of(build) == ["contraction"]


@pytest.mark.parametrize(("depth", "kind"), [(32, "direct"), (64, "staged"), (256, "staged")])
def test_an_ordered_matmul_that_fills_a_shared_memory_tile_is_staged(depth, kind):
    (choice,) = plan_of(lambda g: quantise(g, g.MatMul(g.data(64, depth), weight(g, depth, 64))))["choices"]
    assert choice["subject"].endswith(" computed in order")
    assert choice["option"].startswith(kind)
