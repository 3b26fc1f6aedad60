// Quantized mixtures of experts. Routing stays on the device: the chosen experts become the indices of a gather inside
// the matmuls.
#include <algorithm>
#include <bit>

#include "ops/common/activations.hpp"
#include "ops/common/indexing.hpp"
#include "ops/common/matmul.hpp"
#include "ops/common/packed.hpp"
#include "ops/common/scan.hpp"
#include "ops/common/sort.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// The `k` experts with the highest scores [tokens, experts], as [tokens, k]. In a tie the first wins.
Expr best_experts(Expr scores, std::int64_t k) {
  if (k > scores.extent(1)) invalid("'k' is {}, but there are {} experts", k, scores.extent(1));
  return sort(scores.unsqueeze(2), k, true).positions;
}

/// The argsort of a list of non-negative integers.
Expr order_of(Expr list) {
  return sort(list.cast(counter_type(list.size())).reshape({1, list.size(), 1}), list.size()).positions.at(0, 0);
}

/// Arranges the (token, expert) pairs into batches of rows for a grouped GEMM. All rows of a batch use the same expert.
class Dispatch {
 public:
  Dispatch(const Call& call, Expr chosen, std::int64_t experts)
      : experts_{chosen.merge(0, 2)}, pairs_{call.iota(chosen.size()).unsqueeze(1)}, shape_{chosen.shape()} {
    // Grouping pays only if experts have several tokens each. Otherwise every pair is a batch of its own.
    if (chosen.size().most() >= 4 * experts) group(call, experts);
  }

  /// [tokens, width] as [batches, rows, width].
  Expr rows_of(Expr x) const {
    if (places_) return x.gather(0, pairs_ / shape_[1]);
    return x.unsqueeze(1).broadcast(join(shape_, {x.extent(1)})).merge(0, 2).unsqueeze(1);
  }

  /// The expert of each batch.
  Expr experts() const { return experts_; }

  /// [batches, rows, width] as [tokens, width]: the sum of each token's rows, times their `shares` [tokens, k].
  Expr mix(Expr rows, Expr shares) const {
    const Expr ordered = places_ ? rows.merge(0, 2).gather(0, *places_) : rows;
    return (ordered.reshape(join(shape_, {rows.extent(2)})).wide() * shares.unsqueeze(2)).sum({1}).at(1, 0);
  }

 private:
  /// Sorts the pairs by expert, so that a batch reads its weights once for many tokens. An expert's last batch is
  /// padded with other pairs, whose results are never read.
  void group(const Call& call, std::int64_t experts) {
    const Expr chosen = experts_;
    const Dim pairs = chosen.size();
    const auto rows =
        static_cast<std::int64_t>(std::bit_floor(std::clamp<std::uint64_t>(pairs.most() / experts, 16, 64)));
    const auto total = [](Expr terms) { return terms.cast(ElementType::int64).fold(Function::add); };
    const Expr expert = call.iota(experts);
    const Expr counts = total(equal(chosen, expert.unsqueeze(1)));
    const auto before = [&](Expr x) { return total(select(expert < expert.unsqueeze(1), x, 0)); };
    const Expr first_batch = before((counts + (rows - 1)) / rows);
    // How far padding moves an expert's pairs from their places in the sorted list.
    const Expr shift = first_batch * rows - before(counts);
    const Expr batch = call.iota(floor_div(pairs + experts * (rows - 1), rows)).unsqueeze(1);
    experts_ = total(first_batch <= batch) - 1;
    const Expr order = order_of(chosen);
    const Expr sorted = batch * rows + call.iota(rows) - shift.gather(0, experts_).unsqueeze(1);
    pairs_ = order.gather(0, min(sorted, pairs - 1));
    places_ = order_of(order) + shift.gather(0, chosen);
  }

  Expr experts_;                ///< The expert of each batch.
  Expr pairs_;                  ///< The pair in each row of each batch.
  std::optional<Expr> places_;  ///< Each pair's row, if pairs are grouped.
  Dims shape_;                  ///< [tokens, k].
};

Expr tokens_of(Expr x) {
  if (!is_float(x.type()) || x.rank() < 2) invalid("input 0 must be floats with 2 or 3 axes");
  return x.merge(0, x.rank() - 1);
}

Expr squared_relu(Expr x) { return pow(max(x.wide(), 0), 2).cast(x.type()); }

/// Applies to each row its expert's layer fc1, fc2 or fc3 (`layer` 0, 1 or 2) of com.microsoft.QMoE.
Expr expert_layer(const Call& call, const Dispatch& dispatch, std::size_t layer, Expr rows) {
  const std::size_t first = 2 + 3 * layer;
  const std::int64_t bits =
      bit_width(call, fmt::format("fc{}_expert_weight_bits", layer + 1), call.integer("expert_weight_bits", 4));
  const Dims shape = call.ranked(first, 3).extents(0, 2);
  if (shape[0] != call[1].extent(-1))
    invalid("input {} has {} experts, but the router has {}", first, shape[0], call[1].extent(-1));
  const std::int64_t width = rows.extent(2).pin();
  const bool in_blocks = call[first + 1].rank() == 3 && call.flag("block_size");
  const std::int64_t block = in_blocks ? call.count("block_size") : std::max<std::int64_t>(width, 1);
  BlockRows matrix{shape, width, bits, block, call[first], call[first + 1]};
  if (call.has(first + 2)) matrix.bias = call[first + 2];
  if (call.has(11 + layer)) {
    // With one zero point for each row, they are packed along the rows.
    const Expr given = call[11 + layer];
    matrix.zero_points = given.rank() == 2 ? unpack_bits(given, bits).slice(1, 0, shape[1]) : given;
  }
  return multiply(call, rows, matrix, dispatch.experts()).wide();
}

Expr swiglu(const Call& call, Expr gate, Expr linear) {
  const double limit = call.number("swiglu_limit", kInfinity);
  const bool limits_last = call.flag("swiglu_limit_after_activation");
  const Expr opened = limits_last ? gate : min(gate, limit);
  const Expr active = opened * sigmoid(opened * call.number("activation_alpha", 1));
  return (limits_last ? min(active, limit) : active) *
         (clamp(linear, -limit, limit) + call.number("activation_beta", 0));
}

/// The activation of the first layer, gated by the third or by half of its own columns.
Expr expert_activation(const Call& call, const Dispatch& dispatch, Expr rows) {
  const std::string_view name =
      call.choice("activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"});
  Expr x = expert_layer(call, dispatch, 0, rows);
  std::optional<Expr> linear;
  if (call.has(8)) {
    linear = expert_layer(call, dispatch, 2, rows);
  } else if (name.ends_with("glu")) {
    const Dim width = x.extent(2) / 2;
    const Expr halves =
        call.integer("swiglu_fusion", 0) == 2 ? x.split(2, {2, width}) : x.split(2, {width, 2}).move_axis(3, 2);
    x = halves.at(2, 0);
    linear = halves.at(2, 1);
  }
  if (name == "swiglu") return swiglu(call, x, linear.value());
  if (name == "relu") x = max(x, 0);
  if (name == "relu2") x = squared_relu(x);
  if (name == "silu") x = x * sigmoid(x);
  if (name == "gelu" || name == "geglu") x = gelu(x, true);
  return linear ? x * *linear : x;
}

/// As in ONNX Runtime's CPU kernel, the softmax is over the chosen experts, whatever 'normalize_routing_weights' says.
Expr microsoft_shares(const Call& call, Expr logits, Expr chosen) {
  if (!call.has(14)) return softmax(gather_elements(logits, chosen, 1), 1);
  const Expr shares = gather_elements(call[14].reshape(logits.shape()).wide(), chosen, 1);
  if (!call.flag("normalize_routing_weights")) return shares;
  const Expr total = shares.sum({1});
  return select(equal(total, 0), 0, shares / total);
}

void check_microsoft_mixture(const Call& call) {
  for (const char* name : {"fc1_expert_weight_bits", "fc2_expert_weight_bits", "fc3_expert_weight_bits"})
    bit_width(call, name, call.integer("expert_weight_bits", 4));
  if (const std::string kind = call.has("quant_type") ? call.text("quant_type") : "int"; kind != "int") {
    unsupported(fmt::format("the 'quant_type' '{}'", kind));
  }
  if (call.integer("weights_prepacked", 0) > 0) unsupported("the layout that 'weights_prepacked' names");
  if (call.flag("use_sparse_mixer")) unsupported("'use_sparse_mixer'");
}

Expr microsoft_mixture(const Call& call) {
  const Expr x = tokens_of(call[0]);
  const Expr logits = call[1].reshape({x.extent(0), call[1].extent(-1)}).wide();
  // In a tie ONNX Runtime picks the last expert, hence the flip.
  const Expr chosen = logits.extent(1) - 1 - best_experts(logits.flip(1), call.count("k", 1));
  const Dispatch dispatch{call, chosen, logits.extent(1).pin()};
  const Expr inner = expert_activation(call, dispatch, dispatch.rows_of(x)).cast(x.type());
  const Expr y = dispatch.mix(expert_layer(call, dispatch, 1, inner), microsoft_shares(call, logits, chosen));
  return y.cast(x.type()).reshape(call[0].shape());
}

/// Experts that work in a narrower latent space, beside one shared expert.
Expr amd_mixture(const Call& call) {
  call.choice("activation_type", {"relu2"});
  call.choice("routing_type", {"sigmoid"});
  const std::int64_t bits = bit_width(call, "expert_weight_bits", 4);
  const auto weights = [&](std::size_t input, Dims rows, Expr x) {
    return BlockRows{std::move(rows), x.extent(-1).pin(), bits, call.count("block_size", 32),
                     call[input],     call[input + 1]};
  };
  const auto dense = [&](std::size_t input, Expr x) {
    return multiply(call, x.unsqueeze(0), weights(input, {1, call[input].extent(0)}, x)).at(0, 0);
  };
  const Expr x = tokens_of(call[0]);
  const std::int64_t experts = call.ranked(13, 2).extent(1).pin();
  const Expr scores = sigmoid(matmul(x.wide(), call[13].wide()));
  const Expr biased = call.flag("use_correction_bias", true) ? scores + call[14].reshape({experts}).wide() : scores;
  const Expr chosen = best_experts(biased, call.count("k", 22));
  Expr shares = gather_elements(scores, chosen, 1);
  if (call.flag("normalize_routing_weights", true)) shares = shares / (shares.sum({1}) + 1e-20);

  const Dispatch dispatch{call, chosen, experts};
  const auto routed = [&](std::size_t input, Expr rows) {
    return multiply(call, rows, weights(input, {experts, call[input].extent(1)}, rows), dispatch.experts());
  };
  const Expr rows = routed(3, squared_relu(routed(1, dispatch.rows_of(dense(5, x)))));
  const Expr latent = dispatch.mix(rows, shares * call.number("routed_scaling_factor", 1)).cast(x.type());
  return (dense(7, latent) + dense(11, squared_relu(dense(9, x)))).reshape(call[0].shape());
}

}  // namespace

Family expert_operators() {
  static constexpr Operator kOperators[] = {
      {"com.amd.QMoE", 1, "f16", 15, amd_mixture, [](const Call& call) { bit_width(call, "expert_weight_bits", 4); }},
      {"com.microsoft.QMoE", 1, kNarrowFloats, 21, microsoft_mixture, check_microsoft_mixture},
  };
  return kOperators;
}

}  // namespace reprise::ops
