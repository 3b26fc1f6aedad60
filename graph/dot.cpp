#include <fmt/core.h>

#include "core/printable.hpp"
#include "graph/graph_state.hpp"

namespace reprise {
namespace {

std::string details_of(const detail::RecordedNode& node) {
  if (node.service != detail::RecordedNode::Service::none) {
    return fmt::format("\\n{} bytes", node.bindings.front().use.memory.size_bytes());
  }
  if (const auto* test = std::get_if<detail::TestNode>(&node.work);
      test != nullptr && test->opens && test->kind == detail::TestNode::Kind::run_while)
    return fmt::format("\\nat most {} times", test->most);
  const auto* kernel = std::get_if<detail::KernelNode>(&node.work);
  if (kernel == nullptr) return {};
  const auto& [grid, block, shared_bytes] = kernel->geometry;
  return fmt::format("\\n{}x{}x{} blocks of {}x{}x{}", grid.x, grid.y, grid.z, block.x, block.y, block.z);
}

}  // namespace

std::string Graph::dot() const {
  const std::vector<detail::RecordedNode>& nodes = state_->recording.nodes;
  std::string text = "digraph reprise {\n  node [shape=box];\n";
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    text += fmt::format("  n{0} [label=\"{0}: {1}{2}\"];\n", index, dot_text(name_of(nodes[index])),
                        details_of(nodes[index]));
    for (const Node before : dependencies({index})) text += fmt::format("  n{} -> n{};\n", before.index, index);
  }
  return text + "}\n";
}

}  // namespace reprise
