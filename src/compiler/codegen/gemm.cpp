#include <algorithm>

#include "compiler/codegen/precision.hpp"
#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/gemm_tiling.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;
using Kind = GemmTiling::Kind;

constexpr std::int64_t kMostStaticBytes = 48 << 10;
// Longer sums gain much from being split, and other runtimes split them too.
constexpr std::int64_t kMostOrderedDepth = 256;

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

/// Whether both operands' runs can be copied, with nothing to compute or collect.
bool are_operands_plain(const GroupInProgram& source, const Target& target, const Size& k) {
  TileKernel probe{source, target, kTileSize, kTileSize, 1};
  return probe.define_loader("a", 0, probe.first_row(), kTileSize, k) &&
         probe.define_loader("b", 1, probe.first_column(), kTileSize, k);
}

/// Sums of quantised numbers often fall on a tie, which the order of their terms then decides.
bool is_quantised_afterwards(const GroupInProgram& source, Value product) {
  return std::ranges::any_of(values_in(source), [&](Value value) {
    const ir::Node& node = source.program[value];
    return value > product && is_computed_in(source, value) && node.op == ir::Op::map &&
           node.function == ir::Function::round;
  });
}

std::string block_type(const GemmTiling& tiling, const std::string& unit) {
  const std::string tiles = fmt::format("{}, {}, {}", unit, tiling.tiles_m, tiling.tiles_n);
  const std::string teams = fmt::format("{}, {}, {}", tiling.waves_m, tiling.waves_n, tiling.split_k);
  if (tiling.kind == Kind::direct) return fmt::format("rp::Contraction<{}, {}, {}>", tiles, teams, tiling.prefetch);
  return fmt::format("rp::StagedContraction<rp::{}Sums<{}>, {}, {}, {}>",
                     tiling.kind == Kind::staged ? "Wave" : "Group", tiles, teams, tiling.stages, tiling.prefetch);
}

}  // namespace

Kernel generate_contraction(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  KernelSizes fixed;
  KernelSizes& sizes = source.sizes != nullptr ? *source.sizes : fixed;
  const Size k = sizes.of(source.program[node.operands[0]]).shape[2];
  const auto typical = [&](std::size_t axis) { return sizes.typical(sizes.of(node).shape[axis]); };
  const bool forbids_split_k = node.type == ElementType::float32 && sizes.typical(k) <= kMostOrderedDepth &&
                               is_quantised_afterwards(source, source.group.anchors[0]);
  const GemmProblem product{node.type,
                            typical(0),
                            typical(1),
                            typical(2),
                            sizes.typical(k),
                            k.is_fixed(),
                            are_operands_plain(source, target, k),
                            forbids_split_k};
  const GemmTiling tiling = choose(target, subject_of(target, product), rank_gemm_tilings(target, product));
  const bool is_staged = tiling.kind != Kind::direct;
  const std::int64_t turn = tiling.k_per_iteration(target, node.type);
  const Size reach = is_staged ? sizes.ceil_div(k, turn) * turn : k;
  const std::int64_t bytes = tiling.shared_bytes(node.type);

  TileKernel kernel{source, target, tiling.rows(), tiling.columns(), tiling.waves()};
  kernel.declare_block(block_type(tiling, kernel.unit()), sizes.ceil_div(k, kernel.step()),
                       is_staged || bytes > kMostStaticBytes ? bytes : 0);
  if (is_staged) kernel.leave_runs_unread();
  const bool has_weights = is_made_of_weights(source, node.operands[1]);
  if (!has_weights) kernel.writer().await_previous();
  kernel.define_loader("b", 1, kernel.first_column(), tiling.columns(), reach);
  kernel.writer().write("block.preload(b);");
  if (has_weights) kernel.writer().await_previous();
  kernel.define_loader("a", 0, kernel.first_row(), tiling.rows(), reach);
  return kernel.finish("contraction", "block.multiply(a, b);");
}

}  // namespace reprise::compiler
