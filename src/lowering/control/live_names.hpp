#pragma once

#include <list>
#include <string_view>
#include <unordered_map>

#include "onnx/model.hpp"

namespace reprise::lowering {

/// Liveness analysis for one graph: the names that are already defined and will still be read.
class LiveNames {
 public:
  explicit LiveNames(const onnx::Graph& graph);

  /// The names that are live at the node with index `position`, which must not decrease between calls. The caller may
  /// erase names from the list, and they stay erased.
  std::list<std::string_view>& at(std::size_t position);

 private:
  const onnx::Graph* graph_;
  std::unordered_map<std::string_view, std::size_t> last_reads_;
  std::list<std::string_view> names_;
  std::size_t position_ = 0;
};

}  // namespace reprise::lowering
