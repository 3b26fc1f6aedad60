// The passes that fit one contraction or reduction at a time to the kernel templates.
#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

using ContractionRule = std::function<std::optional<Value>(const ir::Node& contraction, Value a, Value b)>;

void rewrite_contractions(Rewriter& rewriter, const ContractionRule& rule) {
  rewriter.apply([&](Value value) -> std::optional<Value> {
    const ir::Node& node = rewriter.program()[value];
    if (node.op != Op::contract) return std::nullopt;
    return rule(node, rewriter(node.operands[0]), rewriter(node.operands[1]));
  });
}

/// A constant that is worth storing in another order: one that a view has not blown up by repeating it.
bool is_weight(const ir::Builder& builder, Value value) {
  constexpr std::int64_t kSmall = 1 << 16;
  const std::int64_t stored = builder[under_views(builder.program(), value)].size;
  return builder[value].is_constant && builder[value].size <= std::max(stored, kSmall);
}

Value pad_end(ir::Builder& builder, Value x, const Shape& to, Value fill) {
  Shape after = builder.shape(x);
  for (std::size_t axis = 0; axis < to.size(); ++axis) after[axis] = to[axis] - after[axis];
  return builder.pad(x, Shape(to.size()), after, fill);
}

}  // namespace

void put_weights_second(Rewriter& rewriter) {
  ir::Builder& builder = rewriter.builder();
  const ir::Program& program = rewriter.program();
  PerValue<bool> is_unpacked{program};  // made of kept constants, and of no input
  for (const Value value : values_of(program)) {
    const ir::Node& node = program[value];
    const auto is_fixed = [&](Value operand) { return is_unpacked[operand] || program[operand].is_constant; };
    is_unpacked[value] = !node.is_constant && !node.operands.empty() && std::ranges::all_of(node.operands, is_fixed);
  }
  rewrite_contractions(rewriter, [&](const ir::Node& node, Value a, Value b) -> std::optional<Value> {
    const bool is_b_fixed = is_unpacked[node.operands[1]] || builder[b].is_constant;
    if (!is_weight(builder, a) && (!is_unpacked[node.operands[0]] || is_b_fixed)) return std::nullopt;
    return builder.transpose(builder.contract(b, a), {0, 2, 1});
  });
}

void reduce_thin_contractions(Rewriter& rewriter, const Target& target, const Varies& varies) {
  ir::Builder& builder = rewriter.builder();
  rewrite_contractions(rewriter, [&](const ir::Node& node, Value a, Value b) -> std::optional<Value> {
    const ElementType type = builder.type(a);
    const auto [batch, m, n, k] =
        std::tuple{builder[a].shape[0], builder[a].shape[1], builder[b].shape[1], builder[a].shape[2]};
    const auto at_most = [&](Extent which, std::int64_t extent, std::int64_t most) {
      return extent == 1 || (extent <= most && !varies(node, which));
    };
    // A matrix unit wastes the empty rows of a tile faster than memory delivers the weights.
    const bool few_rows = at_most(Extent::m, m, 4) && !uses_matrix_unit(target, type);
    const bool has_unit = type == ElementType::float32 || is_half(type);
    if (has_unit && !few_rows && !at_most(Extent::n, n, 2) && !at_most(Extent::k, k, 4)) return std::nullopt;
    if (is_weight(builder, b) && k > 4) b = builder.map(Function::copy, {b});
    const Value products =
        builder.map(Function::mul, {builder.reshape(a, {batch, m, 1, k}), builder.reshape(b, {batch, 1, n, k})});
    return builder.reduce(Function::add, products, {3}, false);
  });
}

void split_long_reductions(Rewriter& rewriter) {
  const ir::Program& program = rewriter.program();
  rewriter.apply([&](Value value) -> std::optional<Value> {
    constexpr std::int64_t kPiece = 8192;
    const ir::Node& node = program[value];
    if (node.op != Op::reduce || node.size >= 128) return std::nullopt;
    const std::int64_t length = program[node.operands[0]].shape.back();
    if (length <= 8 * kPiece) return std::nullopt;
    ir::Builder& builder = rewriter.builder();
    const ElementType wide = is_half(node.type) ? ElementType::float32 : node.type;
    Value x = builder.reshape(builder.cast(rewriter(node.operands[0]), wide), {node.size, length});
    x = pad_end(builder, x, {node.size, round_up(length, kPiece)},
                builder.constant(ir::identity_of(node.function, wide)));
    x = builder.reduce(node.function, builder.reshape(x, {node.size, ceil_div(length, kPiece), kPiece}), {2}, false);
    return builder.reshape(builder.cast(builder.reduce(node.function, x, {1}, false), node.type), node.shape);
  });
}

void pack_weights(Rewriter& rewriter, const Target& target, const Varies& varies) {
  ir::Builder& builder = rewriter.builder();
  rewrite_contractions(rewriter, [&](const ir::Node& node, Value a, Value b) -> std::optional<Value> {
    if (!is_weight(builder, b)) return std::nullopt;
    const Shape shape = builder.shape(b);
    // Such a constant is another in each plan.
    if (varies(node, Extent::n) || varies(node, Extent::k)) return std::nullopt;
    const std::int64_t step = unit_step(target, builder.type(b));
    const Shape padded{shape[0], round_up(shape[1], kTileSize), round_up(shape[2], step)};
    const Value zero = builder.scalar(builder.type(b), 0);
    const ir::Axes swap{0, 1, 3, 2, 4};
    b = builder.reshape(pad_end(builder, b, padded, zero),
                        {shape[0], padded[1] / kTileSize, kTileSize, padded[2] / step, step});
    b = builder.transpose(builder.map(Function::copy, {builder.transpose(b, swap)}), swap);
    b = builder.slice(builder.reshape(b, padded), 1, 0, shape[1]);
    return builder.contract(pad_end(builder, a, {shape[0], builder[a].shape[1], padded[2]}, zero), b);
  });
}

}  // namespace reprise::compiler
