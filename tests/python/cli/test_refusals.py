"""What is not supported is refused when the model loads, in one message that names each such node once."""

import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.command import refusal

HEAD = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3, "local" : 1]>'


def refusal_of(model, command="inspect"):
    onnx.save(model, "model.onnx")
    return refusal(command, "model.onnx").partition("the model uses what is not supported: ")[2].strip()


@pytest.mark.parametrize("command", ["inspect", "run"])
def test_every_node_is_listed_once(command):
    model = onnx.parser.parse_model(f"""{HEAD}
        test (float[2] x, string[2] words, seq(float[2]) parts, bool flag) => (bool[2] same, float[2] y)
            <float4e2m1 zero = {{0}}, float scale = {{1}}> {{
            [compare] same = Equal(words, words)
            [count] length = SequenceLength(parts)
            [pass_on] more = Identity(parts)
            [scale_it] scaled = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x)
            [narrow] small = Cast<to = 24>(x)
            [widen] wide = Cast<to = 1>(small)
            [quantise] steps = QuantizeLinear(x, scale, zero)
            [greeting] hello = Constant<value = string {{"hello"}}>()
            [farewell] bye = Constant<value_string = "bye">()
            [fine] y = If(flag) <
                then_branch = yes () => (float[2] a) {{ [inner] size = Size(words) a = local.Own(x) }},
                else_branch = no () => (float[2] b) {{ b = local.Own(wide) }}>
        }}
        <domain: "local", opset_import: ["" : 21]> Own (x) => (y) {{ [own] y = StringNormalizer(x) }}""")
    assert refusal_of(model, command).split("; ") == [
        "a sequence as the model's input or output in count (SequenceLength), pass_on (Identity)",
        "the element type float4e2m1 in quantise (QuantizeLinear)",
        "the element type float8e8m0 in narrow (Cast), widen (Cast)",
        "the element type string in compare (Equal), greeting (Constant), farewell (Constant), inner (Size)",
        "the operator StringNormalizer in own (StringNormalizer)",
        "the operator ai.onnx.ml.Scaler in scale_it (Scaler)",
    ]


def test_values_that_no_node_touches_are_listed_by_name():
    text = f"{HEAD} test (float x, seq(float) spare, map(int64, float) table) => (float y) {{ y = Neg(x) }}"
    assert (
        refusal_of(onnx.parser.parse_model(text))
        == "a map in 'table'; a sequence as the model's input or output in 'spare'"
    )


def test_sparse_weights():
    model = onnx.parser.parse_model(f"{HEAD} test (float[4] x) => (float[4] y) {{ [sum] y = Add(x, w) }}")
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [2])
    places = helper.make_tensor("", TensorProto.INT64, [1], [3])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [4]))
    assert refusal_of(model) == "a sparse tensor in sum (Add)"
