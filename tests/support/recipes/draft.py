"""A random graph under construction, with the expected contents of every value.

Rounding differs between two correct runtimes, and a Floor or a division can amplify the difference. So each value is
also computed a few times with rounding-sized errors added at every node. A node whose result then changes is rejected.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.support.onnx_cases import Array
from tests.support.onnx_graph import Graph
from tests.support.recipes.oracle import FLOATS, TYPES, Oracle, Type, UnfitError

MOST_ELEMENTS = 20_000
LARGEST_VALUE = 1000
EXTENTS = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 17, 32, 33, 64, 65, 130]
# The sign of the rounding errors added to each disturbed copy of a value. 0 means random signs.
DISTURBANCES = [1, -1, 0, 0]
ROUNDING = {TYPES["f16"]: 1e-3, TYPES["bf16"]: 8e-3, TYPES["f32"]: 2e-6, TYPES["f64"]: 2e-6}


@dataclass(eq=False)
class Value:
    name: str
    array: Array
    disturbed: list[Array]
    is_data: bool = True
    """False for indices, shapes and the like."""
    within: tuple[float, float] | None = None
    """The range of an input whose elements were drawn independently."""

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)


@dataclass
class Node:
    """What it takes to compute a node's results again, from other operands."""

    operands: list[Value | None]
    results: list[Value]
    oracle: Oracle
    exact: bool


class Draft:
    def __init__(self, graph: Graph, seed: int | str, tolerance: float, types: Sequence[Type]) -> None:
        """A float x may be off by `tolerance * (1 + abs(x))`. A Cast chooses among `types`."""
        self.graph = graph
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.tolerance = tolerance
        self.types = types
        self.results: list[Value] = []
        self.read: list[Value] = []
        self.nodes: list[Node] = []

    def shape(self, rank: int, most: int, empty: bool = False) -> list[int]:
        while math.prod(shape := self.random.choices(EXTENTS, k=rank)) > most:
            pass
        if empty and shape:
            shape[self.random.randrange(rank)] = 0
        return shape

    def draw(self, shape: Sequence[int], dtype: Type, low: float, high: float) -> Array:
        """Draws random values. For integers, `high` is inclusive."""
        if dtype in FLOATS:
            return np.asarray(self.numbers.uniform(low, high, shape)).astype(dtype)
        if dtype == np.dtype(bool):
            return np.asarray(self.numbers.random(shape) < 0.5)
        lowest = max(math.ceil(low), 0) if dtype.name.startswith("uint") else math.ceil(low)
        if lowest > high:
            raise UnfitError(f"no {dtype} lies between {low} and {high}")
        return np.asarray(self.numbers.integers(lowest, math.floor(high), shape, endpoint=True)).astype(dtype)

    def given(self, array: Array, constant: bool, is_data: bool = True) -> Value:
        name = self.graph.constant(array) if constant else self.graph.input(array)
        return Value(name, array, [array] * len(DISTURBANCES), is_data)

    def fresh(self, shape: Sequence[int], dtype: Type, low: float, high: float, constant: bool) -> Value:
        value = self.given(self.draw(shape, dtype, low, high), constant)
        value.within = (low, high)
        return value

    def disturb(self, array: Array, direction: int, scale: float) -> Array:
        if array.dtype not in FLOATS:
            return array
        wide = array.astype(np.float64)
        signs = direction or self.numbers.choice([-1, 1], array.shape)
        return np.asarray(wide + signs * ROUNDING[array.dtype] * (np.abs(wide) + scale)).astype(array.dtype)

    def require_steady(self, array: Array, disturbed: list[Array]) -> None:
        wide = array.astype(np.float64)
        allowed = self.tolerance / 2 * (np.abs(wide) + 1) if array.dtype in FLOATS else 0
        for other in disturbed:
            if other.shape != array.shape or not (np.abs(other.astype(np.float64) - wide) <= allowed).all():
                raise UnfitError("a result depends too much on rounding")

    def compute(self, operands: list[Value | None], oracle: Oracle, exact: bool) -> list[Value]:
        """A node's results, still without names. `exact` says that the operator does not round."""
        arrays = oracle([each.array if each else None for each in operands])
        # A sum's error scales with its terms, which may be larger than the sum.
        sizes = [np.abs(each.array.astype(np.float64)).max(initial=0) for each in operands if each and each.is_data]
        scale = max([1, *sizes]) / 8
        sizes += [0 if exact else np.abs(each.astype(np.float64)).max(initial=0) for each in arrays]
        if any(each.size > MOST_ELEMENTS for each in arrays) or not all(size <= LARGEST_VALUE for size in sizes):
            raise UnfitError("a value is too large, or not a number")
        versions = []
        for index, direction in enumerate(DISTURBANCES):
            version = oracle([each.disturbed[index] if each else None for each in operands])
            versions.append(version if exact else [self.disturb(array, direction, scale) for array in version])
        disturbed = [list(each) for each in zip(*versions, strict=True)]
        for array, others in zip(arrays, disturbed, strict=True):
            self.require_steady(array, others)
        return [Value("", *each) for each in zip(arrays, disturbed, strict=True)]

    def add(
        self, operator: str, operands: list[Value | None], attributes: dict[str, Any], oracle: Oracle, exact: bool
    ) -> None:
        results = self.compute(operands, oracle, exact)
        inputs = [each.name if each else None for each in operands]
        names = self.graph.node_outputs(operator, *inputs, outputs=len(results), **attributes)
        for name, result in zip(names, results, strict=True):
            result.name = name
        self.nodes.append(Node(operands, results, oracle, exact))
        self.results += results
        self.read += filter(None, operands)
