#include "compiler/codegen/teams.hpp"

namespace reprise::compiler {

Kernel generate_scan(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const Size& length = node.shape[1];
  const Size& inner = node.shape[2];
  const Size lines = node.shape[0] * inner;
  const std::int64_t longest = length.most();
  const int items = kernel.target().max_threads == 1 ? 1 : 4;
  const bool is_many = lines.most() >= 1 << 12;
  // If neighbouring lines are adjacent in memory, one thread for each line gives coalesced accesses.
  const bool is_alone = (inner.most() >= 8 && (longest <= 64 || lines.most() >= 1 << 14)) || (is_many && longest <= 16);
  const std::int64_t team = is_alone ? 1 : is_many || longest <= 512 ? kernel.target().wave_size : 512;
  const Teams teams{kernel.target(), lines, team, longest};
  const bool may_restart = node.operands.size() > 2;
  const code::Type type = code::wide(node.type);
  const Expr load = kernel.loader(0);
  const Expr identity = code::call(type, kernel.loader(1), {0});
  const Expr restarts =
      may_restart ? kernel.loader(2) : code::lambda({code::variable(code::kIndex, "at")}, code::return_value(false));
  const Expr combine =
      combiner_of(type, code::device_name(name_of(static_cast<ir::Function>(node.parameters[0].fixed()))));
  Kernel result = teams.finish(kernel, code::device_name("scan", {teams.size, items, may_restart, code::kIndex}),
                               {kernel.integer(length), kernel.integer(inner), identity, load, restarts, combine});
  result.scatters = !is_alone;
  return result;
}

Kernel generate_search(LibraryKernel& kernel) {
  const Size& length = kernel.operand(0).shape[1];
  const Teams teams{kernel.target(), kernel.node().size, 1, 8};
  return teams.finish(
      kernel, code::device_name("search", {code::kIndex}),
      {kernel.integer(kernel.node().shape[1]), kernel.integer(length), kernel.loader(0, length), kernel.loader(1)});
}

}  // namespace reprise::compiler
