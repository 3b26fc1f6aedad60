"""Recipes for operators that work on each element alone, or make a tensor from nothing."""

import numpy as np
from onnx import helper

from tests.support.onnx_cases import Array
from tests.support.recipes.oracle import FLOATS, NIBBLES, Operands, Oracle, Type, UnfitError, allows, schema_of
from tests.support.recipes.step import Step, recipe


@recipe("Abs Neg Sign Ceil Floor Round Relu Not BitwiseNot IsNaN Identity Size", exact=True, takes_empty=True)
@recipe("Exp Expm1 Erf Sin Cos Tan Sinh Cosh Tanh Asinh Atan Sigmoid Softplus Softsign", takes_empty=True)
@recipe("HardSwish Mish com.microsoft.Gelu")
@recipe("Log Log1p Sqrt Reciprocal Acosh", within=(1, 4), takes_empty=True)
@recipe("Asin Acos Atanh", within=(-0.8, 0.8), takes_empty=True)
def unary(s: Step) -> None:
    s.add(s.x)


@recipe("MemcpyFromHost MemcpyToHost", exact=True, takes_empty=True)
def copy(s: Step) -> None:
    s.add(s.x, oracle=lambda given: [np.asarray(given[0])])


@recipe("Elu Celu Selu LeakyRelu HardSigmoid Swish Gelu", takes_empty=True)
@recipe("ThresholdedRelu IsInf", exact=True, takes_empty=True)
def activation(s: Step) -> None:
    s.add(
        s.x,
        alpha=s.maybe(s.pick(0.25, 1.5)),
        beta=s.maybe(0.25),
        gamma=s.maybe(1.25),
        approximate=s.pick("none", "tanh", None),
        detect_negative=s.flag(),
    )


@recipe("SwiGLU GeGLU")
def gated(s: Step) -> None:
    s.add(s.x, s.fresh(*s.shape), alpha=s.maybe(1.5), approximate=s.pick("none", "tanh", None))


@recipe("com.microsoft.QuickGelu")
def quick_gelu(s: Step) -> None:
    s.add(s.x, alpha=s.maybe(1.5))


@recipe("com.microsoft.BiasGelu com.microsoft.FastGelu", ranks=range(1, 5))
def biased_gelu(s: Step) -> None:
    bias = s.fresh(s.shape[-1])
    s.add(s.x, s.maybe(bias) if s.operator.endswith("FastGelu") else bias)


@recipe("Shrink", takes_empty=True)
def shrink(s: Step) -> None:
    s.add(s.x, bias=s.maybe(1.0), lambd=s.pick(1.0, 2.0, None))


@recipe("Clip", exact=True, takes_empty=True)
def clip(s: Step) -> None:
    s.add(s.x, min=s.maybe(s.scalar(s.pick(0, 1))), max=s.maybe(s.scalar(2)))


@recipe("Dropout", exact=True, takes_empty=True)
def dropout(s: Step) -> None:
    s.add(s.x, ratio=s.maybe(s.known(0.25, np.float32)), outputs=s.pick(1, 2) if s.opset >= 12 else 1)


@recipe("Add Sub Mul", takes_empty=True)
@recipe("And Or Xor BitwiseAnd BitwiseOr BitwiseXor", exact=True, takes_empty=True)
@recipe("Equal Less LessOrEqual Greater GreaterOrEqual", exact=True, takes_empty=True)
def binary(s: Step) -> None:
    s.add(*s.shuffled([s.x, s.alongside()]))


@recipe("Div Mod", within=(-7, 7), takes_empty=True)
def divide(s: Step) -> None:
    low, high = (1, 3) if s.dtype.kind == "u" else s.pick((1, 3), (-3, -1))
    divisor = s.fresh(*s.broadcasting(s.shape), low=low, high=high)
    if s.is_float and s.pick(True, False):
        divisor = s.alongside()
    s.add(s.x, divisor, fmod=1 if s.is_float else s.flag())


@recipe("Pow", within=(1, 3), takes_empty=True)
def power(s: Step) -> None:
    exponents = [s.scalar(s.pick(1, 2, 2, 3)), s.fresh(*s.broadcasting(s.shape), low=0, high=2)]
    if s.is_float:
        exponents += [s.scalar(s.pick(0.5, -1, -0.5)), s.indices(2, s.pick(np.int32, np.int64, np.float32))]
    s.add(s.x, s.pick(*exponents))


@recipe("PRelu")
def parametric_relu(s: Step) -> None:
    s.add(s.x, s.fresh(*s.broadcasting(s.shape)))


@recipe("BitShift", within=(0, 15), exact=True, takes_empty=True)
def shift(s: Step) -> None:
    s.add(s.x, s.fresh(*s.broadcasting(s.shape), low=0, high=3), direction=s.pick("LEFT", "RIGHT"))


@recipe("Sum Mean", takes_empty=True)
@recipe("Min Max", exact=True, takes_empty=True)
def variadic(s: Step) -> None:
    others = [s.alongside() if s.opset >= 8 else s.fresh(*s.shape) for _ in range(s.between(0, 2))]
    s.add(*s.shuffled([s.x, *others]))


@recipe("Where", exact=True, takes_empty=True)
def where(s: Step) -> None:
    masks = [each for each in s.draft.results if each.array.dtype == bool and each.shape == s.shape]
    mask = s.pick(*masks) if masks else s.indices(s.fresh(*s.broadcasting(s.shape), dtype=bool).array, bool)
    s.add(mask, *s.shuffled([s.x, s.alongside()]))


def converter(to: Type) -> Oracle:
    def convert(given: Operands) -> list[Array]:
        wide = np.asarray(given[0]).astype(np.float64)
        stored = wide.astype(to) if to in FLOATS or to == np.dtype(bool) else wide.astype(np.int64).astype(to)
        if to not in FLOATS and to != np.dtype(bool) and (stored.astype(np.float64) != np.trunc(wide)).any():
            raise UnfitError("ONNX leaves a cast out of range undefined")
        return [stored]

    return convert


@recipe("Cast CastLike", exact=True, takes_empty=True)
def cast(s: Step) -> None:
    to = s.pick(*s.draft.types)
    schema = schema_of(s.operator, s.opset)
    s.require(schema and allows(schema.outputs[0], to))
    target = s.fresh(2, dtype=to) if s.operator == "CastLike" else None
    s.add(s.x, target, to=helper.np_dtype_to_tensor_dtype(to), oracle=converter(to))


def require_result_type(s: Step) -> None:
    schema = schema_of(s.operator, s.opset)
    s.require(schema and allows(schema.outputs[0], s.dtype))


@recipe("Constant", exact=True, takes_empty=True)
def constant(s: Step) -> None:
    require_result_type(s)
    s.add(value=s.x.array, oracle=lambda _: [s.x.array])


@recipe("ConstantOfShape", exact=True, takes_empty=True)
def filled(s: Step) -> None:
    require_result_type(s)
    s.require(s.dtype not in NIBBLES)
    value = s.fresh(1).array
    s.add(s.known(s.shape), value=value, oracle=lambda _: [np.full(s.shape, value[0])])


@recipe("EyeLike", ranks=[2], exact=True)
def eye(s: Step) -> None:
    s.add(s.x, k=s.maybe(s.between(-2, 2)))


@recipe("Range", ranks=[0], exact=True)
def steps(s: Step) -> None:
    s.add(s.scalar(s.between(-3, 3)), s.scalar(s.between(-9, 9)), s.scalar(s.pick(1, 2, -1, -3)))


@recipe("RandomUniform RandomUniformLike RandomNormal RandomNormalLike", exact=True)
def certain_random(s: Step) -> None:
    """A random operator whose distribution has zero variance, so that its result is known."""
    require_result_type(s)
    is_like = s.operator.endswith("Like")
    s.add(
        s.x if is_like else None,
        shape=s.shape,
        dtype=s.maybe(s.type_number) if is_like else s.type_number,
        low=1.5,
        high=1.5,
        mean=1.5,
        scale=0.0,
        seed=s.maybe(1.0),
        oracle=lambda given: [np.full(np.asarray(given[0]).shape if is_like else s.shape, 1.5, s.dtype)],
    )


@recipe("Bernoulli", exact=True)
def certain_draw(s: Step) -> None:
    chances = s.draft.given(s.fresh(*s.shape, dtype=bool).array.astype(s.dtype), constant=False)
    s.add(chances, oracle=lambda given: [np.asarray(given[0])])


@recipe("Multinomial", ranks=[2], exact=True)
def certain_choice(s: Step) -> None:
    chosen = np.array(s.several(s.shape[0], 0, s.shape[1] - 1), np.int32)[:, None]
    logits = np.where(chosen == np.arange(s.shape[1]), 0, -200).astype(s.dtype)

    def choose(given: Operands) -> list[Array]:
        wide = np.asarray(given[0]).astype(np.float64)
        s.require(((wide > -100).sum(1) == 1).all())
        return [wide.argmax(1)[:, None].repeat(3, 1).astype(np.int32)]

    s.add(s.draft.given(logits, constant=False), sample_size=3, oracle=choose)
