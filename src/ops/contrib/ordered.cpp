// com.microsoft's QOrdered operators, which the transformer optimiser makes from QDQ models with symmetric int8. Their
// attributes name cuBLASLt's layouts. It writes data by rows, and weights by rows or by columns.
#include <cmath>

#include "ops/common/activations.hpp"
#include "ops/common/attention.hpp"
#include "ops/common/matmul.hpp"
#include "ops/common/quantization.hpp"
#include "ops/families.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

constexpr std::int64_t kByColumns = 0;
constexpr std::int64_t kByRows = 1;

void check_orders(const Call& call) {
  for (const std::string_view name :
       {"order_X", "order_Y", "order_A", "order_B", "order_input", "order_output", "order_weight"}) {
    const std::int64_t order = call.integer(name, kByRows);
    if (order != kByRows && (order != kByColumns || (name != "order_B" && name != "order_weight")))
      unsupported(fmt::format("the layout {} in '{}'", order, name));
  }
}

Expr symmetric_codes(Expr x, Expr scale) {
  return to_quantized(x / scale.reshape({}), scale.scalar(0).cast(ElementType::int8));
}

/// Input 0 times a matrix of weights, whose shape is [K, N] in either layout.
Expr ordered_product(const Call& call, std::size_t weights, std::size_t scale, std::string_view order) {
  Expr codes = call.ranked(weights, 2);
  if (call.integer(order) == kByColumns) codes = codes.reshape({codes.extent(1), codes.extent(0)}).transpose({1, 0});
  return matmul(from_quantized(call[0], call[1]), from_quantized(codes, call[scale]));
}

Expr ordered_matmul(const Call& call) {
  Expr y = ordered_product(call, 2, 3, "order_B");
  if (call.has(5)) y = y + call[5].broadcast(y.shape());
  if (call.has(6)) y = y + from_quantized(call[6], call[7]).broadcast(y.shape());
  return symmetric_codes(y, call[4]);
}

Expr ordered_gelu(const Call& call) { return symmetric_codes(gelu(from_quantized(call[0], call[1]), false), call[2]); }

Expr ordered_layer_norm(const Call& call) {
  const Expr x = from_quantized(call[0], call[1]);
  return symmetric_codes(lower_as("LayerNormalization", call, {x, call[2].wide(), call.given(3)})[0], call[4]);
}

void check_ordered_attention(const Call& call) {
  check_orders(call);
  if (call.flag("unidirectional")) unsupported("'unidirectional'");
}

/// The queries, keys, values, scores and probabilities are all quantized.
Expr ordered_attention(const Call& call) {
  if (call.has(18) || call.has(19)) unsupported("a past or an attention bias");
  const auto rounded = [&](Expr x, std::size_t scale) {
    return call.has(scale) ? from_quantized(symmetric_codes(x, call[scale]), call[scale]) : x;
  };
  const auto heads = [&](std::size_t part) {
    const Expr y = ordered_product(call, 5 + part, 8 + part, "order_weight");
    return split_heads(rounded(y + call[11 + part].broadcast(y.shape()), 2 + part), call.count("num_heads"));
  };
  const Expr queries = heads(0);
  Expr logits = rounded(by_group(queries, heads(1).move_axis(2, 3)), 14) / std::sqrt(queries.extent(3).pin());
  if (call.has(17)) {
    const Expr mask = call[17].cast(ElementType::int64);
    const bool is_lengths = mask.rank() == 1 && mask.size() == logits.extent(0);
    if (!is_lengths && mask.rank() != 2) unsupported("a mask that holds neither lengths nor a flag for each key");
    const Expr visible = is_lengths ? logits.positions(3) < mask.unsqueeze(1, 3) : mask.unsqueeze(1, 2) > 0;
    logits = logits + select(visible, 0, logits.scalar(-10000)).broadcast(logits.shape());
  }
  return symmetric_codes(join_heads(by_group(rounded(softmax(logits, 3), 15), heads(2))), call[16]);
}

}  // namespace

Family ordered_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.QOrderedAttention", 1, "i8", 20, ordered_attention, check_ordered_attention},
      {"com.microsoft.QOrderedGelu", 1, "i8", 3, ordered_gelu, check_orders},
      {"com.microsoft.QOrderedLayerNormalization", 1, "i8", 5, ordered_layer_norm, check_orders},
      {"com.microsoft.QOrderedMatMul", 1, "i8", 8, ordered_matmul, check_orders},
  };
  return kOperators;
}

}  // namespace reprise::ops
