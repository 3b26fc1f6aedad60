// com.microsoft's RelativePositionBias: T5's attention bias, learnt for buckets of the distance from query to key.
#include <algorithm>
#include <cmath>

#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// The bucket of each distance up to `farthest`. Half of the buckets hold one distance each, and the others grow
/// geometrically. float32 decides the edges, as it did when the model was trained.
Ints distance_buckets(std::int64_t count, std::int64_t farthest) {
  const std::int64_t exact = count / 2;
  if (exact < 1 || farthest <= exact) invalid("{} buckets do not fit a 'max_distance' of {}", count, farthest);
  require_within(static_cast<double>(farthest), kMaxTable, "distances");
  const auto level = [&](std::int64_t distance) {
    return std::log(static_cast<float>(distance) / static_cast<float>(exact));
  };
  Ints buckets;
  for (std::int64_t distance = 0; distance < exact; ++distance) buckets.push_back(distance);
  for (std::int64_t distance = exact; distance <= farthest; ++distance) {
    const float beyond = level(distance) / level(farthest) * static_cast<float>(count - exact);
    buckets.push_back(std::min(exact + static_cast<std::int64_t>(beyond), count - 1));
  }
  return buckets;
}

Expr relative_position_bias(const Call& call) {
  const bool both_ways = call.flag("is_bidirectional");
  const std::int64_t count = call.ranked(0, 2).extent(0).pin() / (both_ways ? 2 : 1);
  const std::int64_t farthest = call.count("max_distance");
  const Dims lengths = call.known_dims(concat({call[1].reshape({1}), call[2].reshape({1})}, 0));
  const Expr ahead = call.iota(lengths[1]) - call.iota(lengths[0]).unsqueeze(1);
  const Expr distance = min(both_ways ? abs(ahead) : max(-ahead, 0), farthest);
  const Expr bucket = call.table(distance_buckets(count, farthest)).gather(0, distance);
  // The table's shape says [buckets, heads], but it is stored head by head.
  const Expr table = call[0].reshape({1, call[0].extent(1), call[0].extent(0)});
  return table.gather(2, both_ways ? select(ahead > 0, bucket + count, bucket) : bucket);
}

}  // namespace

Family position_bias_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.RelativePositionBias", 1, kNarrowFloats, 3, relative_position_bias},
  };
  return kOperators;
}

}  // namespace reprise::ops
