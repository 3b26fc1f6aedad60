"""Seeded random ONNX graphs. A graph's number is its seed."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tests.support.onnx_graph import Graph
from tests.support.operator_table import listed_operators
from tests.support.recipes import RECIPES
from tests.support.recipes.draft import Draft, Value
from tests.support.recipes.oracle import TYPES, Type, UnfitError
from tests.support.recipes.step import Step

# The graphs of one batch share a model, and so an operator set, a tolerance and a compilation.
BATCH = 20
OPSETS = [7, 9, 10, 11, 12, 13, 13, 14, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24]
# The operators that the compiler fuses most are drawn most often.
COMMON = """Add Sub Mul Div Max Relu Tanh Sigmoid Exp Neg Abs Where Cast Less Reshape Reshape Transpose Transpose Slice
    Concat Split Expand Gather Pad Unsqueeze Tile ReduceSum ReduceMean ReduceMax Softmax LayerNormalization MatMul
    MatMul Gemm Conv"""
MOST_TRIES = 60

Operators = dict[str, list[Type]]
"""The operators to draw from, each with the data types that it supports."""


@dataclass
class Precision:
    tolerance: float
    types: str
    """The types that inputs and casts choose among."""


INTEGERS = "i8 i16 i32 i32 i64 i64 u8 u16 u32 u64 bool"
PRECISIONS = [
    *[Precision(5e-4, "f32")] * 2,
    *[Precision(5e-4, f"f32 f32 f32 f32 f32 f32 f64 f64 {INTEGERS}")] * 3,
    *[Precision(2e-2, "f16 f16 f16 f16 f16 f32 i32")] * 2,
    Precision(1e-1, "bf16 bf16 bf16 bf16 bf16 f32 i64"),
]


@dataclass
class Batch:
    opset: int
    precision: Precision

    @staticmethod
    def of(number: int) -> "Batch":
        """The batch that graph `number` is in."""
        chance = random.Random(number // BATCH)
        return Batch(chance.choice(OPSETS), chance.choice(PRECISIONS))


def supported_operators() -> Operators:
    listed = [each for each in listed_operators() if each.operator in RECIPES]
    return {each.operator: [TYPES[name] for name in each.types.split(",") if name in TYPES] for each in listed}


def choose_data(draft: Draft, operator: str, dtype: Type) -> Value:
    """Picks an operand: usually the newest value, so that chains form, and sometimes an older one, so they branch."""
    recipe = RECIPES[operator]
    if not draft.results or draft.random.random() < 0.05:
        empty = recipe.takes_empty and draft.random.random() < 0.05
        return recipe.new_data(draft, dtype, draft.random.choice([60, 600, 6000]), empty)
    earlier = [*draft.results, *(each for each in draft.read if each.name in draft.graph.inputs and each.is_data)]
    x = draft.results[-1] if draft.random.random() < 0.7 else draft.random.choice(earlier)
    if x.array.ndim not in recipe.ranks or not (x.array.size or recipe.takes_empty):
        raise UnfitError(f"{operator} does not take the shape {x.shape}")
    return x


def draw(number: int, operators: Operators) -> Draft:
    batch = Batch.of(number)
    types = [TYPES[name] for name in batch.precision.types.split()]
    draft = Draft(Graph(batch.opset, f"g{number}_"), number, batch.precision.tolerance, types)
    dtype, size = draft.random.choice(types), draft.random.randint(2, 8)
    common = [name for name in COMMON.split() if name in operators]
    tries = 0
    while not draft.results or (len(draft.graph.nodes) < size and tries < MOST_TRIES):
        tries += 1
        operator = draft.random.choice(draft.random.choice([common, list(operators)]))
        with suppress(UnfitError):
            x = choose_data(draft, operator, dtype)
            if x.array.dtype in operators[operator]:
                RECIPES[operator].cook(Step(draft, operator, x))
    return draft


def joined(drafts: Sequence[Draft], fused: bool) -> Graph:
    """Joins drafts into one graph. Unless `fused`, every value is an output, so none can stay inside a kernel."""
    whole = Graph(drafts[0].graph.opset)
    for draft in drafts:
        whole.nodes += draft.graph.nodes
        whole.inputs |= draft.graph.inputs
        whole.constants |= draft.graph.constants
        whole.outputs |= {each.name: each.array for each in draft.results if not (fused and each in draft.read)}
    return whole
