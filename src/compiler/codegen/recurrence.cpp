#include "ir/library/recurrence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/codegen/sequences.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

/// See rp::CellLayout.
struct Layout {
  std::int64_t across = 1;
  std::int64_t parts = 1;
  std::int64_t depth = 0;
  std::int64_t held = 0;
};

Layout lay_out(const ir::Cell& cell, std::int64_t width, ElementType type, const Target& target) {
  // With this many threads each may have 255 registers, and together they have all of a compute unit's.
  constexpr std::int64_t kThreads = 256;
  constexpr std::int64_t kHeldBytes = 192 * 4;
  if (target.max_threads == 1) return {.depth = round_up(width, 4)};
  const std::int64_t most_parts = std::min<std::int64_t>(ceil_div(width, 8), 8);
  Layout best;
  for (std::int64_t units = 1; units <= 4; ++units) {
    const std::int64_t across = ceil_div(width, units);
    const std::int64_t parts = std::min(kThreads / across, most_parts);
    if (across * parts > best.across * best.parts) best = {across, parts};
  }
  best.depth = round_up(ceil_div(width, best.parts), 4);
  const std::int64_t lanes = cell.gates() * ceil_div(width, best.across);
  best.held = std::min(best.depth, kHeldBytes / static_cast<std::int64_t>(bytes_of(type, lanes)) / 4 * 4);
  return best;
}

std::string text_of(float number) { return fmt::format("rp::literal<float>({})", std::bit_cast<std::int32_t>(number)); }

std::string functions_of(const ir::Cell& cell, std::size_t direction) {
  std::string list;
  for (const auto [kind, alpha, beta] : cell.activations[direction])
    list += fmt::format("{{{}, {}, {}}}, ", static_cast<int>(kind), text_of(alpha), text_of(beta));
  return fmt::format("rp::CellFunctions<{}>{{{}, {{{}}}}}", !std::isinf(cell.clip), text_of(cell.clip), list);
}

}  // namespace

Kernel generate_recurrence(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const ir::Cell cell = ir::Cell::from_parameters(node.parameters);
  const std::int64_t directions = node.shape[1];
  const std::int64_t batch = node.shape[2];
  const std::int64_t width = node.shape[3];
  const Layout layout = lay_out(cell, width, node.type, kernel.target());
  const std::int64_t threads = round_up(layout.across * layout.parts, kernel.target().wave_size);
  const std::string weights = kernel.loader(1, cell.gates() * width);
  kernel.write(
      fmt::format("using Block = rp::Recurrence<{}, rp::CellKind({}), {}, {}, {}, rp::CellLayout<{}, {}, {}, {}>>;",
                  stored_name(node.type), static_cast<int>(cell.kind), width, directions, threads, layout.across,
                  layout.parts, layout.depth, layout.held));
  kernel.write("__shared__ Block::Shared shared;");
  kernel.write(fmt::format("Block block(shared, {});", kernel.integer(batch)));
  kernel.write(fmt::format("block.preload({});", weights));
  std::string functions = functions_of(cell, 0);
  if (const std::string second = functions_of(cell, directions - 1); second != functions)
    functions = fmt::format("block.direction() == 0 ? {} : {}", functions, second);
  const std::string inputs = kernel.loader(0, cell.gates() * width);
  const std::string extras = kernel.loader(2, width);
  const std::string lengths = kernel.loader(3);
  const std::string states = kernel.loader(4, width);
  return kernel.finish(fmt::format("block.run<Index>(out, {}, {}, {}, {}, {}, {}, {}, {});",
                                   kernel.integer(node.shape[0] - cell.states()), cell.reverse, functions, inputs,
                                   weights, extras, lengths, states),
                       static_cast<int>(threads), directions * batch);
}

}  // namespace reprise::compiler
