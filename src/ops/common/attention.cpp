#include "ops/common/attention.hpp"

#include <cmath>
#include "ops/common/indexing.hpp"
#include "ops/common/matmul.hpp"

namespace reprise::ops {

Expr split_heads(Expr x, std::int64_t heads) {
  return x.split(2, {heads, x.extent(2) / heads}).transpose({0, 2, 1, 3});
}

Expr join_heads(Expr x) { return x.transpose({0, 2, 1, 3}).merge(2, 4); }

Expr by_group(Expr a, Expr b) {
  if (a.rank() != 4 || b.rank() != 4 || a.extent(0) != b.extent(0) || b.extent(1) == 0 ||
      a.extent(1) % b.extent(1) != 0) {
    invalid("the batches or heads of {} and {} do not fit", to_string(a.shape()), to_string(b.shape()));
  }
  // A few queries of each head share their keys' loads as rows of one matmul. But then a mask bounds no loop.
  if (constexpr std::int64_t kManyQueries = 128; a.extent(2).most() >= kManyQueries) {
    const Dims heads{b.extent(0), b.extent(1), a.extent(1) / b.extent(1), b.extent(2), b.extent(3)};
    return matmul(a, b.unsqueeze(2).broadcast(heads).merge(1, 3));
  }
  return matmul(a.split(1, {b.extent(1), a.extent(1) / b.extent(1)}), b.unsqueeze(2)).merge(1, 3);
}

Expr scaled_scores(const Call& call, Expr queries, Expr keys) {
  const double given = call.number("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(queries.extent(3).pin());
  return by_group(queries, keys.move_axis(2, 3)).wide() * scale;
}

Expr soft_capped(const Call& call, Expr scores) {
  const double cap = call.number("softcap", 0);
  return cap > 0 ? tanh(scores / cap) * cap : scores;
}

Dim missing_keys(Expr mask, Expr logits) {
  // The mask's length is often a symbol of its own. The guard gives it the keys' formula, and spares kernels a pad.
  return mask.extent(-1) == logits.extent(3) ? 0 : logits.extent(3) - mask.extent(-1);
}

Expr hide_unless(Expr visible, Expr logits) { return select(visible.broadcast(logits.shape()), logits, -kInfinity); }

Expr mask_unless(Expr visible, Expr logits) {
  return select(visible.broadcast(logits.shape()), logits, logits - kInfinity);
}

Expr rotate(const Call& call, Expr x, Expr cosines, Expr sines, bool interleaved) {
  const Dim count = cosines.extent(3);
  const std::int64_t pair_axis = interleaved ? 4 : 3;
  const Expr pairs = x.slice(3, 0, 2 * count).wide().split(3, interleaved ? Dims{count, 2} : Dims{2, count});
  const auto spread = [&](Expr angles) { return angles.wide().unsqueeze(pair_axis).broadcast(pairs.shape()); };
  const Expr signs = call.table({-1, 1}, pairs.type()).unsqueeze(-1, 4 - pair_axis);
  const Expr y =
      multiply_add(pairs, spread(cosines), pairs.flip(pair_axis) * signs * spread(sines)).cast(x.type()).merge(3, 5);
  return concat({y, x.slice(3, 2 * count, x.extent(3) - 2 * count)}, 3);
}

Expr rotate_input(const Call& call, const Dim& heads, Expr cosines, Expr sines) {
  const bool joined = call[0].rank() == 3;
  const Expr x = joined ? call[0].split(2, {heads, call[0].extent(2) / heads}) : call.ranked(0, 4);
  const Dim turned = call.flag("rotary_embedding_dim") ? call.count("rotary_embedding_dim") : x.extent(3);
  if (turned % 2 != 0) invalid("the {} elements to rotate are not pairs", turned);
  const auto spread = [&](Expr angles) { return angles.slice(2, 0, turned / 2).unsqueeze(joined ? 2 : 1); };
  return rotate(call, x, spread(cosines), spread(sines), call.flag("interleaved")).reshape(call[0].shape());
}

Expr take_positions(Expr x, Expr wanted) {
  const Dim length = x.extent(2);
  if (is_same(length, 1)) return x.broadcast({x.extent(0), x.extent(1), wanted.extent(2), x.extent(3)});
  const Expr heads = x.positions(0) * x.extent(1) + x.positions(1);
  return x.merge(0, 3).gather(0, (heads * length + clamp(wanted, 0, length - 1)).at(3, 0));
}

Expr checked_count(Expr count, const Dim& most) {
  const Expr wide = count.cast(ElementType::int64);
  return checked_indices(select(wide < 0, most + 1, wide), most + 1);
}

}  // namespace reprise::ops
