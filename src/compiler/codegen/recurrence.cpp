#include "ir/library/recurrence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/codegen/sequences.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

/// How blocks and threads share the recurrence weights: see rp::Recurrence and rp::CellMatmul.
struct CellLayout {
  ElementType held_type;
  std::int64_t blocks = 1;
  std::int64_t own = 0;
  std::int64_t across = 1;
  std::int64_t parts = 1;
  std::int64_t depth = 0;
  std::int64_t held = 0;
  std::int64_t cached = 0;
  std::int64_t overlap = 4;
  std::int64_t threads = 1;
  std::int64_t cache_bytes = 0;
};

/// Exchanging the hidden state pays once the weights exceed one block's registers. More blocks then shorten a step, as
/// long as all the sequences still run at once.
std::int64_t blocks_for_cell(std::int64_t weights, std::int64_t sequences, const Target& target) {
  constexpr std::int64_t kMostAlone = 48 << 10;
  constexpr std::int64_t kFewestInBlock = 16 << 10;
  if (weights <= kMostAlone) return 1;
  const std::int64_t most =
      std::min({std::int64_t{target.largest_cluster}, weights / kFewestInBlock, target.compute_units / 2 / sequences});
  return std::max(ir::fewest_cell_blocks(weights, target.largest_cluster),
                  static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most))));
}

CellLayout lay_out(const ir::Cell& cell, const ir::Node& node, ElementType weight_type, const Target& target) {
  // 256 threads with 255 registers each use a compute unit's whole register file.
  constexpr std::int64_t kThreads = 256;
  constexpr std::int64_t kHeldBytes = 192 * 4;
  const std::int64_t width = node.shape[3].fixed();
  if (target.max_threads == 1) return {.held_type = node.type, .own = width, .depth = round_up(width, 4)};
  const std::int64_t sequences = std::max<std::int64_t>((node.shape[1] * node.shape[2]).most(), 1);
  CellLayout layout{.held_type = node.type, .blocks = blocks_for_cell(cell.gates() * width * width, sequences, target)};
  layout.own = layout.blocks == 1 ? width : round_up(ceil_div(width, layout.blocks), 4);
  const std::int64_t most_parts = std::min<std::int64_t>(ceil_div(width, 8), layout.blocks > 1 ? 16 : 8);
  for (std::int64_t columns = 1; columns <= 4; ++columns) {
    const std::int64_t across = ceil_div(layout.own, columns);
    const std::int64_t parts = std::min(kThreads / across, most_parts);
    if (across * parts > layout.across * layout.parts) std::tie(layout.across, layout.parts) = std::pair{across, parts};
  }
  layout.threads = round_up(layout.across * layout.parts, target.wave_size);
  layout.depth = round_up(ceil_div(width, layout.parts), 4);

  const auto bytes = [](ElementType type, std::int64_t count) {
    return static_cast<std::int64_t>(bytes_of(type, count));
  };
  const std::int64_t lanes = cell.gates() * ceil_div(layout.own, layout.across);
  // The sums and the hidden vectors are static. The rest allows for their padding and the dynamic part's alignment.
  const std::int64_t taken = bytes(node.type, layout.parts * cell.gates() * layout.own + 3 * width) + 3072;
  const std::int64_t row_bytes = bytes(weight_type, lanes * layout.threads);
  const std::int64_t most_cached = std::max<std::int64_t>(target.shared_bytes - taken, 0) / row_bytes / 4 * 4;
  const auto rows_in = [&](std::int64_t room) { return room / bytes(layout.held_type, lanes) / 4 * 4; };
  if (layout.blocks > 1 && rows_in(kHeldBytes) + most_cached < layout.depth) layout.held_type = weight_type;
  layout.held = std::min(layout.depth, rows_in(kHeldBytes));
  // RDNA has half of CDNA's registers. Rows that are being loaded need their share, or the compiler spills.
  if (target.is_amd && target.wave_size == 32 && layout.held < layout.depth) {
    constexpr std::int64_t kLoadingBytes = 64 * 4;
    layout.overlap = std::clamp<std::int64_t>(kLoadingBytes / bytes(node.type, 4 * lanes), 1, layout.overlap);
    layout.held = rows_in(kHeldBytes - kLoadingBytes);
  }
  layout.cached = std::min(most_cached, layout.depth - layout.held);
  layout.cache_bytes = layout.cached * row_bytes;
  return layout;
}

Expr literal_of(float number) {
  return code::call(code::kFloat, code::device_name("literal", {code::kFloat}), {std::bit_cast<std::int32_t>(number)});
}

Expr functions_of(const ir::Cell& cell, std::size_t direction, bool is_quick) {
  Exprs list;
  for (const auto [kind, alpha, beta] : cell.activations[direction])
    list.push_back(code::braces({static_cast<int>(kind), literal_of(alpha), literal_of(beta)}));
  return code::braces({literal_of(cell.clip), code::braces(list)},
                      code::device_name("CellFunctions", {!std::isinf(cell.clip), is_quick}));
}

}  // namespace

Kernel generate_recurrence(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const ir::Cell cell = ir::Cell::from_parameters(node.parameters);
  const std::int64_t directions = node.shape[1].fixed();
  const Size& batch = node.shape[2];
  const std::int64_t width = node.shape[3].fixed();
  const ElementType weight_type = kernel.operand(1).type;
  const CellLayout layout = lay_out(cell, node, weight_type, kernel.target());
  const Expr weights = kernel.loader(1, cell.gates() * width);
  const Expr type = kernel.instantiate("Recurrence", {{"Element", code::stored(node.type)},
                                                      {"Weight", code::stored(weight_type)},
                                                      {"Held", code::stored(layout.held_type)},
                                                      {"kCell", static_cast<int>(cell.kind)},
                                                      {"kWidth", width},
                                                      {"kDirections", directions},
                                                      {"kBlocks", layout.blocks},
                                                      {"kOwn", layout.own},
                                                      {"kThreads", layout.threads},
                                                      {"kAcross", layout.across},
                                                      {"kParts", layout.parts},
                                                      {"kDepth", layout.depth},
                                                      {"kHeld", layout.held},
                                                      {"kCached", layout.cached},
                                                      {"kOverlap", layout.overlap}});
  const Expr block = named("block");
  const Expr shared = code::call(code::kOpaque, code::device_name("shared", {code::nested(type, "Shared")}));
  kernel.write(code::construct(block, type, {shared, kernel.integer(batch)}));
  kernel.write(call_void(code::member(block, "preload"), {weights}));
  // The results of a cell with 16-bit weights are rounded to 16 bits.
  const bool is_quick = is_half(weight_type);
  Expr functions = functions_of(cell, 0, is_quick);
  if (const Expr second = functions_of(cell, directions - 1, is_quick); second != functions)
    functions =
        code::select(code::equal(code::call(code::kInt, code::member(block, "direction")), 0), functions, second);
  const Expr inputs = kernel.loader(0, cell.gates() * width);
  const Expr extras = kernel.loader(2, width);
  const Expr lengths = kernel.loader(3);
  const Expr states = kernel.loader(4, width);
  Kernel finished = kernel.finish(call_void(code::member(block, "run", {code::kIndex}),
                                            {kernel.output(), kernel.integer(node.shape[0] - cell.states()),
                                             cell.reverse, functions, inputs, weights, extras, lengths, states}),
                                  static_cast<int>(layout.threads), batch * directions * layout.blocks);
  finished.launch.kernel.cluster = static_cast<int>(layout.blocks);
  finished.launch.kernel.shared_bytes = static_cast<int>(layout.cache_bytes);
  return finished;
}

}  // namespace reprise::compiler
