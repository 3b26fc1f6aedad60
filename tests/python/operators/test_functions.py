"""Functions that a model defines, against ONNX Runtime."""

import numpy as np
import onnx

from tests.support.comparing import check_model, inspect, random

HEAD = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
OWN = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def test_nested_calls_with_attributes_and_defaults_fuse():
    model = onnx.parser.parse_model(f"""{HEAD}
        test (float[3, 5] x) => (float[3, 5] y) {{
            a = local.Twice<slope = 0.25>(x)
            y = local.Leak(a)
        }}
        {OWN} Leak <slope: float = 0.5> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}
        {OWN} Twice <slope> (x) => (y) {{
            a = local.Leak<slope: float = @slope>(x)
            b = Sub(x, a)
            y = local.Leak<slope: float = @slope>(b)
        }}""")
    assert inspect(check_model(model, {"x": random(3, 5)}))["kernels"] == 1


def test_absent_inputs_and_attributes():
    model = onnx.parser.parse_model(f"""{HEAD}
        test (float[3, 5] x, float low) => (float[3, 5] a, float[3, 5] b, float[3, 5] c) {{
            a, unused = local.Both(x)
            b, c = local.Both<axis = 0>(x, low)
        }}
        {OWN} Both <axis> (x, low) => (y, clipped) {{
            clipped = Clip(x, low)
            y = Softmax<axis: int = @axis>(clipped)
        }}""")
    check_model(model, {"x": random(3, 5), "low": np.array(-0.5, np.float32)})


def test_a_call_in_a_branch_and_a_branch_in_a_call():
    model = onnx.parser.parse_model(f"""{HEAD}
        test (float[4] x, bool flag) => (float[4] y) {{
            y = If(flag) <
                then_branch = yes () => (float[4] a) {{ a = local.Choose<gain = 3.0>(x, flag) }},
                else_branch = no () => (float[4] b) {{ b = local.Choose<gain = 5.0>(x, flag) }}>
        }}
        {OWN} Choose <gain> (x, flag) => (y) {{
            y = If(flag) <
                then_branch = yes () => (float[4] p) {{ k = Constant<value_float: float = @gain>() p = Mul(x, k) }},
                else_branch = no () => (float[4] q) {{ k = Constant<value_float: float = @gain>() q = Add(x, k) }}>
        }}""")
    check_model(model, *({"x": random(4), "flag": np.array(flag)} for flag in (True, False)))
