// com.microsoft's RotaryEmbedding, whose inputs differ from those of the standard one.
#include "ops/common/attention.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr microsoft_rotary(const Call& call) {
  // One number is the first position.
  const Expr positions =
      call[1].rank() < 2 ? (call[1].reshape({}) + call.iota(call[0].extent(-2))).unsqueeze(0) : call.ranked(1, 2);
  const Dim width = max(2 * call.ranked(2, 2).extent(1), 1);
  const Dim heads = call.flag("num_heads") ? call.count("num_heads") : max(call[0].extent(-1) / width, 1);
  return rotate_input(call, heads, call[2].gather(0, positions), call.ranked(3, 2).gather(0, positions));
}

}  // namespace

Family contrib_rotary_embedding_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.RotaryEmbedding", 1, kNarrowFloats, 4, microsoft_rotary},
  };
  return kOperators;
}

}  // namespace reprise::ops
