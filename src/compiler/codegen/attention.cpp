#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/tiling.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

Value scores_under(const ir::Program& program, Value logits) {
  std::set<Value> pending{logits};
  while (!pending.empty()) {
    const ir::Node& node = program[*pending.rbegin()];
    const Value value = pending.extract(std::prev(pending.end())).value();
    if (node.op == ir::Op::scores) return value;
    if (node.op == ir::Op::map || node.op == ir::Op::view) pending.insert(node.operands.begin(), node.operands.end());
  }
  fail(ErrorCode::internal, "the logits of an attention have no scores");
}

void define_logits(TileKernel& kernel, const ir::Program& program, Value logits, const Size& reach) {
  KernelWriter& writer = kernel.writer();
  ElementWriter& elements = kernel.elements();
  const Sizes& shape = elements.shape(logits);
  writer.open("const auto logits = [&](int row, int run, float (&scores)[8]) RP_INLINE {", "};");
  elements.provide(scores_under(program, logits), {"scores[l]", writer.innermost(), kRunLength});
  const Index row = writer.algebra().clamp(kernel.first_row() + writer.variable("row", kTileSize), shape[1]);
  const Index key = writer.variable("run", reach / kRunLength) * kRunLength + writer.lane(kRunLength);
  const Index index = (kernel.batch() * shape[1] + row) * shape[2] + writer.algebra().clamp(key, shape[2]);
  writer.write(fmt::format("RP_EACH (l, {}) scores[l] = {};", kRunLength, elements.get(logits, index).text));
  writer.close();
}

}  // namespace

Kernel generate_attention(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  KernelSizes fixed;
  KernelSizes& sizes = source.sizes != nullptr ? *source.sizes : fixed;
  const Sizes& keys = sizes.of(source.program[node.operands[1]]).shape;
  const std::int64_t width = sizes.of(node).shape[2].fixed();
  // Keys that vary mostly grow, and each turn over them waits for memory.
  const AttentionTiling tiling = tile_attention(target, keys[1].is_fixed() ? keys[1].fixed() : kMaxElements, width);
  const std::int64_t columns = round_up(width, kTileSize);
  const Size reach = sizes.ceil_div(keys[1], tiling.keys) * tiling.keys;
  TileKernel kernel{source, target, kTileSize, columns, tiling.waves};
  kernel.declare("Attention",
                 fmt::format("{}, {}, {}, {}, {}", tiling.waves, tiling.keys, ceil_div(keys[2].fixed(), kernel.step()),
                             columns / kTileSize, node.zero_empty_rows),
                 keys[1]);
  kernel.writer().await_previous();
  kernel.define_loader("q", 0, kernel.first_row(), kTileSize, keys[2]);
  kernel.define_loader("k", 1, 0, reach, keys[2]);
  kernel.define_loader("v", 2, 0, columns, reach);
  define_logits(kernel, source.program, node.operands[3], reach);
  return kernel.finish("attention", "block.attend(q, k, v, logits);");
}

}  // namespace reprise::compiler
