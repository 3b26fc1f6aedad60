"""Einsum, against NumPy's."""

import numpy as np

from tests.support.comparing import check, inspect, new_folder, random
from tests.support.onnx_graph import Graph

EQUATIONS = {
    "->": [()],
    ",": [(), ()],
    "ii": [(4, 4)],
    "iij->ji": [(3, 3, 2)],
    "ba": [(2, 3)],
    "aB": [(2, 3)],
    "i...i": [(3, 2, 4, 3)],
    "a...b,b...->...a": [(2, 3, 1, 4), (4, 5)],
    "ij,ij->ij": [(1, 3), (2, 1)],
    "ij,jk": [(2, 1), (3, 4)],
    "ij,jk->ki": [(2, 0), (0, 3)],
    "ij,jk->ik": [(0, 2), (2, 3)],
    "ij,k->k": [(2, 0), (3,)],
    "i,j,k": [(2,), (3,), (4,)],
    "bi,bj->jbi": [(2, 3), (2, 4)],
    "ab,cd,bc->ad": [(2, 3), (4, 5), (3, 4)],
    "ab,bc,ca,a->": [(2, 3), (3, 4), (4, 2), (2,)],
    " b h q d , b h k d -> b h q k ": [(2, 2, 3, 8), (2, 2, 5, 8)],
}


def test_forms_of_equation():
    g = Graph()
    for equation, shapes in EQUATIONS.items():
        operands = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        g.case("Einsum", *operands, equation=equation, expected=np.einsum(equation, *operands))
    check(g)


def test_written_order_makes_no_outer_product():
    def kernels(equation):
        g = Graph()
        g.case("Einsum", *[random(100, 100)] * 3, equation=equation, expected=random(100, 100))
        return inspect(g.write(new_folder()), "--arch", "gfx942")["launches"]

    assert kernels("ab,cd,bc->ad") == kernels("ab,bc,cd->ad")


def test_equation_without_a_sum_is_elementwise():
    g = Graph()
    g.output(g.node("Relu", g.node("Einsum", random(5, 3), random(5, 4), equation="bi,bj->bij")))
    assert [launch["kind"] for launch in inspect(check(g))["launches"]] == ["map"]
