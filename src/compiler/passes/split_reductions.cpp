#include "compiler/passes/passes.hpp"
#include "compiler/passes/weights.hpp"
#include "core/element_type.hpp"

namespace reprise::compiler {

using ir::Op;
using ir::Value;

void split_long_reductions(Rewriter& rewriter) {
  constexpr std::int64_t kPiece = 8192;
  ir::Builder& builder = rewriter.builder();
  const auto is_long = [&](const ir::Node& node) {
    return node.size.most() < 128 && builder[node.operands[0]].shape.back().most() > 8 * kPiece;
  };
  rewrite_each(rewriter, Op::reduce, is_long, [&](const ir::Node& node, Value x, Value /*x*/) {
    const Size length = builder[x].shape.back();
    const ElementType wide = is_half(node.type) ? ElementType::float32 : node.type;
    x = builder.reshape(builder.cast(x, wide), {node.size, length});
    x = pad_end(builder, x, {node.size, round_up(length, kPiece)}, node.function);
    x = builder.reduce(node.function, builder.reshape(x, {node.size, ceil_div(length, kPiece), kPiece}), {2}, false);
    return builder.reshape(builder.cast(builder.reduce(node.function, x, {1}, false), node.type), node.shape);
  });
}

}  // namespace reprise::compiler
