#include "ops/common/normalization.hpp"

namespace reprise::ops {

Standardized standardize(Expr x, const Axes& axes, double epsilon, bool centre) {
  Expr mean = x.wide().mean(axes);
  if (!centre) mean = mean.scalar(0).broadcast(mean.shape());
  const Expr centred = centre ? x.wide() - mean : x.wide();
  const Expr inverse = 1 / sqrt(product_term(centred, centred).mean(axes) + epsilon);
  return {centred * inverse, mean, inverse};
}

Expr affine(const Call& call, Expr x, std::size_t scale, std::size_t bias) {
  const auto spread = [&](std::size_t input) { return call[input].cast(x.type()).broadcast(x.shape()); };
  return call.has(bias) ? multiply_add(x, spread(scale), spread(bias)) : x * spread(scale);
}

Expr per_channel(Expr list, Expr x) {
  return list.cast(x.wide().type()).reshape({x.extent(1)}).unsqueeze(-1, x.rank() - 2);
}

Expr group_norm(const Call& call, Expr x, const Dim& groups, bool scale_per_group) {
  const Expr grouped = x.split(1, {groups, x.extent(1) / groups});
  Expr values = standardize(grouped, grouped.axes_from(2), call.number("epsilon", 1e-5f)).values;
  if (!scale_per_group) values = values.reshape(x.shape());
  return multiply_add(values, per_channel(call[1], values), per_channel(call[2], values)).reshape(x.shape());
}

}  // namespace reprise::ops
