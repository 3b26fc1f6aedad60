// The passes that adapt one matmul at a time to the kernel templates.
#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/weights.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// Which values are dequantised weights: computed from kept constants, and from no input.
PerValue<bool> unpacked_weights(const ir::Program& program, const PerValue<bool>& is_static) {
  PerValue<bool> is_unpacked{program};
  for (const Value value : values_of(program)) {
    const ir::Node& node = program[value];
    const auto is_fixed = [&](Value operand) { return is_unpacked[operand] || is_static[operand]; };
    is_unpacked[value] = !is_static[value] && !node.operands.empty() && std::ranges::all_of(node.operands, is_fixed);
  }
  return is_unpacked;
}

Value kept_under_views(ir::Builder& builder, Value x) {
  const ir::Node& node = builder[x];
  return node.op == Op::view ? builder.rebuild(node, {kept_under_views(builder, node.operands[0])}) : builder.keep(x);
}

}  // namespace

Value pad_end(ir::Builder& builder, Value x, const Sizes& to, Function function) {
  if (builder[x].shape == to) return x;
  Sizes after = builder.shape(x);
  for (std::size_t axis = 0; axis < to.size(); ++axis) after[axis] = to[axis] - after[axis];
  return builder.pad(x, Sizes(to.size()), after, builder.constant(ir::identity_of(function, builder.type(x))));
}

void put_weights_second(Rewriter& rewriter) {
  ir::Builder& builder = rewriter.builder();
  const PerValue<bool> is_static = static_values(rewriter.program());
  const PerValue<bool> is_unpacked = unpacked_weights(rewriter.program(), is_static);
  const auto wants = [&](const ir::Node& node) {
    const Value a = node.operands[0];
    const Value b = node.operands[1];
    return is_weight(rewriter.program(), a) || (is_unpacked[a] && !is_unpacked[b] && !is_static[b]);
  };
  rewrite_each(rewriter, Op::contract, wants, [&](const ir::Node& /*node*/, Value a, Value b) {
    return builder.transpose(builder.contract(b, a), {0, 2, 1});
  });
}

void reduce_thin_contractions(Rewriter& rewriter, const Target& target) {
  ir::Builder& builder = rewriter.builder();
  const auto wants = [&](const ir::Node& node) { return is_thin(rewriter.program(), node, target); };
  rewrite_each(rewriter, Op::contract, wants, [&](const ir::Node& node, Value a, Value b) {
    const auto [batch, m, n, k] = std::tuple{node.shape[0], node.shape[1], node.shape[2], builder[a].shape[2]};
    const Sizes all{batch, m, n, k};
    // Weights are widened where they are read. Folding that would store them again, four times as large.
    if (builder.type(a) != node.type) {
      a = builder.cast(a, node.type);
      b = builder.cast(kept_under_views(builder, b), node.type);
    }
    const Value products =
        builder.product_term(builder.view(a, all, {m * k, k, 0, 1}), builder.view(b, all, {n * k, 0, k, 1}));
    return builder.reduce(Function::add, products, {3}, false);
  });
}

}  // namespace reprise::compiler
