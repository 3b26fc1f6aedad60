#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/tiling.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

/// Whether `value` can be computed before the kernel before has ended. A gather may have a fault to write.
bool is_made_of_weights(const GroupInProgram& source, Value value) {
  for (std::set<Value> pending{value}; !pending.empty();) {
    const Value next = pending.extract(std::prev(pending.end())).value();
    const ir::Node& node = source.program[next];
    if (source.fusion.placement[next] == Placement::folded) continue;
    if (source.fusion.placement[next] != Placement::inlined || node.op == ir::Op::gather) return false;
    pending.insert(node.operands.begin(), node.operands.end());
  }
  return true;
}

}  // namespace

Kernel generate_contraction(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  KernelSizes fixed;
  KernelSizes& sizes = source.sizes != nullptr ? *source.sizes : fixed;
  const Size k = sizes.of(source.program[node.operands[0]]).shape[2];
  const auto typical = [&](std::size_t axis) { return sizes.typical(sizes.of(node).shape[axis]); };
  const ContractionTiling tiling =
      tile_contraction(target, {node.type, typical(0), typical(1), typical(2), sizes.typical(k)});
  TileKernel kernel{source, target, tiling.rows(), tiling.columns(), tiling.waves()};
  kernel.declare("Contraction",
                 fmt::format("{}, {}, {}, {}, {}, {}", tiling.tiles_m, tiling.tiles_n, tiling.waves_m, tiling.waves_n,
                             tiling.waves_k, tiling.depth),
                 sizes.ceil_div(k, kernel.step()));
  const bool has_weights = is_made_of_weights(source, node.operands[1]);
  if (!has_weights) kernel.writer().await_previous();
  kernel.define_loader("b", 1, kernel.first_column(), tiling.columns(), k);
  kernel.writer().write("block.preload(b);");
  if (has_weights) kernel.writer().await_previous();
  kernel.define_loader("a", 0, kernel.first_row(), tiling.rows(), k);
  return kernel.finish("contraction", "block.multiply(a, b);");
}

}  // namespace reprise::compiler
