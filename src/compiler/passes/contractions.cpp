// The passes that fit one contraction or reduction at a time to the kernel templates.
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

using ContractionRule = std::function<std::optional<Value>(ir::Builder&, Value a, Value b)>;

ir::Program rewrite_contractions(const ir::Program& program, const ContractionRule& rule) {
  return Rewriter::apply(program, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    if (program[value].op != Op::contract) return std::nullopt;
    const std::vector<Value> operands = rewriter.operands(value);
    return rule(rewriter.builder(), operands[0], operands[1]);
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

ir::Program put_weights_second(const ir::Program& program) {
  return rewrite_contractions(program, [](ir::Builder& builder, Value a, Value b) -> std::optional<Value> {
    if (!is_weight(builder, a)) return std::nullopt;
    return builder.transpose(builder.contract(b, a), {0, 2, 1});
  });
}

ir::Program reduce_thin_contractions(const ir::Program& program, const Target& target) {
  return rewrite_contractions(program, [&](ir::Builder& builder, Value a, Value b) -> std::optional<Value> {
    const ElementType type = builder.type(a);
    const auto [batch, m, n, k] =
        std::tuple{builder[a].shape[0], builder[a].shape[1], builder[b].shape[1], builder[a].shape[2]};
    // A matrix unit wastes the empty rows of a tile faster than memory delivers the weights.
    const bool few_rows = m <= 4 && !uses_matrix_unit(target, type);
    const bool has_unit = type == ElementType::float32 || is_half(type);
    if (has_unit && !few_rows && n > 2 && k > 4) return std::nullopt;
    if (is_weight(builder, b) && k > 4) b = builder.map(Function::copy, {b});
    const Value products =
        builder.map(Function::mul, {builder.reshape(a, {batch, m, 1, k}), builder.reshape(b, {batch, 1, n, k})});
    return builder.reduce(Function::add, products, {3}, false);
  });
}

ir::Program split_long_reductions(const ir::Program& program) {
  return Rewriter::apply(program, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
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

ir::Program pack_weights(const ir::Program& program, const Target& target) {
  return rewrite_contractions(program, [&](ir::Builder& builder, Value a, Value b) -> std::optional<Value> {
    if (!is_weight(builder, b)) return std::nullopt;
    const Shape shape = builder.shape(b);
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
