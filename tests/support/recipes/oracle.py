"""Computes a node's expected result with ONNX Runtime, in a wider type where it has no kernel for the real one."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.support.onnx_cases import Array
from tests.support.onnx_graph import Graph, open_onnxruntime

Type = np.dtype[Any]
Operands = list[Array | None]
Oracle = Callable[[Operands], list[Array]]
Check = Callable[[Operands, list[Array]], None]
"""Sees the operands and the reference's results, also at other shapes, and raises UnfitError if it distrusts them."""

# Element types, keyed by the names that `reprise ops` prints.
TYPES: dict[str, Type] = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "bool": np.dtype(bool),
    "i4": np.dtype(ml_dtypes.int4),
    "u4": np.dtype(ml_dtypes.uint4),
}
HALF_TYPES = (TYPES["f16"], TYPES["bf16"])
FLOATS = (*HALF_TYPES, TYPES["f32"], TYPES["f64"])
NIBBLES = (TYPES["i4"], TYPES["u4"])
ONNXRUNTIME_OPSETS = range(7, 27)
# ONNX has no schemas for these any more. ONNX Runtime has them up to operator set 9.
RETIRED = {"Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"}


class UnfitError(Exception):
    """The node is not valid, or has no result that can be compared. The caller draws another."""


@cache
def schema_of(operator: str, opset: int) -> onnx.defs.OpSchema | None:
    """None for an operator that is not ONNX's own."""
    if not onnx.defs.has(operator):
        return None
    if not onnx.defs.has(operator, opset):
        raise UnfitError(f"operator set {opset} has no {operator}")
    return onnx.defs.get_schema(operator, opset)


def allows(parameter: onnx.defs.OpSchema.FormalParameter, dtype: Type) -> bool:
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(dtype)).lower()
    return f"tensor({name})" in parameter.types


def widened(operands: Operands, is_data: list[bool], narrow: Type, wide: Type) -> Operands:
    return [
        each.astype(wide) if each is not None and data and each.dtype == narrow else each
        for each, data in zip(operands, is_data, strict=True)
    ]


def narrowed(result: Array, narrow: Type, wide: Type) -> Array:
    if result.dtype != wide:
        return result
    with np.errstate(all="ignore"):
        stored = result.astype(narrow)
    if narrow not in FLOATS and (stored.astype(wide) != np.trunc(result)).any():
        raise UnfitError(f"a result is outside {narrow}")
    return stored


def checked(oracle: Oracle, check: Check) -> Oracle:
    def run(given: Operands) -> list[Array]:
        check(given, results := oracle(given))
        return results

    return run


def oracle_for(
    operator: str, opset: int, operands: Operands, is_data: list[bool], outputs: int, attributes: dict[str, Any]
) -> Oracle:
    """A reference function for any operands of these types. It widens data, but not indices or shapes."""
    schema = schema_of(operator, opset)
    version = max(schema.since_version, ONNXRUNTIME_OPSETS[0]) if schema else 9 if operator in RETIRED else 21
    types = [each.dtype for each, data in zip(operands, is_data, strict=True) if each is not None and data]
    half = next((each for each in types if each in HALF_TYPES), None)
    narrow = half if half is not None else types[0] if types else TYPES["f32"]
    stand_ins = ["f32"] if narrow in FLOATS else ["i8", "f32"] if narrow in NIBBLES else ["i32", "f32"]
    candidates = [*([] if narrow in HALF_TYPES + NIBBLES else [narrow]), *(TYPES[name] for name in stand_ins)]

    def prepare(wide: Type, start: Callable[[onnx.ModelProto], Any]) -> Oracle:
        sessions: dict[str, tuple[Any, list[str]]] = {}

        def session_for(given: Operands) -> tuple[Any, list[str]]:
            """A session and its inputs' names. The shapes are declared, so that ONNX's shape inference checks them."""
            key = str([each.shape for each in given if each is not None])
            if key not in sessions:
                graph = Graph(version)
                graph.case(operator, *widened(given, is_data, narrow, wide), outputs=outputs, **attributes)
                sessions[key] = start(graph.model()), list(graph.inputs)
            return sessions[key]

        session_for(operands)

        def run(given: Operands) -> list[Array]:
            present = [each for each in widened(given, is_data, narrow, wide) if each is not None]
            try:
                session, names = session_for(given)
                results = session.run(None, dict(zip(names, present, strict=True)))
            except Exception as error:
                raise UnfitError(str(error)) from error
            return [narrowed(np.asarray(result), narrow, wide) for result in results]

        return run

    refusals = []
    for wide in candidates if version in ONNXRUNTIME_OPSETS else []:
        try:
            oracle = prepare(wide, open_onnxruntime)
            # Some kernels refuse a type only when they run.
            oracle(operands)
        except Exception as error:
            refusals.append(str(error))
        else:
            return oracle
    if schema and all("NOT_IMPLEMENTED" in refusal for refusal in refusals):
        with suppress(NotImplementedError):
            return prepare(candidates[0], ReferenceEvaluator)
    raise UnfitError("\n".join(refusals))
