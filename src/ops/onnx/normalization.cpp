// Norms are written out as reductions and maps, which the compiler fuses into one kernel. Half types are widened first.
#include "ops/common/normalization.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Axes trailing_axes(const Call& call) { return call[0].axes_from(call[0].axis(call.integer("axis", -1))); }

Results layer_norm(const Call& call) {
  const auto [values, mean, inverse] = standardize(call[0], trailing_axes(call), call.number("epsilon", 1e-5f));
  const ElementType stash = call.type("stash_type", ElementType::float32);
  // Before ONNX had this operator, ONNX Runtime defined it, with a result of the scale's type.
  const ElementType type = call[call.opset() < 17 ? 1 : 0].type();
  return {affine(call, values, 1, 2).cast(type), mean.cast(stash), inverse.cast(stash)};
}

Results rms_norm(const Call& call) {
  const Standardized result = standardize(call[0], trailing_axes(call), call.number("epsilon", 1e-5f), false);
  return {affine(call, result.values, 1).cast(call[1].type()), result.inverse_deviation.cast(ElementType::float32)};
}

void check_training(const Call& call) {
  if (!call.flag("training_mode") && call.wants(1)) unsupported("training mode before operator set 14");
}

Results batch_norm(const Call& call) {
  const Expr x = call[0].rank() == 1 ? call[0].unsqueeze(1) : call[0];
  const auto parameter = [&](std::size_t input) {
    return call.flag("spatial", true) ? per_channel(call[input], x)
                                      : call[input].cast(x.wide().type()).reshape(x.extents(1));
  };
  const double epsilon = call.number("epsilon", 1e-5f);
  const auto finish = [&](Expr y) { return y.cast(x.type()).reshape(call[0].shape()); };
  if (!call.flag("training_mode")) {
    return {finish(multiply_add(x.wide() - parameter(3), parameter(1) / sqrt(parameter(4) + epsilon), parameter(2)))};
  }
  const Axes axes = join({0}, x.axes_from(2));
  const auto [values, mean, inverse] = standardize(x, axes, epsilon);
  const double momentum = call.number("momentum", 0.9f);
  const auto update = [&](std::size_t input, Expr current) {
    return (parameter(input) * momentum + current * (1 - momentum)).reshape({x.extent(1)}).cast(call[input].type());
  };
  return {finish(values * parameter(1) + parameter(2)), update(3, mean), update(4, pow(x.wide() - mean, 2).mean(axes))};
}

Expr any_group_norm(const Call& call) {
  const std::int64_t groups = call.count("num_groups");
  return group_norm(call, call[0], groups, call.opset() < 21 && call[1].size() == groups).cast(call[0].type());
}

Expr instance_norm(const Call& call) {
  return call[0].size() == 0 ? call[0] : group_norm(call, call[0], call[0].extent(1)).cast(call[0].type());
}

Expr mean_variance_norm(const Call& call) {
  // The two flags are those of the experimental version, before operator set 9.
  Axes axes = call.integers("axes", call.flag("across_channels") ? Axes{} : Axes{0, 2, 3});
  if (axes.empty()) axes = call[0].axes_from(0);
  const Expr centred = call[0].wide() - call[0].wide().mean(axes);
  if (!call.flag("normalize_variance", true)) return centred.cast(call[0].type());
  return (centred / (sqrt(product_term(centred, centred).mean(axes)) + call.number("epsilon", 1e-9f)))
      .cast(call[0].type());
}

Expr lp_norm(const Call& call) {
  const Expr x = call[0].wide();
  const Axes axes{call.integer("axis", -1)};
  const std::int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) invalid("'p' is {}, but must be 1 or 2", p);
  const Expr norm = p == 1 ? abs(x).sum(axes) : sqrt(product_term(x, x).sum(axes));
  return select(equal(norm, 0), 0, x / norm).cast(call[0].type());
}

Expr local_response_norm(const Call& call) {
  const Expr x = call[0].wide().move_axis(1, -1);
  const std::int64_t size = call.count("size");
  const Expr squares = (x * x).pad_axis(-1, (size - 1) / 2, size / 2, 0);
  const Expr sums =
      squares.view(join(x.shape(), {size}), join(dense_strides(squares.shape()), {1})).fold(Function::add);
  const Expr base = sums * (call.number("alpha", 1e-4f) / static_cast<double>(size)) + call.number("bias", 1);
  return (x * pow(base, -call.number("beta", 0.75))).cast(call[0].type()).move_axis(-1, 1);
}

}  // namespace

Family normalization_operators() {
  static constexpr Operator kOperators[] = {
      {"BatchNormalization", 7, kFloats, 5, batch_norm, check_training},
      {"GroupNormalization", 18, kFloats, 3, any_group_norm},
      {"InstanceNormalization", 6, kFloats, 3, instance_norm},
      {"LRN", 1, kFloats, 1, local_response_norm},
      {"LayerNormalization", 17, kFloats, 3, layer_norm},
      {"LpNormalization", 1, kFloats, 1, lp_norm},
      {"MeanVarianceNormalization", 9, kFloats, 1, mean_variance_norm},
      {"RMSNormalization", 23, kFloats, 2, rms_norm},
      {"SimplifiedLayerNormalization", 1, kFloats, 2, rms_norm},
  };
  return kOperators;
}

}  // namespace reprise::ops
