// TopK without a sort: an element's rank is the number of those that come before it.
#include "ops/formulas.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

/// The positions of each row's `k` best keys, best first. Of equal keys the earlier is the better.
Expr best_positions(const Call& call, Expr keys, std::int64_t k, Function best) {
  constexpr std::int64_t kBlock = 1024;
  const std::int64_t rows = keys.extent(0);
  const std::int64_t length = keys.extent(1);
  if (k == 1) return position_of(best, keys, 1);
  if (length > 2 * kBlock && k <= kBlock / 2) {
    // The best of all are among the best of each block.
    const std::int64_t blocks = ceil_div(length, kBlock);
    const Expr padded =
        keys.pad_axis(1, 0, blocks * kBlock - length, call.constant(ir::identity_of(best, keys.type())));
    const Expr inside = best_positions(call, padded.reshape({rows * blocks, kBlock}), k, best).split(0, {rows, blocks});
    const Expr candidates = (inside + inside.positions(1) * kBlock).merge(1, 3);
    return gather_elements(candidates, best_positions(call, gather_elements(padded, candidates, 1), k, best), 1);
  }
  require_within(static_cast<double>(keys.size()) * static_cast<double>(length), kMaxPairs, "comparisons");
  const Expr own = keys.unsqueeze(2);
  const Expr other = keys.unsqueeze(1);
  const Expr ahead = (best == Function::max ? other > own : other < own) |
                     (equal(other, own) & (other.positions(2) < own.positions(1)));
  const Expr ranks = ahead.cast(ElementType::int32).fold(Function::add).unsqueeze(1);
  const Expr wanted = call.iota(k).cast(ElementType::int32).unsqueeze(1);
  return select(equal(ranks, wanted), ranks.positions(2), 0).fold(Function::max);
}

Results top_k(const Call& call) {
  const std::int64_t axis = call[0].axis(call.integer("axis", -1));
  const std::int64_t k = call.has(1) ? call.known_integer(call[1]) : call.integer("k");
  if (k < 0 || k > call[0].extent(axis)) invalid("cannot take {} of {} elements", k, call[0].extent(axis));
  const Expr x = call[0].move_axis(axis, -1);
  const Expr rows = x.merge(0, x.rank() - 1);
  // NaN ranks with infinity. The casts round a half type, so that its elements compare alike wherever they are
  // computed.
  const Expr keys =
      is_float(x.type()) ? select(rows.apply(Function::is_nan), kInfinity, rows.wide().cast(x.type())) : rows;
  const Expr positions = best_positions(call, keys, k, call.flag("largest", true) ? Function::max : Function::min);
  const auto restore = [&](Expr y) { return y.split(0, x.extents(0, x.rank() - 1)).move_axis(-1, axis); };
  return {restore(gather_elements(rows, positions, 1)), restore(positions)};
}

constexpr Operator kOperators[] = {
    {"TopK", 2, top_k},
};

}  // namespace

Family ordering_operators() { return kOperators; }

}  // namespace reprise::ops
