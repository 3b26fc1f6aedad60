"""Step, through which a recipe draws operands and adds its node, and the decorator that registers a recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from onnx import defs, helper

from tests.support.recipes.draft import Draft, Value
from tests.support.recipes.oracle import FLOATS, Check, Oracle, UnfitError, allows, checked, oracle_for, schema_of

T = TypeVar("T")


class Step:
    """Builds one node of `operator`, with `x` as its main operand."""

    def __init__(self, draft: Draft, operator: str, x: Value) -> None:
        self.draft = draft
        self.operator = operator
        self.opset = draft.graph.opset
        self.x = x
        self.shape = x.shape
        self.rank = x.array.ndim
        self.dtype = x.array.dtype
        self.is_float = self.dtype in FLOATS
        self.type_number = helper.np_dtype_to_tensor_dtype(self.dtype)

    def require(self, condition: object) -> None:
        if not condition:
            raise UnfitError(f"{self.operator} cannot take {self.dtype} {self.shape}")

    def pick(self, *choices: T) -> T:
        return self.draft.random.choice(choices)

    def between(self, low: int, high: int) -> int:
        self.require(low <= high)
        return self.draft.random.randint(low, high)

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.draft.random.sample(items, len(items))

    def maybe(self, value: T) -> T | None:
        return self.pick(value, value, None)

    def flag(self) -> int | None:
        return self.pick(0, 1, 1, None)

    def divisor(self, number: int) -> int:
        return self.pick(*(each for each in range(1, max(number, 1) + 1) if number % each == 0))

    def spelt(self, axis: int, rank: int | None = None) -> int:
        """The axis, at random in its negative form. That is allowed from operator set 11 on."""
        return axis - self.pick(0, self.rank if rank is None else rank) if self.opset >= 11 else axis

    def axis(self) -> int:
        return self.spelt(self.between(0, self.rank - 1))

    def axes(self) -> list[int]:
        return [self.spelt(axis) for axis in self.shuffled(range(self.rank))[: self.between(1, self.rank)]]

    def resized(self, axis: int, extent: int) -> list[int]:
        shape = list(self.shape)
        shape[axis] = extent
        return shape

    def broadcasting(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`."""
        kept = shape[self.pick(0, self.between(0, len(shape))) :]
        return [self.pick(extent, extent, extent, 1) for extent in kept]

    def fresh(self, *shape: int, low: float = -2, high: float = 2, dtype: Any = None) -> Value:
        """A new input or weight, by default of the type of `x`."""
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return self.draft.fresh(shape, dtype, low, high, constant=self.pick(True, False))

    def weights(self, *shape: int, terms: int) -> Value:
        """Weights scaled so that a dot product of `terms` terms stays near 1."""
        size = max(terms, 1) ** -0.5 if self.is_float else 2
        return self.fresh(*shape, low=-size, high=size)

    def indices(self, values: Any, dtype: Any = np.int64) -> Value:
        return self.draft.given(np.asarray(values, dtype), constant=self.pick(True, False), is_data=False)

    def known(self, values: Any, dtype: Any = np.int64) -> Value:
        """A constant operand that configures the node, such as its axes or a shape."""
        return self.draft.given(np.asarray(values, dtype), constant=True, is_data=False)

    def scalar(self, value: float) -> Value:
        return self.draft.given(np.asarray(value).astype(self.dtype), constant=True)

    def partner(self, fits: Callable[[list[int]], bool], shape: Sequence[int]) -> Value:
        """Often an earlier value whose shape fits, so that paths meet again. Otherwise a new one of `shape`."""
        earlier = [each for each in self.draft.results if each.array.dtype == self.dtype and fits(each.shape)]
        return self.pick(*earlier) if earlier and self.between(0, 2) else self.fresh(*shape)

    def alongside(self) -> Value:
        """The other operand of an elementwise operator."""

        def fits(shape: list[int]) -> bool:
            return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], self.shape[::-1], strict=False))

        wider = [self.pick(1, 3) if extent == 1 else extent for extent in self.shape]
        return self.partner(fits, self.broadcasting(wider))

    def add(
        self,
        *given: Value | None,
        outputs: int = 1,
        oracle: Oracle | None = None,
        check: Check | None = None,
        **named: Any,
    ) -> None:
        """Adds the node. The operator set's schema decides if a named argument is an attribute, an input or dropped."""
        operands = list(given)
        attributes = {name: value for name, value in named.items() if value is not None}
        if schema := schema_of(self.operator, self.opset):
            for position, parameter in enumerate(schema.inputs):
                if (value := attributes.pop(parameter.name, None)) is not None:
                    operands += [None] * (position + 1 - len(operands))
                    operands[position] = value if isinstance(value, Value) else self.known(value)
            attributes = {
                name: as_attribute(value, schema.attributes[name].type)
                for name, value in attributes.items()
                if name in schema.attributes
            }
            for position, operand in enumerate(operands):
                if operand:
                    self.require(allows(schema.inputs[min(position, len(schema.inputs) - 1)], operand.array.dtype))
        while operands and not operands[-1]:
            operands.pop()
        if not oracle:
            arrays = [each.array if each else None for each in operands]
            is_data = [bool(each and each.is_data) for each in operands]
            oracle = oracle_for(self.operator, self.opset, arrays, is_data, outputs, attributes)
        if check:
            oracle = checked(oracle, check)
        # The reference for float64 may be computed in float32, which rounds.
        is_double = any(each and each.array.dtype == np.float64 for each in operands)
        self.draft.add(self.operator, operands, attributes, oracle, RECIPES[self.operator].exact and not is_double)


def as_attribute(value: Any, kind: defs.OpSchema.AttrType) -> Any:
    if isinstance(value, Value):
        value = value.array.tolist()
    if isinstance(value, list) and not value:
        raise UnfitError("an empty list is no attribute")
    return float(value) if kind == defs.OpSchema.AttrType.FLOAT else value


Cook = Callable[[Step], None]


@dataclass
class Recipe:
    cook: Cook
    ranks: Sequence[int]
    low: float
    high: float
    exact: bool
    takes_empty: bool

    def new_data(self, draft: Draft, dtype: np.dtype[Any], most: int, empty: bool = False) -> Value:
        shape = draft.shape(draft.random.choice([rank for rank in self.ranks if rank or not empty]), most, empty)
        return draft.fresh(shape, dtype, self.low, self.high, constant=False)


RECIPES: dict[str, Recipe] = {}


def recipe(
    operators: str,
    ranks: Sequence[int] = range(6),
    within: tuple[float, float] = (-3, 3),
    exact: bool = False,
    takes_empty: bool = False,
) -> Callable[[Cook], Cook]:
    """Registers a recipe. `ranks` and `within` limit the data's rank and range; `exact` means no rounding."""

    def register(cook: Cook) -> Cook:
        RECIPES.update(dict.fromkeys(operators.split(), Recipe(cook, ranks, *within, exact, takes_empty)))
        return cook

    return register
