// The standard Attention, and rotary embeddings.
#include "ops/common/attention.hpp"
#include "ops/common/activations.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr after_past(const Call& call, std::size_t past, Expr x) { return call.has(past) ? concat({call[past], x}, 2) : x; }

struct Masked {
  Expr logits;
  std::optional<Expr> sees_a_key;  ///< Per query. Absent if the masks cannot hide every key.
};

Masked standard_masks(const Call& call, Expr logits) {
  const Expr key = logits.positions(3);
  Expr query = logits.positions(2);
  std::optional<Expr> visible;
  const auto noting = [&](Expr shown) {
    visible = visible ? *visible & shown : shown;
    return shown;
  };
  if (call.has(3)) {
    Expr mask = call[3].rank() == 0 ? call[3].unsqueeze(0) : call[3];
    const Dim missing = missing_keys(mask, logits);
    if (missing < 0) invalid("the mask {} is longer than the {} keys", to_string(mask.shape()), logits.extent(3));
    if (mask.type() == ElementType::boolean) {
      logits = mask_unless(noting(mask.pad_axis(-1, 0, missing, 0)), logits);
    } else {
      mask = mask.cast(logits.type()).pad_axis(-1, 0, missing, -kInfinity);
      noting(~equal(mask, -kInfinity));
      logits = logits + mask.broadcast(logits.shape());
    }
  }
  if (call.has(4)) query = query + call[4].extent(2);
  std::optional<Expr> lengths;
  if (call.has(6)) {
    lengths = call.ranked(6, 1).unsqueeze(-1, 3);
    if (!call.has(4)) query = query + (*lengths - logits.extent(2));
  }
  const std::int64_t behind = call.integer("left_window_size", -1);
  const std::int64_t ahead = call.flag("is_causal") ? 0 : call.integer("right_window_size", -1);
  if (behind >= 0) logits = mask_unless(noting(query - key <= behind), logits);
  if (ahead >= 0) logits = mask_unless(noting(key - query <= ahead), logits);
  if (lengths) logits = hide_unless(noting(key < *lengths), logits);
  if (!call.has(3) && !lengths && behind < 0) return {logits};
  return {logits, visible.value().reduce(Function::max, {-1})};
}

Results standard_attention(const Call& call) {
  const bool joined = call[0].rank() == 3;
  const auto heads = [&](std::size_t input, std::string_view count) {
    return joined ? split_heads(call.ranked(input, 3), call.count(count)) : call.ranked(input, 4);
  };
  const Expr queries = heads(0, "q_num_heads");
  const Expr keys = after_past(call, 4, heads(1, "kv_num_heads"));
  const Expr values = after_past(call, 5, heads(2, "kv_num_heads"));
  const Expr scores = scaled_scores(call, queries, keys);
  const Expr capped = soft_capped(call, scores);
  const Masked masked = standard_masks(call, capped);
  const Expr logits = masked.logits;
  // A fully masked query gives zeros. Only the masks decide that, so a NaN in the data is never mistaken for such a
  // row.
  const auto unless_empty = [&](Expr x) { return masked.sees_a_key ? select(*masked.sees_a_key, x, 0) : x; };
  const bool in_double = call.type("softmax_precision", logits.type()) == ElementType::float64;
  const Expr weights = softmax(in_double ? logits.cast(ElementType::float64) : logits, 3).cast(values.type());
  const Expr y = unless_empty(by_group(weights, values)).cast(queries.type());
  const Expr stages[] = {scores, capped, logits, unless_empty(weights)};
  const std::int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) invalid("'qk_matmul_output_mode' is {}, but must be from 0 to 3", stage);
  return {joined ? join_heads(y) : y, keys, values, stages[stage].cast(queries.type())};
}

Expr rotary(const Call& call) {
  const auto angles = [&](std::size_t input) {
    return call.has(3) ? call.ranked(input, 2).gather(0, call.ranked(3, 2)) : call.ranked(input, 3);
  };
  return rotate_input(call, call[0].rank() == 3 ? call.count("num_heads") : 1, angles(1), angles(2));
}

}  // namespace

Family attention_operators() {
  static constexpr Operator kOperators[] = {
      {"Attention", 23, kFloats, 7, standard_attention},
      {"RotaryEmbedding", 23, kNarrowFloats, 4, rotary},
  };
  return kOperators;
}

}  // namespace reprise::ops
