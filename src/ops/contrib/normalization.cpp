// com.microsoft's layer norms, fused with a residual addition or an embedding lookup.
#include "ops/common/normalization.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

template <bool kCentre>
Results skip_norm(const Call& call) {
  const std::size_t bias = kCentre ? 4 : 3;
  Expr sum = call[0].wide() + call[1].wide().broadcast(call[0].shape());
  if (call.has(bias)) sum = sum + call[bias].wide().broadcast(sum.shape());
  const auto [values, mean, inverse] = standardize(sum, {-1}, call.number("epsilon", 1e-12f), kCentre);
  const ElementType type = call[0].type();
  return {affine(call, values, 2, kCentre ? 3 : kVariadic).cast(type), mean.cast(ElementType::float32),
          inverse.cast(ElementType::float32), sum.cast(type)};
}

Results embed_norm(const Call& call) {
  const Expr ids = call.ranked(0, 2);
  const Expr positions = call.has(8) ? call[8] : ids.positions(1);
  Expr sum = call.ranked(2, 2).gather(0, ids).wide() + call.ranked(3, 2).gather(0, positions).wide();
  if (call.has(1) && call.has(4)) sum = sum + call.ranked(4, 2).gather(0, call[1]).wide();
  const Expr values = standardize(sum, {-1}, call.number("epsilon", 1e-12f)).values;
  const Expr lengths = call.has(7) ? equal(call[7], 1).cast(ElementType::int32).fold(Function::add)
                                   : call.full(ElementType::int32, {ids.extent(0)}, 0);
  return {affine(call, values, 5, 6).cast(call[2].type()), lengths, sum.cast(call[2].type())};
}

}  // namespace

Family contrib_normalization_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.EmbedLayerNormalization", 1, kNarrowFloats, 9, embed_norm},
      {"com.microsoft.SkipLayerNormalization", 1, kNarrowFloats, 5, skip_norm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, kNarrowFloats, 4, skip_norm<false>},
  };
  return kOperators;
}

}  // namespace reprise::ops
