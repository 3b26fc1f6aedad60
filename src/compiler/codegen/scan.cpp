#include "compiler/codegen/teams.hpp"

namespace reprise::compiler {

Kernel generate_scan(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const std::int64_t length = node.shape[1];
  const std::int64_t inner = node.shape[2];
  const std::int64_t lines = node.size / length;
  const int items = kernel.target().max_threads == 1 ? 1 : 4;
  const bool is_many = lines >= 1 << 12;
  // Where neighbouring lines lie side by side, a thread for each makes the accesses dense.
  const bool is_alone = (inner >= 8 && (length <= 64 || lines >= 1 << 14)) || (is_many && length <= 16);
  // There are few sizes of team, so that a growing length seldom needs another kernel.
  const std::int64_t team = is_alone ? 1 : is_many || length <= 512 ? kernel.target().wave_size : 512;
  const Teams teams{kernel.target(), lines, team, length};
  const bool may_restart = node.operands.size() > 2;
  const std::string load = kernel.loader(0);
  const std::string identity = kernel.loader(1);
  const std::string restarts = may_restart ? kernel.loader(2) : "[](Index) { return false; }";
  const std::string combine = fmt::format("[]({0} a, {0} b) {{ return rp::{1}(a, b); }}", wide_name(node.type),
                                          name_of(static_cast<ir::Function>(node.parameters[0])));
  Kernel result =
      teams.finish(kernel, fmt::format("rp::scan<{}, {}, {}, Index>(out, {}, {}, {}, {}(0), {}, {}, {});", teams.size,
                                       items, may_restart, teams.arguments(kernel), kernel.integer(length),
                                       kernel.integer(inner), identity, load, restarts, combine));
  result.scatters = !is_alone;
  return result;
}

Kernel generate_search(LibraryKernel& kernel) {
  const std::int64_t length = kernel.operand(0).shape[1];
  const Teams teams{kernel.target(), kernel.node().size, 1, 8};
  const std::string sorted = kernel.loader(0, length);
  const std::string queries = kernel.loader(1);
  return teams.finish(kernel,
                      fmt::format("rp::search<Index>(out, {}, {}, {}, {}, {});", teams.arguments(kernel),
                                  kernel.integer(kernel.node().shape[1]), kernel.integer(length), sorted, queries));
}

}  // namespace reprise::compiler
