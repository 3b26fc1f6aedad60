#include "compiler/codegen/teams.hpp"

namespace reprise::compiler {

Kernel generate_scan(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const std::int64_t length = node.shape[1];
  const std::int64_t inner = node.shape[2];
  const std::int64_t lines = node.size / length;
  const int items = kernel.target().max_threads == 1 ? 1 : 4;
  const bool is_many = lines >= 1 << 12;
  // If neighbouring lines are adjacent in memory, one thread for each line gives coalesced accesses.
  const bool is_alone = (inner >= 8 && (length <= 64 || lines >= 1 << 14)) || (is_many && length <= 16);
  // There are few sizes of team, so that a growing length seldom needs another kernel.
  const std::int64_t team = is_alone ? 1 : is_many || length <= 512 ? kernel.target().wave_size : 512;
  const Teams teams{kernel.target(), lines, team, length};
  const bool may_restart = node.operands.size() > 2;
  const code::Type type = code::wide(node.type);
  const Expr load = kernel.loader(0);
  const Expr identity = code::call(type, kernel.loader(1), {0});
  const Expr restarts =
      may_restart ? kernel.loader(2) : code::lambda({code::variable(code::kIndex, "at")}, code::return_value(false));
  const Expr combine = combiner_of(type, code::device_name(name_of(static_cast<ir::Function>(node.parameters[0]))));
  Kernel result = teams.finish(kernel, code::device_name("scan", {teams.size, items, may_restart, code::kIndex}),
                               {kernel.integer(length), kernel.integer(inner), identity, load, restarts, combine});
  result.scatters = !is_alone;
  return result;
}

Kernel generate_search(LibraryKernel& kernel) {
  const std::int64_t length = kernel.operand(0).shape[1];
  const Teams teams{kernel.target(), kernel.node().size, 1, 8};
  return teams.finish(
      kernel, code::device_name("search", {code::kIndex}),
      {kernel.integer(kernel.node().shape[1]), kernel.integer(length), kernel.loader(0, length), kernel.loader(1)});
}

}  // namespace reprise::compiler
