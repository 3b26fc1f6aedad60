"""The models that benchmarks/scaling.py times give the right results when they exceed the limits on fusion."""

import pytest

from tests.support.comparing import check
from tests.support.models.large import FORMS, large_model


@pytest.mark.parametrize("form", FORMS)
def test_results(form):
    check(large_model(form, 400), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("form", "nodes"), [("concat", 1_000), ("branches", 10_000)])
def test_results_where_launches_share_a_kernel_and_differ_in_offsets(form, nodes):
    check(large_model(form, nodes), rtol=1e-3, atol=1e-4)
