#include "ir/library/recurrence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/codegen/sequences.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

/// How threads share the recurrence weights: see rp::CellLayout.
struct Layout {
  std::int64_t across = 1;
  std::int64_t parts = 1;
  std::int64_t depth = 0;
  std::int64_t held = 0;
};

Layout lay_out(const ir::Cell& cell, std::int64_t width, ElementType type, const Target& target) {
  // 256 threads with 255 registers each use a compute unit's whole register file.
  constexpr std::int64_t kThreads = 256;
  constexpr std::int64_t kHeldBytes = 192 * 4;
  if (target.max_threads == 1) return {.depth = round_up(width, 4)};
  const std::int64_t most_parts = std::min<std::int64_t>(ceil_div(width, 8), 8);
  Layout best;
  for (std::int64_t columns = 1; columns <= 4; ++columns) {
    const std::int64_t across = ceil_div(width, columns);
    const std::int64_t parts = std::min(kThreads / across, most_parts);
    if (across * parts > best.across * best.parts) best = {across, parts};
  }
  best.depth = round_up(ceil_div(width, best.parts), 4);
  const std::int64_t lanes = cell.gates() * ceil_div(width, best.across);
  best.held = std::min(best.depth, kHeldBytes / static_cast<std::int64_t>(bytes_of(type, lanes)) / 4 * 4);
  return best;
}

Expr literal_of(float number) {
  return code::call(code::kFloat, code::device_name("literal", {code::kFloat}), {std::bit_cast<std::int32_t>(number)});
}

Expr functions_of(const ir::Cell& cell, std::size_t direction) {
  Exprs list;
  for (const auto [kind, alpha, beta] : cell.activations[direction])
    list.push_back(code::braces({static_cast<int>(kind), literal_of(alpha), literal_of(beta)}));
  return code::braces({literal_of(cell.clip), code::braces(list)},
                      code::device_name("CellFunctions", {!std::isinf(cell.clip)}));
}

}  // namespace

Kernel generate_recurrence(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const ir::Cell cell = ir::Cell::from_parameters(node.parameters);
  const std::int64_t directions = node.shape[1].fixed();
  const Size& batch = node.shape[2];
  const std::int64_t width = node.shape[3].fixed();
  const Layout layout = lay_out(cell, width, node.type, kernel.target());
  const std::int64_t threads = round_up(layout.across * layout.parts, kernel.target().wave_size);
  const Expr weights = kernel.loader(1, cell.gates() * width);
  const Expr type = kernel.instantiate("Recurrence", {{"Element", code::stored(node.type)},
                                                      {"kCell", static_cast<int>(cell.kind)},
                                                      {"kWidth", width},
                                                      {"kDirections", directions},
                                                      {"kThreads", threads},
                                                      {"kAcross", layout.across},
                                                      {"kParts", layout.parts},
                                                      {"kDepth", layout.depth},
                                                      {"kHeld", layout.held}});
  const Expr block = named("block");
  const Expr shared = code::call(code::kOpaque, code::device_name("shared", {code::nested(type, "Shared")}));
  kernel.write(code::construct(block, type, {shared, kernel.integer(batch)}));
  kernel.write(call_void(code::member(block, "preload"), {weights}));
  Expr functions = functions_of(cell, 0);
  if (const Expr second = functions_of(cell, directions - 1); second != functions)
    functions =
        code::select(code::equal(code::call(code::kInt, code::member(block, "direction")), 0), functions, second);
  const Expr inputs = kernel.loader(0, cell.gates() * width);
  const Expr extras = kernel.loader(2, width);
  const Expr lengths = kernel.loader(3);
  const Expr states = kernel.loader(4, width);
  return kernel.finish(call_void(code::member(block, "run", {code::kIndex}),
                                 {kernel.output(), kernel.integer(node.shape[0] - cell.states()), cell.reverse,
                                  functions, inputs, weights, extras, lengths, states}),
                       static_cast<int>(threads), batch * directions);
}

}  // namespace reprise::compiler
