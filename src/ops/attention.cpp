// Attention is written out as two contractions around a softmax, which the compiler joins into one kernel.
#include <algorithm>
#include <cmath>

#include "ops/formulas.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

/// [B, S, heads * D] as [B, heads, S, D].
Expr split_heads(Expr x, std::int64_t heads) {
  return x.split(2, {heads, x.extent(2) / heads}).transpose({0, 2, 1, 3});
}
Expr join_heads(Expr x) { return x.transpose({0, 2, 1, 3}).merge(2, 4); }

/// a [B, H, M, K] times b [B, G, K, N], where each of b's heads serves H / G of a's.
Expr by_group(Expr a, Expr b) {
  if (a.rank() != 4 || b.rank() != 4 || a.extent(0) != b.extent(0) || b.extent(1) == 0 ||
      a.extent(1) % b.extent(1) != 0) {
    invalid("the batches or heads of {} and {} do not fit", to_string(a.shape()), to_string(b.shape()));
  }
  return matmul(a.split(1, {b.extent(1), a.extent(1) / b.extent(1)}), b.unsqueeze(2)).merge(1, 3);
}

double scale_for(const Call& call, Expr queries) {
  const double given = call.number("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(queries.extent(3));
}

Expr scaled_scores(const Call& call, Expr queries, Expr keys) {
  return by_group(queries, keys.move_axis(2, 3)).wide() * scale_for(call, queries);
}

Expr after_past(const Call& call, std::size_t past, Expr x) { return call.has(past) ? concat({call[past], x}, 2) : x; }

Expr hide_unless(Expr visible, Expr logits) { return select(visible.broadcast(logits.shape()), logits, -kInfinity); }

Expr standard_masks(const Call& call, Expr logits) {
  const Expr key = logits.positions(3);
  Expr query = logits.positions(2);
  if (call.has(3)) {
    const Expr mask = call[3].rank() == 0 ? call[3].unsqueeze(0) : call[3];
    const std::int64_t missing = logits.extent(3) - mask.extent(-1);
    if (missing < 0) invalid("the mask {} is longer than the {} keys", to_string(mask.shape()), logits.extent(3));
    logits = mask.type() == ElementType::boolean
                 ? hide_unless(mask.pad_axis(-1, 0, missing, 0), logits)
                 : logits + mask.cast(logits.type()).pad_axis(-1, 0, missing, -kInfinity).broadcast(logits.shape());
  }
  if (call.has(4)) query = query + call[4].extent(2);
  if (call.has(6)) {
    const Expr lengths = call.ranked(6, 1).unsqueeze(-1, 3);
    logits = hide_unless(key < lengths, logits);
    if (!call.has(4)) query = query + (lengths - logits.extent(2));
  }
  const std::int64_t behind = call.integer("left_window_size", -1);
  const std::int64_t ahead = call.flag("is_causal") ? 0 : call.integer("right_window_size", -1);
  if (behind >= 0) logits = hide_unless(query - key <= behind, logits);
  return ahead >= 0 ? hide_unless(key - query <= ahead, logits) : logits;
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
  const double cap = call.number("softcap", 0);
  const Expr capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Expr logits = standard_masks(call, capped);
  const bool in_double = call.type("softmax_precision", logits.type()) == ElementType::float64;
  Expr weights = softmax(in_double ? logits.cast(ElementType::float64) : logits, 3).cast(values.type());
  // A query that sees no key gives zeros.
  if (call.has(3) || call.has(6) || call.integer("left_window_size", -1) >= 0) {
    weights = select(weights.apply(Function::is_nan), 0, weights);
  }
  const Expr y = by_group(weights, values).cast(queries.type());
  const Expr stages[] = {scores, capped, logits, weights};
  const std::int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) invalid("'qk_matmul_output_mode' is {}, but must be from 0 to 3", stage);
  return {joined ? join_heads(y) : y, keys, values, stages[stage].cast(queries.type())};
}

/// Which keys a com.microsoft mask shows: it holds lengths, ends and starts, or a flag for each key.
Expr shown_by(Expr mask, Expr logits) {
  const std::int64_t batch = logits.extent(0);
  const Expr key = logits.positions(3);
  const auto bound = [&](std::int64_t first) {
    return mask.slice(0, first, batch).cast(ElementType::int64).unsqueeze(-1, 3);
  };
  if (mask.rank() == 1 && mask.size() == batch) return key < bound(0);
  if (mask.rank() == 1 && mask.size() == 2 * batch) return (key < bound(0)) & (key >= bound(batch));
  if (mask.rank() == 2 || mask.rank() == 3) return mask.unsqueeze(1, 4 - mask.rank()) > 0;
  unsupported(fmt::format("a mask of shape {}", to_string(mask.shape())));
}

/// What com.microsoft's Attention and MultiHeadAttention share. Both have their attention bias as input 5.
Expr microsoft_attend(const Call& call, Expr queries, Expr keys, Expr values, std::size_t mask, std::int64_t past) {
  Expr logits = scaled_scores(call, queries, keys);
  if (call.has(5)) logits = logits + call[5].wide().broadcast(logits.shape());
  if (call.has(mask)) {
    const Expr penalty =
        select(shown_by(call[mask], logits), 0, logits.scalar(call.number("mask_filter_value", -10000)));
    logits = logits + penalty.broadcast(logits.shape());
  }
  if (call.flag("unidirectional") && queries.extent(2) > 1) {
    logits = hide_unless(logits.positions(3) <= logits.positions(2) + past, logits);
  }
  return join_heads(by_group(softmax(logits, 3).cast(values.type()), values));
}

Results self_attention(const Call& call) {
  if (call.flag("do_rotary")) unsupported("'do_rotary'");
  if (call.flag("past_present_share_buffer")) unsupported("'past_present_share_buffer'");
  const Expr weights = call.ranked(1, 2);
  const Ints widths = call.integers("qkv_hidden_sizes", Ints(3, weights.extent(1) / 3));
  if (widths.size() != 3) invalid("'qkv_hidden_sizes' must have three entries");
  const Expr product = matmul(call.ranked(0, 3), weights);
  const Expr projected = call.has(2) ? product + call.ranked(2, 1) : product;
  Results parts;
  std::int64_t start = 0;
  for (const std::int64_t width : widths) {
    parts.push_back(split_heads(projected.slice(2, start, width), call.count("num_heads")));
    start += width;
  }
  for (std::int64_t i = 0; i < 2 && call.has(4); ++i) parts[i + 1] = concat({call[4].at(0, i), parts[i + 1]}, 2);
  Results results{microsoft_attend(call, parts[0], parts[1], parts[2], 3, call.has(4) ? call[4].extent(3) : 0)};
  if (call.wants(1)) results.push_back(stack({parts[1], parts[2]}, 0));
  return results;
}

Results multi_head_attention(const Call& call) {
  if (call.has(8) || call.has(9) || call.wants(3))
    unsupported("a shared cache buffer, a cache indirection or the scores");
  const std::int64_t heads = call.count("num_heads");
  Results parts;
  std::int64_t start = 0;
  for (std::int64_t i = 0; i < 3; ++i) {
    // Queries may hold the keys and values too, and keys the values.
    const std::int64_t holder = call[0].rank() == 5 ? 0 : i > 0 && call[1].rank() == 5 ? 1 : i;
    Expr x = call[holder].rank() == 5 ? call[holder].at(3, i - holder).merge(2, 4) : call[holder];
    if (x.rank() == 3) {
      if (call.has(3)) x = x + call.ranked(3, 1).slice(0, start, x.extent(2));
      start += x.extent(2);
      x = split_heads(x, heads);
    }
    parts.push_back(i == 0 ? x : after_past(call, 5 + i, x));
  }
  return {microsoft_attend(call, parts[0], parts[1], parts[2], 4, call.has(6) ? call[6].extent(2) : 0), parts[1],
          parts[2]};
}

/// The recurrence over a state [B, heads, D, E], unrolled.
Results linear_attention(const Call& call) {
  const std::int64_t heads = call.count("kv_num_heads");
  const Expr queries = split_heads(call.ranked(0, 3), call.count("q_num_heads")).wide();
  const Expr keys = split_heads(call.ranked(1, 3), heads).wide();
  const Expr values = split_heads(call.ranked(2, 3), heads).wide();
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::int64_t steps = queries.extent(2);
  require_within(steps, kMaxSteps, "time steps");
  const Shape shape = join(keys.extents(0, 2), {keys.extent(3), values.extent(3)});
  Expr state = call.has(3) ? call[3].reshape(shape).wide() : call.full(keys.type(), shape, 0);
  Results outputs{values.scalar(0).broadcast(join(queries.extents(0, 2), {0, shape[3]}))};
  for (std::int64_t time = 0; time < steps; ++time) {
    const Expr key = keys.at(2, time).unsqueeze(3);
    Expr value = values.slice(2, time, 1);
    if (rule.starts_with("gated"))
      state = state * exp(split_heads(call.ranked(4, 3), heads).at(2, time).wide()).unsqueeze(3);
    if (rule.ends_with("delta"))
      value = call.ranked(5, 3).at(1, time).wide().unsqueeze(2, 2) * (value - (state * key).sum({2}));
    state = state + key * value;
    outputs.push_back(by_group(queries.slice(2, time, 1), state));
  }
  return {join_heads(concat(outputs, 2) * scale_for(call, queries)).cast(call[0].type()),
          state.cast(call[call.has(3) ? 3 : 0].type())};
}

/// Turns pairs among the first `turned` elements of each head. The angles are [B, S, turned / 2].
Expr rotate(const Call& call, std::int64_t heads, std::int64_t turned, Expr cosines, Expr sines) {
  const bool joined = call[0].rank() == 3;
  const Expr x = joined ? call[0].split(2, {heads, call[0].extent(2) / heads}) : call.ranked(0, 4);
  if (turned == 0) turned = x.extent(3);
  const std::int64_t pair_axis = call.flag("interleaved") ? 4 : 3;
  const Expr pairs =
      x.slice(3, 0, turned).wide().split(3, pair_axis == 4 ? Shape{turned / 2, 2} : Shape{2, turned / 2});
  const auto spread = [&](Expr angles) {
    return angles.slice(2, 0, turned / 2)
        .wide()
        .unsqueeze(joined ? 2 : 1)
        .unsqueeze(pair_axis)
        .broadcast(pairs.shape());
  };
  const Expr signs = call.table({-1, 1}, pairs.type()).unsqueeze(-1, 4 - pair_axis);
  const Expr y = (pairs * spread(cosines) + pairs.flip(pair_axis) * signs * spread(sines)).cast(x.type()).merge(3, 5);
  return concat({y, x.slice(3, turned, x.extent(3) - turned)}, 3).reshape(call[0].shape());
}

Expr rotary(const Call& call) {
  const auto angles = [&](std::size_t input) {
    return call.has(3) ? call.ranked(input, 2).gather(0, call.ranked(3, 2)) : call.ranked(input, 3);
  };
  return rotate(call, call[0].rank() == 3 ? call.count("num_heads") : 1, call.integer("rotary_embedding_dim", 0),
                angles(1), angles(2));
}

Expr microsoft_rotary(const Call& call) {
  if (call.flag("is_packed_batching")) unsupported("'is_packed_batching'");
  // One number is the first position.
  const Expr positions =
      call[1].rank() < 2 ? (call[1].reshape({}) + call.iota(call[0].extent(-2))).unsqueeze(0) : call.ranked(1, 2);
  const std::int64_t width = std::max<std::int64_t>(2 * call.ranked(2, 2).extent(1), 1);
  const std::int64_t heads =
      call.flag("num_heads") ? call.count("num_heads") : std::max<std::int64_t>(call[0].extent(-1) / width, 1);
  return rotate(call, heads, call.integer("rotary_embedding_dim", 0), call[2].gather(0, positions),
                call.ranked(3, 2).gather(0, positions));
}

constexpr Operator kOperators[] = {
    {"Attention", 7, standard_attention},
    {"LinearAttention", 6, linear_attention},
    {"RotaryEmbedding", 4, rotary},
    {"com.microsoft.Attention", 7, self_attention},
    {"com.microsoft.MultiHeadAttention", 10, multi_head_attention},
    {"com.microsoft.RotaryEmbedding", 4, microsoft_rotary},
};

}  // namespace

Family attention_operators() { return kOperators; }

}  // namespace reprise::ops
