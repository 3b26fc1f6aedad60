// com.microsoft's Attention and MultiHeadAttention.
#include <cmath>

#include "ops/common/activations.hpp"
#include "ops/common/attention.hpp"
#include "ops/common/indexing.hpp"
#include "ops/common/matmul.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// The number of past keys. If past and present share a buffer with spare capacity, only the device knows it.
struct Past {
  Expr count;
  bool is_shared = false;
  Dim capacity = 0;  ///< Of a shared buffer.
  Dim live = 0;      ///< The rows of it that attention reads.
};

Past past_of(const Call& call, std::optional<Expr> keys, std::optional<std::size_t> length, const Dim& fresh) {
  if (!keys || !length) return {call.full(ElementType::int64, {}, 0).scalar(keys ? keys->extent(2) : 0)};
  const Dim capacity = keys->extent(2);
  if (fresh > capacity) invalid("{} new keys do not fit a cache of {}", fresh, capacity);
  const Expr count = call[*length].reshape({});
  const std::optional<Dim> known = fresh > 0 ? call.dim_if_free(count, capacity - fresh) : std::nullopt;
  return {checked_count(count, capacity - fresh), true, capacity, known ? *known + fresh : capacity};
}

/// The present cache. Its positions are the last axis but one.
Expr appended(const Past& past, Expr cache, Expr fresh) {
  if (!past.is_shared) return concat({cache, fresh}, -2);
  return update_rows(cache, -2, fresh, past.count, past.count + fresh.extent(-2), ir::Tail::kept);
}

/// What attention reads of it. The rest of a shared buffer may hold anything, and zero times NaN is NaN.
Expr attended(const Past& past, Expr cache, Expr fresh) {
  if (!past.is_shared) return appended(past, cache, fresh);
  return update_rows(cache.slice(-2, 0, past.live), -2, fresh, past.count, past.count + fresh.extent(-2),
                     ir::Tail::unused);
}

/// Broadcasts a mask or bias to the logits. With a shared buffer, it ends anywhere from the last real key on.
Expr over_all_keys(const Past& past, Expr x, Expr logits) {
  if (past.is_shared && x.extent(-1) <= past.capacity) x = x.pad_axis(-1, 0, missing_keys(x, logits), 0);
  return x.broadcast(logits.shape());
}

/// Which keys are visible. The mask holds either lengths, or end and start positions, or a flag for each key.
Expr shown_by(Expr mask, const Past& past, Expr logits) {
  const Dim batch = logits.extent(0);
  const Expr key = logits.positions(3);
  const auto bound = [&](const Dim& first) {
    return mask.slice(0, first, batch).cast(ElementType::int64).unsqueeze(-1, 3);
  };
  // The form with 3 * batch + 2 entries appends cumulative lengths, which are not needed here.
  if (mask.rank() == 1 && (mask.size() == batch || mask.size() == 3 * batch + 2)) return key < bound(0);
  if (mask.rank() == 1 && mask.size() == 2 * batch) return (key < bound(0)) & (key >= bound(batch));
  if (mask.rank() == 2 || mask.rank() == 3) return over_all_keys(past, mask.unsqueeze(1, 4 - mask.rank()), logits) > 0;
  if (mask.rank() != 4) invalid("no mask has the shape {}", to_string(mask.shape()));
  // A 4-D mask is a square over all positions. Take the rows of this step's queries.
  return mask.slice(3, 0, logits.extent(3)).gather(2, logits.positions(2).at(1, 0) + past.count) > 0;
}

/// The result, and the logits. Both operators have their attention bias as input 5.
Results attend(const Call& call, const Results& parts, std::size_t mask, const Past& past, const Dim& fresh) {
  Expr logits = scaled_scores(call, parts[0], parts[1]);
  if (call.has(5)) logits = logits + over_all_keys(past, call[5].wide(), logits);
  if (call.has(mask)) {
    const Expr penalty = logits.scalar(call.number("mask_filter_value", -10000));
    logits = logits + select(shown_by(call[mask], past, logits), 0, penalty).broadcast(logits.shape());
  }
  if (call.flag("unidirectional") && logits.extent(2) > 1) {
    logits = mask_unless(logits.positions(3) <= logits.positions(2) + past.count, logits);
  }
  if (past.is_shared) logits = hide_unless(logits.positions(3) < past.count + fresh, logits);
  return {join_heads(by_group(softmax(logits, 3).cast(parts[2].type()), parts[2])), logits};
}

/// GPT-NeoX's rotary embedding: it pairs the first half of a head with the second, and its frequencies have base
/// 10,000.
Expr rotate_from(const Call& call, Expr x, Expr first) {
  const std::int64_t turned =
      call.flag("rotary_embedding_dim") ? call.count("rotary_embedding_dim") : x.extent(3).pin();
  require_within(turned, kMaxTable, "elements to rotate");
  std::vector<double> speeds(turned / 2);
  for (std::size_t i = 0; i < speeds.size(); ++i)
    speeds[i] = std::pow(10000, -2.0 * static_cast<double>(i) / static_cast<double>(turned));
  const ElementType type = x.wide().type();
  const Expr angles = ((x.positions(2) + first).cast(type) * call.table(speeds, type)).unsqueeze(0, 2);
  return rotate(call, x, angles.apply(Function::cos), angles.apply(Function::sin), false);
}

Results self_attention(const Call& call) {
  const Expr weights = call.ranked(1, 2);
  const Ints widths = call.integers("qkv_hidden_sizes", Ints(3, weights.extent(1).pin() / 3));
  if (widths.size() != 3) invalid("'qkv_hidden_sizes' must have three entries");
  const Expr unbiased = matmul(call.ranked(0, 3), weights);
  const Expr projected = call.has(2) ? unbiased + call.ranked(2, 1) : unbiased;
  const Dim fresh = projected.extent(1);
  const Past past =
      past_of(call, call.has(4) ? std::optional{call.ranked(4, 5).at(0, 0)} : std::nullopt,
              call.flag("past_present_share_buffer") ? std::optional<std::size_t>{6} : std::nullopt, fresh);
  Results parts;
  std::int64_t start = 0;
  for (std::int64_t i = 0; i < 3; start += widths[i++]) {
    Expr x = split_heads(projected.slice(2, start, widths[i]), call.count("num_heads"));
    if (i < 2 && call.flag("do_rotary")) x = rotate_from(call, x, past.count);
    parts.push_back(x);
  }
  Results seen = parts;
  const auto both = [&] { return stack({parts[1], parts[2]}, 0); };
  for (std::int64_t i = 1; i < 3 && call.has(4); ++i)
    seen[i] = attended(past, call[4].slice(0, 0, 2), both()).at(0, i - 1);
  Results results{attend(call, seen, 3, past, fresh)[0]};
  if (call.wants(1)) results.push_back(call.has(4) ? appended(past, call[4].slice(0, 0, 2), both()) : both());
  return results;
}

/// In a beam search, `sources` [batch, beams, positions] says which beam's cache holds each past position.
Expr follow_beams(const Past& past, Expr cache, Expr sources) {
  const Dim beams = sources.extent(1);
  const Expr own = cache.positions(0);
  const Expr is_past = cache.positions(2) < past.count;
  const Dim held = past.is_shared ? past.capacity : cache.extent(2);
  const Expr given =
      sources.cast(ElementType::int64).reshape({cache.extent(0), 1, held, 1}).slice(2, 0, cache.extent(2));
  const Expr batch = own / beams * beams + checked_count(select(is_past, given, own % beams), beams - 1);
  const Expr rows = (batch * cache.extent(1) + cache.positions(1)) * cache.extent(2) + cache.positions(2);
  return cache.merge(0, 3).gather(0, rows.at(3, 0));
}

Results multi_head_attention(const Call& call) {
  Results parts;
  Dim start = 0;
  for (std::int64_t i = 0; i < 3; ++i) {
    // In the packed forms, input 0 holds queries, keys and values, or input 1 holds keys and values.
    const std::int64_t holder = call[0].rank() == 5 ? 0 : i > 0 && call[1].rank() == 5 ? 1 : i;
    Expr x = call[holder].rank() == 5 ? call[holder].at(3, i - holder).merge(2, 4) : call[holder];
    if (x.rank() == 3) {
      if (call.has(3)) x = x + call.ranked(3, 1).slice(0, start, x.extent(2));
      start += x.extent(2);
      x = split_heads(x, call.count("num_heads"));
    }
    parts.push_back(x);
  }
  const Dim fresh = parts[1].extent(2);
  const Past past = past_of(call, call.has(6) ? std::optional{call.ranked(6, 4)} : std::nullopt,
                            call.has(8) ? std::optional<std::size_t>{8} : std::nullopt, fresh);
  Results seen = parts;
  for (std::size_t i = 1; i < 3 && call.has(6); ++i) {
    seen[i] = attended(past, call.ranked(5 + i, 4), parts[i]);
    if (call.has(9)) seen[i] = follow_beams(past, seen[i], call.ranked(9, 3));
    parts[i] = appended(past, call[5 + i], parts[i]);
  }
  const Results mixed = attend(call, seen, 4, past, fresh);
  Results results{mixed[0], parts[1], parts[2]};
  if (call.wants(3)) {
    // In this output a masked key has the lowest finite float32, not minus infinity.
    const Expr logits = mixed[1].slice(3, 0, call.known_dim(past.count) + fresh).cast(parts[0].type());
    results.push_back(
        max(logits, parts[0].type() == ElementType::float32 ? std::numeric_limits<float>::lowest() : -kInfinity));
  }
  return results;
}

}  // namespace

Family multi_head_attention_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.Attention", 1, kNarrowFloats, 7, self_attention},
      {"com.microsoft.MultiHeadAttention", 1, kNarrowFloats, 10, multi_head_attention},
  };
  return kOperators;
}

}  // namespace reprise::ops
