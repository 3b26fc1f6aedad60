// The experimental operators that ONNX removed in operator set 10. Models converted from Core ML and Caffe2 hold them.
#include "ops/common/activations.hpp"
#include "ops/common/normalization.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr affine_map(const Call& call, Expr x) {
  return activate("Affine", x, call.number("alpha", 1), call.number("beta", 0));
}

Expr parametric_softplus(const Call& call, Expr x) {
  return activate("ParametricSoftplus", x, call.number("alpha"), call.number("beta"));
}

Expr scaled_tanh(const Call& call, Expr x) {
  return activate("ScaledTanh", x, call.number("alpha"), call.number("beta"));
}

Expr times_scale(const Call& call, Expr x) { return x * call.number("scale", 1); }

Expr scale_image(const Call& call, Expr x) {
  if (!call.has("bias")) return times_scale(call, x);
  const std::vector<float> bias = call.numbers("bias");
  if (x.extent(1) != std::ssize(bias)) invalid("'bias' has {} entries for {} channels", bias.size(), x.extent(1));
  return times_scale(call, x) + per_channel(call.table({bias.begin(), bias.end()}, x.type()), x);
}

/// 'border' is left, top, right, bottom. 'scale' is the result's height and width, in place of the last two.
Expr crop(const Call& call) {
  Expr x = call.ranked(0, 4);
  const Ints border = call.integers("border");
  const Ints extents = call.integers("scale", Ints{});
  if (border.size() != 4) invalid("'border' has {} entries, but needs 4", border.size());
  if (!extents.empty() && extents.size() != 2) invalid("'scale' has {} entries, but needs 2", extents.size());
  for (const std::int64_t entry : join(border, extents)) {
    if (entry < 0 || entry > kMaxElements) invalid("'border' or 'scale' holds {}, which is no extent", entry);
  }
  for (const std::int64_t axis : {2, 3}) {
    const std::int64_t before = border[3 - axis];
    const Dim count = extents.empty() ? x.extent(axis) - before - border[5 - axis] : extents[axis - 2];
    if (count < 0 || before + count > x.extent(axis))
      invalid("the crop does not fit an image of shape {}", to_string(call[0].shape()));
    x = x.slice(axis, before, count);
  }
  return x;
}

Expr constant_fill(const Call& call) {
  const Dims shape = !call.has(0)                  ? dims_of(call.integers("shape", Ints{}))
                     : call.flag("input_as_shape") ? call.known_dims(call[0])
                                                   : call[0].shape();
  return call.full(call.type("dtype", ElementType::float32), join(shape, dims_of(call.integers("extra_shape", Ints{}))),
                   call.number("value", 0));
}

}  // namespace

Family retired_operators() {
  static constexpr Operator kOperators[] = {
      {"Affine", {1, 9}, kFloats, 1, widened<affine_map>},
      {"ConstantFill", {1, 9}, "f32,i32,i64,bool", 1, constant_fill},
      {"Crop", {1, 9}, kFloats, 1, crop},
      {"ImageScaler", {1, 9}, kFloats, 1, widened<scale_image>},
      {"ParametricSoftplus", {1, 9}, kFloats, 1, widened<parametric_softplus>},
      {"Scale", {1, 9}, kFloats, 1, widened<times_scale>},
      {"ScaledTanh", {1, 9}, kFloats, 1, widened<scaled_tanh>},
  };
  return kOperators;
}

}  // namespace reprise::ops
