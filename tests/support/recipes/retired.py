"""Recipes for the experimental operators that ONNX removed in operator set 10."""

from typing import Any

import numpy as np
from onnx import helper

from tests.support.recipes.step import Step, recipe


@recipe("Affine ParametricSoftplus ScaledTanh", takes_empty=True)
def two_parameters(s: Step) -> None:
    s.add(s.x, alpha=s.pick(0.25, 1.5), beta=s.pick(0.5, -2.0))


@recipe("Scale", takes_empty=True)
def times_scale(s: Step) -> None:
    s.add(s.x, scale=s.pick(0.25, -1.5))


@recipe("ImageScaler", ranks=[4])
def scale_image(s: Step) -> None:
    s.add(s.x, scale=s.maybe(0.25), bias=[each / 4 for each in s.several(s.shape[1], -8, 8)])


@recipe("Crop", ranks=[4], exact=True)
def crop(s: Step) -> None:
    top, left = (s.between(0, extent - 1) for extent in s.shape[2:])
    height, width = s.between(1, s.shape[2] - top), s.between(1, s.shape[3] - left)
    rest = [s.between(0, s.shape[3] - left - 1), s.between(0, s.shape[2] - top - 1)]
    s.add(s.x, border=[left, top, *rest], scale=s.pick(None, [height, width]))


@recipe("DynamicSlice", ranks=range(1, 5), exact=True)
def dynamic_slice(s: Step) -> None:
    axes = s.maybe(s.shuffled(range(s.rank))[: s.between(1, s.rank)])
    count = len(axes) if axes else s.rank
    s.add(s.x, s.known(s.several(count, -2, 0)), s.known(s.several(count, 2, 9)), s.known(axes) if axes else None)


@recipe("ConstantFill", ranks=range(1, 4), exact=True)
def constant_fill(s: Step) -> None:
    # ONNX Runtime no longer has it.
    form, extra, value = s.pick("like", "input", "attribute"), s.maybe([2]), s.maybe(1.0)
    operands = {"like": [s.x], "input": [s.known(s.shape)], "attribute": []}[form]

    def compute(given: list[Any]) -> list[Any]:
        return [np.full([*(given[0].shape if form == "like" else s.shape), *(extra or [])], value or 0, s.dtype)]

    s.add(
        *operands,
        dtype=helper.np_dtype_to_tensor_dtype(s.dtype),
        value=value,
        extra_shape=extra,
        input_as_shape=1 if form == "input" else None,
        shape=s.shape if form == "attribute" else None,
        oracle=compute,
    )
