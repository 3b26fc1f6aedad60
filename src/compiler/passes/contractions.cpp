// The passes that adapt one matmul or reduction at a time to the kernel templates.
#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/schedule/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// Applies `rule` to each node of `op` that `wants` accepts, passing its rewritten operands. Returns at once if there
/// is none.
template <class Wants, class Rule>
void rewrite_each(Rewriter& rewriter, Op op, const Wants& wants, const Rule& rule) {
  const auto is_wanted = [&](const ir::Node& node) { return node.op == op && !node.is_constant && wants(node); };
  if (std::ranges::none_of(rewriter.program().nodes, is_wanted)) return;
  rewriter.apply([&](Value value) -> std::optional<Value> {
    const ir::Node& node = rewriter.program()[value];
    if (!is_wanted(node)) return std::nullopt;
    return rule(node, rewriter(node.operands.front()), rewriter(node.operands.back()));
  });
}

/// A constant that is worth storing in another order: one that a view has not blown up by repeating it.
bool is_weight(const ir::Builder& builder, Value value) {
  constexpr std::int64_t kSmall = 1 << 16;
  const std::int64_t stored = builder[under_views(builder.program(), value)].size;
  return builder[value].is_constant && builder[value].size <= std::max(stored, kSmall);
}

Value pad_end(ir::Builder& builder, Value x, const Shape& to, Function identity) {
  if (builder[x].shape == to) return x;
  Shape after = builder.shape(x);
  for (std::size_t axis = 0; axis < to.size(); ++axis) after[axis] = to[axis] - after[axis];
  return builder.pad(x, Shape(to.size()), after, builder.constant(ir::identity_of(identity, builder.type(x))));
}

/// Which values are dequantised weights: computed from kept constants, and from no input.
PerValue<bool> unpacked_weights(const ir::Program& program) {
  PerValue<bool> is_unpacked{program};
  for (const Value value : values_of(program)) {
    const ir::Node& node = program[value];
    const auto is_fixed = [&](Value operand) { return is_unpacked[operand] || program[operand].is_constant; };
    is_unpacked[value] = !node.is_constant && !node.operands.empty() && std::ranges::all_of(node.operands, is_fixed);
  }
  return is_unpacked;
}

}  // namespace

void put_weights_second(Rewriter& rewriter) {
  ir::Builder& builder = rewriter.builder();
  const PerValue<bool> is_unpacked = unpacked_weights(rewriter.program());
  const auto wants = [&](const ir::Node& node) {
    const Value a = node.operands[0];
    const Value b = node.operands[1];
    return is_weight(builder, a) || (is_unpacked[a] && !is_unpacked[b] && !builder[b].is_constant);
  };
  rewrite_each(rewriter, Op::contract, wants, [&](const ir::Node& /*node*/, Value a, Value b) {
    return builder.transpose(builder.contract(b, a), {0, 2, 1});
  });
}

void reduce_thin_contractions(Rewriter& rewriter, const Target& target, const Varies& varies) {
  ir::Builder& builder = rewriter.builder();
  const auto is_thin = [&](const ir::Node& node) {
    const auto at_most = [&](Extent which, std::int64_t extent, std::int64_t most) {
      return extent <= most && !varies(node, which, extent);
    };
    // Matrix cores keep up with memory even on mostly empty tiles, so with them a few rows stay a GEMM.
    const bool few_rows = !mma_for(target, node.type).uses_matrix_cores() && at_most(Extent::m, node.shape[1], 4);
    return !has_gemm_kernels(node.type) || few_rows || at_most(Extent::n, node.shape[2], 2) ||
           at_most(Extent::k, builder[node.operands[0]].shape[2], 4);
  };
  rewrite_each(rewriter, Op::contract, is_thin, [&](const ir::Node& node, Value a, Value b) {
    const auto [batch, m, n, k] = std::tuple{node.shape[0], node.shape[1], node.shape[2], builder[a].shape[2]};
    if (is_weight(builder, b) && k > 4) b = builder.map(Function::copy, {b});
    const Shape all{batch, m, n, k};
    const Value products =
        builder.product_term(builder.view(a, all, {m * k, k, 0, 1}), builder.view(b, all, {n * k, 0, k, 1}));
    return builder.reduce(Function::add, products, {3}, false);
  });
}

void split_long_reductions(Rewriter& rewriter) {
  constexpr std::int64_t kPiece = 8192;
  ir::Builder& builder = rewriter.builder();
  const auto is_long = [&](const ir::Node& node) {
    return node.size < 128 && builder[node.operands[0]].shape.back() > 8 * kPiece;
  };
  rewrite_each(rewriter, Op::reduce, is_long, [&](const ir::Node& node, Value x, Value /*x*/) {
    const std::int64_t length = builder[x].shape.back();
    const ElementType wide = is_half(node.type) ? ElementType::float32 : node.type;
    x = builder.reshape(builder.cast(x, wide), {node.size, length});
    x = pad_end(builder, x, {node.size, round_up(length, kPiece)}, node.function);
    x = builder.reduce(node.function, builder.reshape(x, {node.size, ceil_div(length, kPiece), kPiece}), {2}, false);
    return builder.reshape(builder.cast(builder.reduce(node.function, x, {1}, false), node.type), node.shape);
  });
}

void pack_weights(Rewriter& rewriter, const Target& target, const Varies& varies) {
  ir::Builder& builder = rewriter.builder();
  const auto has_weights = [&](const ir::Node& node) {
    const Shape& shape = builder[node.operands[1]].shape;
    // A constant whose shape varies would have to be packed again for each plan.
    return is_weight(builder, node.operands[1]) && !varies(node, Extent::n, shape[1]) &&
           !varies(node, Extent::k, shape[2]);
  };
  rewrite_each(rewriter, Op::contract, has_weights, [&](const ir::Node& node, Value a, Value b) {
    const std::int64_t step = mma_for(target, node.type).k;
    const std::int64_t batch = node.shape[0];
    const std::int64_t n = round_up(node.shape[2], kTileSize);
    const std::int64_t k = round_up(builder[b].shape[2], step);
    b = builder.view(pad_end(builder, b, {batch, n, k}, Function::add),
                     {batch, n / kTileSize, k / step, kTileSize, step}, {n * k, kTileSize * k, step, k, 1});
    b = builder.reshape(builder.transpose(builder.map(Function::copy, {b}), {0, 1, 3, 2, 4}), {batch, n, k});
    if (n != node.shape[2]) b = builder.slice(b, 1, 0, node.shape[2]);
    return builder.contract(pad_end(builder, a, {batch, node.shape[1], k}, Function::add), b);
  });
}

}  // namespace reprise::compiler
