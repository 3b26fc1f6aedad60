// com.microsoft's GroupQueryAttention. The length of each sequence's KV cache is not read back to the host: it is
// applied on the device, by masks and gathers.
#include <limits>

#include "ops/common/activations.hpp"
#include "ops/common/attention.hpp"
#include "ops/common/indexing.hpp"
#include "ops/common/packed.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// Input numbers. Where inputs come in pairs (key and value, cosines and sines, query and key norm), this names the
/// first. Below, `part` is 0 for keys and 1 for values.
enum Input : std::uint8_t {
  key = 1,
  past_key = 3,
  last_keys = 5,
  total_length = 6,
  cosines = 7,
  position_ids = 9,
  attention_bias = 10,
  head_sink = 11,
  key_scale = 12,
  query_norm = 14,
  query_lengths = 16,
};

/// Quantizes and dequantizes the KV cache. A float cache passes through unchanged.
class CacheFormat {
 public:
  CacheFormat(const Call& call, std::size_t part, Expr fresh) : type_{fresh.type()} {
    const std::string_view kind =
        call.choice(part == 0 ? "k_quant_type" : "v_quant_type", {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    if (kind == "NONE") return;
    const Expr scale = call[key_scale + part].cast(ElementType::float32);
    scale_ = kind == "PER_TENSOR" ? scale.reshape({}) : scale.reshape({fresh.extent(1), 1, fresh.extent(3)});
    in_pairs_ = call.integer("kv_cache_bit_width", 8) == 4;
  }

  Expr encode(Expr x) const {
    if (!scale_) return x;
    const Expr codes = (x.wide() / *scale_).apply(Function::round).cast(ElementType::int8);
    if (!in_pairs_) return codes;
    const Expr pairs = (clamp(codes, -8, 7) + 8).cast(ElementType::uint8).split(3, {x.extent(3) / 2, 2});
    return pairs.at(4, 0) | binary(Function::shift_left, pairs.at(4, 1), 4);
  }

  Expr decode(Expr x) const {
    if (!scale_) return x;
    return ((in_pairs_ ? unpack_bits(x, 4) - 8 : x).cast(ElementType::float32) * *scale_).cast(type_);
  }

 private:
  ElementType type_;
  std::optional<Expr> scale_;
  bool in_pairs_ = false;
};

/// Queries, keys and values, by head.
Results parts_of(const Call& call) {
  const std::int64_t heads = call.count("num_heads");
  const std::int64_t groups = call.count("kv_num_heads");
  if (call.has(key)) {
    return {split_heads(call.ranked(0, 3), heads), split_heads(call.ranked(key, 3), groups),
            split_heads(call.ranked(key + 1, 3), groups)};
  }
  const Expr all = split_heads(call.ranked(0, 3), heads + 2 * groups);
  return {all.slice(1, 0, heads), all.slice(1, heads, groups), all.slice(1, heads + groups, groups)};
}

/// A cache's rows in one step.
struct CacheRows {
  Dim capacity;  ///< Of the present cache.
  Dim live;      ///< Those that attention reads.
};

/// For `total` tokens, of which `fresh` are new. The two usual cases are a shared buffer, and a cache that grows.
CacheRows cache_rows(const Call& call, Expr total, const Dim& held, const Dim& fresh) {
  const std::optional<Dim> used = call.dim_if_free(total, held + fresh);
  if (used && *used == held + fresh) return {held + fresh, held + fresh};
  if (used && *used > 0) return {*used <= held ? held : *used, *used == fresh ? fresh : *used};
  // The host asks only for the capacity, which stays the same while a shared buffer fills.
  const Dim most = call.known_dim(max(total, held));
  const Dim capacity = most == held ? held : most == held + fresh ? held + fresh : most;
  return {capacity, capacity};
}

/// The cache positions and masks of one prefill or decode step. Per-sequence values have the shape [batch, 1, 1, 1].
class Step {
 public:
  Step(const Call& call, const Results& parts)
      : call_{call},
        length_{parts[0].extent(2)},
        held_{call.has(past_key) ? call.ranked(past_key, 4).extent(2) : 0},
        window_{call.integer("local_window_size", -1)},
        slides_{call.flag("sliding_window_cache")},
        total_{call[total_length].reshape({}).cast(ElementType::int64)},
        rows_{slides_ ? CacheRows{held_, held_ + length_} : cache_rows(call, total_, held_, length_)},
        end_{checked_count(each(last_keys), (slides_ ? kLongest : rows_.live) - 1) + 1},
        first_{end_ - min(call.has(query_lengths) ? checked_count(each(query_lengths), length_) : end_.scalar(length_),
                          end_)} {
    if (slides_ && (window_ < 1 || window_ > held_))
      invalid("a cache of {} cannot hold a window of {}", held_, window_);
    if (!slides_) first_ = is_prompt() ? first_.scalar(0).broadcast(first_.shape()) : checked_count(first_, held_);
  }

  /// Normalises and rotates queries (0) or keys (1).
  Expr embed(Expr x, std::size_t which) const {
    if (x.size() == 0) return x;
    if (call_.has(query_norm + which)) {
      const double epsilon =
          call_.number(which == 0 ? "q_norm_epsilon" : "k_norm_epsilon", call_.number("qk_norm_epsilon", 1e-6));
      x = (x.wide() / sqrt(pow(x.wide(), 2).mean({3}) + epsilon) * call_.ranked(query_norm + which, 1).wide())
              .cast(x.type());
    }
    if (!call_.flag("do_rotary")) return x;
    const auto angles = [&](std::size_t input) { return call_.ranked(input, 2).gather(0, positions()).unsqueeze(1); };
    return rotate(call_, x, angles(cosines), angles(cosines + 1), call_.flag("rotary_interleaved"));
  }

  /// The keys or values that attention reads.
  Expr attended(std::size_t part, Expr fresh) const {
    if (is_prompt() && fresh.size() != 0) return fresh.slice(2, 0, rows_.live);
    return joined(part, fresh, rows_.live);
  }

  Expr present(std::size_t part, Expr fresh) const {
    if (is_prompt() && held_ == 0) return attended(part, fresh);
    if (!slides_) return joined(part, fresh, rows_.capacity);
    const Expr position = call_.iota(held_).unsqueeze(1) + origin(end_);
    return select(position < end_, take_positions(attended(part, fresh), position - origin(first_)), 0);
  }

  Expr visible(Expr logits) const {
    const Expr position = logits.positions(3) + origin(first_);
    if (!call_.flag("causal", true)) return position < end_;
    const Expr query = logits.positions(2) + first_;
    // A query in the padding sees what the last real one does.
    const Expr last = min(query, end_ - 1);
    Expr seen = position <= last;
    // The sizes alone imply this, and so it bounds the kernel's loops.
    if (!slides_ && !call_.has(query_lengths) && length_ > 1)
      seen = seen & (position <= logits.positions(2) + (is_prompt() ? 0 : rows_.live - length_));
    return window_ < 0 ? seen : seen & (position > last - window_);
  }

  /// The attention bias, whose columns are positions in the sequence.
  Expr bias_for(Expr logits) const {
    const Expr bias = call_.ranked(attention_bias, 4).wide();
    if (!slides_) return bias.pad_axis(3, 0, logits.extent(3) - bias.extent(3), 0).broadcast(logits.shape());
    const Expr columns = min(logits.positions(3) + origin(first_), bias.extent(3) - 1);
    return gather_elements(bias.broadcast(join(logits.extents(0, 3), {bias.extent(3)})),
                           columns.broadcast(logits.shape()), 3);
  }

  /// `scores` as an output, which has a column for each position.
  Expr reported(Expr scores) const {
    return select(visible(scores), scores, 0).slice(3, 0, call_.known_dim(total_)).cast(call_[0].type());
  }

 private:
  static constexpr std::int64_t kLongest = std::numeric_limits<std::int32_t>::max();

  /// Whether the sizes show that there are no earlier tokens.
  bool is_prompt() const { return !slides_ && !call_.has(query_lengths) && rows_.live <= length_; }

  /// The past rows of `part`, then the fresh ones, then zeros: `count` in all.
  Expr joined(std::size_t part, Expr fresh, const Dim& count) const {
    const Expr past = call_.has(past_key) ? call_.ranked(past_key + part, 4) : fresh.slice(2, 0, 0);
    const Expr all = count <= held_ ? past.slice(2, 0, count) : past.pad_axis(2, 0, count - held_, 0);
    const Expr base = origin(first_);
    // A layer may have no keys of its own, and read another's cache.
    if (fresh.size() == 0) return update_rows(all, 2, all.slice(2, 0, 0), end_ - base, end_ - base, ir::Tail::unused);
    const Expr end = call_.has(query_lengths) ? end_ : first_ + length_;
    return update_rows(all, 2, fresh, first_ - base, end - base, ir::Tail::unused);
  }

  Expr each(std::size_t input) const { return call_[input].reshape({call_[0].extent(0), 1, 1, 1}); }

  /// The sequence position in the cache's first row after `count` tokens. When a sliding-window cache is full, it drops
  /// all the rows outside the window at once.
  Expr origin(Expr count) const {
    if (!slides_) return count.scalar(0);
    const Dim dropped = held_ - window_ + 1;
    return (max(count - held_, 0) + (dropped - 1)) / dropped * dropped;
  }

  /// [batch, length], for rotation.
  Expr positions() const {
    const Expr steps = call_.iota(length_).unsqueeze(0);
    const Expr starts_anew = equal(total_, call_.has(query_lengths) ? -1 : length_);
    if (!call_.has(position_ids))
      return select(starts_anew, steps, min(first_.merge(1, 4) + steps, end_.merge(1, 4) - 1));
    const Expr given = call_.ranked(position_ids, 2);
    const Expr counted = given.slice(0, 0, 1).slice(1, 0, 1) + steps;
    return given.extent(1) < length_ ? counted : select(starts_anew, counted, given.slice(1, 0, length_));
  }

  const Call& call_;
  Dim length_;
  Dim held_;  ///< The rows of the past cache.
  std::int64_t window_;
  bool slides_;
  Expr total_;
  CacheRows rows_;
  Expr end_;    ///< How many tokens there are after this step.
  Expr first_;  ///< How many there were before it.
};

Results group_query_attention(const Call& call) {
  Results parts = parts_of(call);
  if (parts[1].size() > 0 && parts[1].extent(2) != parts[0].extent(2)) {
    invalid("there are {} queries, but {} new keys", parts[0].extent(2), parts[1].extent(2));
  }
  const Step step{call, parts};
  for (std::size_t i = 0; i < 2; ++i) parts[i] = step.embed(parts[i], i);
  // An attention sink is one more key, whose value is zero. Adding 8 keys instead of 1 keeps the kernel's vector loads.
  const std::int64_t sinks = call.has(head_sink) || call.integer("smooth_softmax", 0) == 1 ? 8 : 0;
  Results results{parts[0]};
  for (std::size_t part = 0; part < 2; ++part) {
    const CacheFormat format{call, part, parts[part + 1]};
    const Expr fresh = format.encode(parts[part + 1]);
    results.push_back(step.present(part, fresh));
    parts[part + 1] = format.decode(step.attended(part, fresh)).pad_axis(2, 0, sinks, 0);
  }
  Expr scores = soft_capped(call, scaled_scores(call, parts[0], parts[1]));
  if (call.has(attention_bias)) scores = scores + step.bias_for(scores);
  Expr logits = hide_unless(step.visible(scores), scores);
  if (sinks > 0) {
    const Expr sink = call.has(head_sink) ? call[head_sink].reshape({scores.extent(1), 1, 1}).wide() : scores.scalar(0);
    logits = select(equal(logits.positions(3), logits.extent(3) - 1), sink, logits);
  }
  const Expr weights = softmax(logits, 3);
  results[0] = join_heads(by_group(weights.cast(parts[2].type()), parts[2]));
  if (call.wants(3)) results.push_back(step.reported(call.integer("qk_output", 0) == 2 ? weights : scores));
  return results;
}

void check_outputs(const Call& call) {
  if (call.wants(3) && call.flag("sliding_window_cache")) unsupported("'qk_output' with 'sliding_window_cache'");
}

}  // namespace

Family group_query_attention_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.GroupQueryAttention", 1, kNarrowFloats, 17, group_query_attention, check_outputs},
  };
  return kOperators;
}

}  // namespace reprise::ops
