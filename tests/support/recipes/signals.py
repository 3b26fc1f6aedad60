"""Recipes for Fourier transforms and their windows."""

from typing import Any

import numpy as np
from onnx import TensorProto

from tests.support.recipes.oracle import oracle_for
from tests.support.recipes.step import Step, recipe


@recipe("DFT", ranks=[3, 4], within=(-1, 1))
def fourier(s: Step) -> None:
    s.require(s.shape[-1] <= 2)
    inverse = s.flag()
    axis = s.maybe(s.between(1, s.rank - 2))
    s.add(s.x, axis=axis, inverse=inverse, onesided=s.flag() if s.shape[-1] == 1 and not inverse else None)


@recipe("STFT", ranks=[3], within=(-1, 1))
def short_fourier(s: Step) -> None:
    s.require(s.shape[-1] == 1)
    length = s.between(2, s.shape[1])
    taper = s.maybe(s.fresh(length, low=0, high=1))
    s.add(s.x, frame_step=s.between(1, 4), window=taper, frame_length=length, onesided=s.flag())


def add_table(s: Step, settings: list[Any], **attributes: Any) -> None:
    """The result has the data's type, and is compared with one made in float32."""
    operands = [s.known(each, np.float32 if isinstance(each, float) else np.int64) for each in settings]
    arrays: list[Any] = [each.array for each in operands]
    wide = attributes | {"output_datatype": TensorProto.FLOAT}
    oracle = oracle_for(s.operator, s.opset, arrays, [False] * len(arrays), 1, wide)
    s.add(
        *operands, oracle=lambda given: [oracle(given)[0].astype(s.dtype)], output_datatype=s.type_number, **attributes
    )


@recipe("HannWindow HammingWindow BlackmanWindow", ranks=[0])
def window(s: Step) -> None:
    is_adjustable = s.operator == "HammingWindow" and s.opset >= 29
    add_table(s, [s.between(2, 20)], periodic=s.flag(), **({"alpha": 0.75, "beta": 0.25} if is_adjustable else {}))


@recipe("MelWeightMatrix", ranks=[0])
def mel_weights(s: Step) -> None:
    add_table(s, [s.between(2, 8), s.pick(32, 64), 16_000, 50.0, 7000.0])
