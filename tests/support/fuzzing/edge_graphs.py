"""Seeded graphs of 30 to 100 nodes that aim at what random_graphs.py leaves out: ties, infinities and large values,
masks at the type's limit, small inputs that change around cuts, and shapes in odd orders.

Every output must match exactly, in each of several runs of one session. So NumPy computes only operations whose
results IEEE 754 fixes, and a 16-bit value is reused only after a comparison has forced it to be rounded. For other
functions, a graph outputs facts that hold however they round, such as that some element equals the maximum.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from onnx import helper

from tests.support.onnx_cases import Array, DataSet, write_case
from tests.support.onnx_graph import Graph
from tests.support.open_shapes import EDGES, extents_around
from tests.support.recipes.oracle import HALF_TYPES, TYPES

RUNS = 4
EXTENTS = [1, 2, 3, 5, 8, 32, 33, 70, 130]
MATRIX = ("rows", "columns")
ARITHMETIC: dict[str, Callable[..., Any]] = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}


@dataclass(eq=False)
class Value:
    name: str
    runs: list[Array]


class EdgeGraph:
    def __init__(self, number: int, across_buckets: bool = False) -> None:
        """By default there are a few runs of arbitrary shapes. `across_buckets` gives those of `extents_around`."""
        self.random = random.Random(f"edges {number}")
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.graph = Graph(21)
        self.dtype = TYPES[self.random.choice(["f32", "f32", "f16", "f16", "f16", "bf16", "f64"])]
        self.largest = float(ml_dtypes.finfo(self.dtype).max)
        shapes = [self.random.choices(EXTENTS, k=2) for _ in range(self.random.choice([1, 2, 3]))]
        self.extents = [dict(zip(MATRIX, self.random.choice(shapes), strict=True)) for _ in range(RUNS)]
        if across_buckets:
            # A maximum of no elements has no position, so these graphs cannot be empty.
            around = extents_around(self.random.choice(EDGES), len(MATRIX), self.random)
            self.extents = [dict(zip(MATRIX, each, strict=True)) for each in around if 0 not in each]
        self.runs = len(self.extents)
        self.inputs: dict[str, tuple[Value, Sequence[str | int]]] = {}
        self.outputs: dict[str, Value] = {}
        self.cuts_left = self.random.choice([0, 0, 1])
        self.pool = [self.data(MATRIX) for _ in range(2)]
        """Builds matrices on which every correct runtime agrees bit for bit."""
        motifs = [*[self.arithmetic] * 5, self.move, self.own_extreme_of_any_function, self.masked_softmax, self.cut]
        motifs += [self.move_by_shape] * (2 if across_buckets else 0)
        size = self.random.randint(30, 75)
        with np.errstate(all="ignore"):
            while len(self.graph.nodes) < size:
                self.random.choice(motifs)()
        read = {name for node in self.graph.nodes for name in node.input}
        for value in self.pool[2:]:
            if value.name not in read:
                self.output(value)

    def write(self, folder: Path) -> Path:
        model = self.graph.model(self.outputs)
        for declared in model.graph.input:
            for dimension, extent in zip(
                declared.type.tensor_type.shape.dim, self.inputs[declared.name][1], strict=True
            ):
                if isinstance(extent, str):
                    dimension.dim_param = extent
        sets = [
            DataSet(
                {each.name: self.inputs[each.name][0].runs[run] for each in model.graph.input},
                {name: value.runs[run] for name, value in self.outputs.items()},
            )
            for run in range(self.runs)
        ]
        write_case(folder, model, sets, rtol=0, atol=0)
        return folder

    # Values.

    def shapes(self, axes: Sequence[str | int]) -> list[list[int]]:
        return [[run[axis] if isinstance(axis, str) else axis for axis in axes] for run in self.extents]

    def given(self, runs: list[Array], axes: Sequence[str | int]) -> Value:
        value = Value(self.graph.input(runs[0]), runs)
        self.inputs[value.name] = (value, axes)
        return value

    def ordinary(self, axes: Sequence[str | int]) -> Value:
        return self.given([self.numbers.uniform(-3, 3, shape).astype(self.dtype) for shape in self.shapes(axes)], axes)

    def data(self, axes: Sequence[str | int]) -> Value:
        """An input with ties, numbers that overflow when multiplied, and now and then an infinity."""

        def draw(shape: list[int]) -> Array:
            plain = self.numbers.uniform(-3, 3, shape)
            kinds = [plain, np.round(plain), plain * self.largest**0.5, np.copysign(np.inf, plain)]
            chosen = self.numbers.choice(4, shape, p=self.random.choice([[1.0, 0.0, 0.0, 0.0], [0.5, 0.4, 0.09, 0.01]]))
            return np.asarray(np.choose(chosen, kinds)).astype(self.dtype)

        return self.given([draw(shape) for shape in self.shapes(axes)], axes)

    def constant(self, value: Any, dtype: Any = None) -> Value:
        array = np.asarray(value, self.dtype if dtype is None else dtype)
        return Value(self.graph.constant(array), [array] * self.runs)

    def integers(self, *values: int) -> Value:
        return self.constant(values, np.int64)

    def node(self, operator: str, function: Callable[..., Any], *operands: Value, **attributes: Any) -> Value:
        """Adds a node. Its reference, `function`, gets 16-bit floats as float32, and its result is rounded."""
        runs = []
        for arrays in zip(*(each.runs for each in operands), strict=True):
            result = np.asarray(
                function(*(each.astype(np.float32) if each.dtype in HALF_TYPES else each for each in arrays))
            )
            runs.append(result.astype(self.dtype) if result.dtype.kind == "f" else result)
        return Value(self.graph.node(operator, *(each.name for each in operands), **attributes), runs)

    def output(self, value: Value) -> None:
        self.outputs[value.name] = value

    def expect(self, name: str, scalar: Any) -> None:
        self.output(Value(name, [np.asarray(scalar)] * self.runs))

    def pick(self) -> Value:
        return self.pool[-1] if self.random.random() < 0.6 else self.random.choice(self.pool)

    def other(self) -> Value:
        """A random operand that broadcasts against a matrix."""
        kind = self.random.randrange(4)
        if kind == 0:
            return self.constant(self.random.choice([0.1, 0.35355, 3, 1234.567]))
        return self.random.choice(self.pool) if kind == 1 else self.data([("rows", 1), ("columns",)][kind - 2])

    def extreme(self, x: Value, kind: str) -> Value:
        """Reduces over rows, over columns, or over both in two steps."""
        reduce = np.max if kind == "Max" else np.min
        for axis in self.random.choice([[0], [1], [1, 0]]):
            x = self.node(
                f"Reduce{kind}", lambda a, axes: reduce(a, tuple(axes), keepdims=True), x, self.integers(axis)
            )
        return x

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        return self.node("Where", np.where, condition, a, b)

    # Ways to compare or threshold a value. Each returns a matrix for the pool.

    def guard_overflow(self, x: Value) -> Value:
        return self.where(self.node("IsInf", np.isinf, x), self.constant(self.largest), x)

    def replace_nan(self, x: Value) -> Value:
        return self.where(self.node("IsNaN", np.isnan, x), self.pick(), x)

    def replace_own_extreme(self, x: Value) -> Value:
        found = self.node("Equal", np.equal, x, self.extreme(x, self.random.choice(["Max", "Min"])))
        self.output(found)
        return self.where(found, self.other(), x)

    def distance_from_minimum(self, x: Value) -> Value:
        distance = self.replace_nan(self.node("Sub", np.subtract, x, self.extreme(x, "Min")))
        return self.replace_nan(self.node("Sqrt", np.sqrt, distance))

    def place_of_maximum(self, x: Value) -> Value:
        axis = self.random.randrange(2)
        self.output(self.node("ArgMax", lambda a: np.argmax(a, axis, keepdims=True), x, axis=axis))
        return x

    def whole_part(self, x: Value) -> Value:
        return self.node("Floor", np.floor, x)

    def difference_from_copy(self, x: Value) -> Value:
        """Nothing compares `x`, but one of its readers may load a stored copy while another recomputes it."""
        self.output(copy := self.node("Max", np.maximum, x, self.constant(0)))
        return self.replace_nan(self.node("Sub", np.subtract, copy, x))

    # Subgraphs that a graph is assembled from.

    def untested(self) -> Value:
        operator = self.random.choice(list(ARITHMETIC))
        return self.node(operator, ARITHMETIC[operator], self.pick(), self.other())

    def arithmetic(self) -> None:
        tests = [
            self.guard_overflow,
            self.replace_nan,
            self.replace_own_extreme,
            self.place_of_maximum,
            self.whole_part,
        ]
        if self.random.random() < 0.15:
            # Two runtimes may differ in the sign of a maximum's zero.
            x = self.node("Div", np.divide, self.pick(), self.node("Abs", np.abs, self.other()))
        else:
            x = self.untested()
            tests += [self.distance_from_minimum, self.difference_from_copy]
        stays_untested = self.dtype not in HALF_TYPES and self.random.random() < 0.5
        self.pool.append(x if stays_untested else self.random.choice(tests)(x))

    def move(self) -> None:
        x, axis = self.pick(), self.random.randrange(2)
        if self.random.random() < 0.5:
            x = self.node("Concat", lambda *parts: np.concatenate(parts, axis), x, self.pick(), axis=axis)
            bounds = [self.integers(each) for each in (-1, -(1 << 40), axis, -2)]
            x = self.node(
                "Slice", lambda a, *_: np.flip(a, axis)[(slice(None),) * axis + (slice(0, None, 2),)], x, *bounds
            )
        else:
            x = self.node(
                "Transpose", np.transpose, self.node("Neg", np.negative, self.node("Transpose", np.transpose, x))
            )
        self.pool.append(x)

    def move_by_shape(self) -> None:
        """Moves whose sizes the graph computes from a Shape, as exporters write them."""
        x, axis = self.pick(), self.random.randrange(2)
        shape = self.node("Shape", lambda a: np.array(a.shape, np.int64), x)
        extent = self.node("Gather", np.take, shape, self.integers(axis))
        kind = self.random.choice(["refold", "roll", "tile", "mask"])
        if kind == "refold":
            flat = self.node("Reshape", np.reshape, self.node("Transpose", np.transpose, x), self.integers(-1))
            x = self.node("Reshape", np.reshape, flat, shape)
        elif kind == "roll":
            split = self.node("Div", np.floor_divide, extent, self.integers(self.random.choice([2, 3])))
            parts = self.part(x, split, extent, axis), self.part(x, self.integers(0), split, axis)
            x = self.node("Concat", lambda *both: np.concatenate(both, axis), *parts, axis=axis)
        elif kind == "tile":
            tiled = self.node("Tile", np.tile, x, self.integers(*([3, 1] if axis == 0 else [1, 3])))
            start = self.integers(self.random.choice([1, 2]))
            x = self.part(tiled, start, self.node("Add", np.add, extent, start), axis)
        else:
            scalar = partial(self.constant, dtype=np.int64)
            rows, columns = (self.node("Gather", np.take, shape, scalar(each)) for each in (0, 1))
            down = self.node("Range", np.arange, self.node("Sub", np.subtract, columns, rows), columns, scalar(1))
            down = self.node("Reshape", np.reshape, down, self.integers(-1, 1))
            across = self.node("Range", np.arange, scalar(0), columns, scalar(1))
            x = self.where(self.node("Less", np.less, down, across), self.pick(), x)
        self.pool.append(x)

    def part(self, x: Value, start: Value, end: Value, axis: int) -> Value:
        return self.node(
            "Slice", lambda a, i, j, _: a.take(range(i[0], j[0]), axis), x, start, end, self.integers(axis)
        )

    def own_extreme_of_any_function(self) -> None:
        node, x = self.graph.node, self.ordinary(MATRIX).name
        for _ in range(self.random.randint(1, 3)):
            kind = self.random.choice(
                ["Tanh", "Sigmoid", "Gelu", "Softmax", "Sin", "Exp", "Mul", "Div", "MatMul", "Sum"]
            )
            if kind == "Exp":
                x = node("Exp", node("Neg", node("Abs", x)))
            elif kind in ("Mul", "Div"):
                x = node(kind, x, node("Add", node("Abs", self.ordinary(["columns"]).name), self.constant(1).name))
            elif kind == "MatMul":
                x = node("MatMul", node("Tanh", x), self.ordinary(["columns", "columns"]).name)
            elif kind == "Sum":
                x = node("Add", x, node("ReduceMean", x, self.integers(self.random.randrange(2)).name))
            else:
                x = node(kind, x)
        top = node("ReduceMax", x, self.integers(*self.random.choice([[0], [1], [0, 1]])).name)
        if self.random.random() < 0.5:
            self.expect(node("ReduceMin", node("Sub", top, x), keepdims=0), np.zeros((), self.dtype))
        else:
            self.expect(node("ReduceMax", node("Equal", x, top), keepdims=0), np.True_)

    def masked_softmax(self) -> None:
        """Some rows are wholly masked, and are then uniform."""
        flags = [
            self.numbers.random(shape) < self.numbers.choice([0, 0.5, 1], (shape[0], 1))
            for shape in self.shapes(MATRIX)
        ]
        x, keep, lowest = self.ordinary(MATRIX), self.given(flags, MATRIX), self.constant(-self.largest)
        if self.dtype in HALF_TYPES:
            x = self.where(keep, x, lowest)
        else:
            x = self.node("Add", np.add, x, self.where(keep, self.constant(0), lowest))
        x = self.node("Mul", np.multiply, x, self.constant(self.random.choice([0.35355, 0.0883883, 0.7])))
        powers = [np.exp(wide - wide.max(1, keepdims=True)) for wide in (each.astype(np.float64) for each in x.runs)]
        right = self.given([(each / each.sum(1, keepdims=True)).astype(self.dtype) for each in powers], MATRIX)
        node = self.graph.node
        error = node("Abs", node("Sub", node("Softmax", x.name), right.name))
        allowed = self.constant(4 * float(ml_dtypes.finfo(self.dtype).eps))
        self.expect(node("ReduceMin", node("Less", error, allowed.name), keepdims=0), np.True_)

    def head(self, x: Value, count: Value) -> Value:
        return self.node("Slice", lambda a, _, end: a[: end[0]], x, self.integers(0), count)

    def cut(self) -> None:
        """Adds a cut, and a count that is clamped before it and used unclamped after it.

        So the count may change from run to run without changing anything before the cut.
        """
        if self.cuts_left == 0:
            return
        self.cuts_left -= 1
        count = self.given([np.array([self.random.randint(1, 9)]) for _ in range(self.runs)], [1])
        more = self.node("Add", np.add, count, self.integers(1))
        self.output(self.head(self.pick(), self.node("Min", np.minimum, more, self.integers(2))))
        x = self.untested()
        if self.random.random() < 0.5:
            places = self.node(
                "NonZero", lambda a: np.stack(np.nonzero(a)), self.node("Equal", np.equal, x, self.extreme(x, "Max"))
            )
            after = self.node("Transpose", np.transpose, places)
        else:
            after = self.branch(x)
        for bound in self.random.sample([count, more], 2):
            self.output(self.head(after, bound))
        self.pool.append(self.replace_nan(self.node("Sub", np.subtract, x, self.pick())))

    def branch(self, x: Value) -> Value:
        """An If on the data, whose branches read `x` and a matrix from outside."""
        total = self.node("ReduceMax", np.max, x, keepdims=0)
        condition, other = self.node("Greater", np.greater, total, self.constant(3)), self.pick()
        bodies = {}
        for key, operator, source in (("then_branch", "Neg", x), ("else_branch", "Abs", other)):
            name = f"{key}_{len(self.graph.nodes)}"
            result = helper.make_empty_tensor_value_info(name)
            bodies[key] = helper.make_graph([helper.make_node(operator, [source.name], [name])], key, [], [result])
        runs = [-a if taken else abs(b) for taken, a, b in zip(condition.runs, x.runs, other.runs, strict=True)]
        return Value(self.graph.node("If", condition.name, **bodies), runs)
