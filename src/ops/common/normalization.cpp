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

}  // namespace reprise::ops
