#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "graph/graph_state.hpp"

namespace reprise {
namespace {

/// Other bytes become U+FFFD. For one of them Graphviz would read the whole label as Latin-1.
std::string as_utf8(const std::string& text) {
  using Json = nlohmann::json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

/// Within a label's quotes. Graphviz also expands backslash escapes and HTML entities there.
std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : as_utf8(text)) {
    if (const auto code = static_cast<unsigned char>(letter); code < ' ' || code == 0x7f) {
      result += fmt::format("\\\\x{:02x}", code);
      continue;
    }
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter == '&' ? std::string_view{"&amp;"} : std::string_view{&letter, 1};
  }
  return result;
}

std::string details_of(const detail::RecordedNode& node) {
  if (node.service != detail::RecordedNode::Service::none) {
    return fmt::format("\\n{} bytes", node.bindings.front().use.memory.size_bytes());
  }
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
    text += fmt::format("  n{0} [label=\"{0}: {1}{2}\"];\n", index, escaped(name_of(nodes[index])),
                        details_of(nodes[index]));
    for (const Node before : dependencies({index})) text += fmt::format("  n{} -> n{};\n", before.index, index);
  }
  return text + "}\n";
}

}  // namespace reprise
