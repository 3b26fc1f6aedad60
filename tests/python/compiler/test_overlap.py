"""What sm_90's launches do for their neighbours. It changes no result, so only the plans are checked."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.command import reprise, reprise_json
from tests.support.onnx_graph import Graph


def stack(rows, layers):
    """Each layer has 4.5 MiB of weights."""
    g = Graph()
    x = g.input(np.zeros((rows, 1536), np.float16))
    for layer in range(layers):
        x = g.node("Softmax", g.node("MatMul", x, g.constant(np.full((1536, 1536), layer + 1, np.float16))))
    g.output(x)
    onnx.save(g.model(), path := Path("stack.onnx"))
    return path


@pytest.mark.parametrize(
    ("rows", "layers", "arch", "prefetches"),
    [(128, 5, "sm_90", True), (128, 4, "sm_90", False), (4, 5, "sm_90", False), (128, 5, "gfx942", False)],
)
def test_weights_are_prefetched_if_they_leave_the_cache_and_memory_is_idle(rows, layers, arch, prefetches):
    assert ("rp::prefetch_to_l2(" in reprise("inspect", stack(rows, layers), "--arch", arch, "--source")) == prefetches


def test_a_softmax_releases_a_gemm_that_fills_its_units():
    assert "rp::release_next(" in reprise("inspect", stack(2048, 2), "--arch", "sm_90", "--source")
    assert "rp::release_next(" not in reprise("inspect", stack(2048, 1), "--arch", "sm_90", "--source")


def test_spreading_is_a_choice():
    choices = reprise_json("inspect", stack(4, 1), "--arch", "sm_90")["choices"]
    assert [each["options"] for each in choices if each["subject"].startswith("blocks of")] == [["spread", "packed"]]
