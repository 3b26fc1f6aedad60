#pragma once

#include <list>
#include <string_view>
#include <unordered_map>

#include "onnx/model.hpp"

namespace reprise::ops {

/// The names that a graph has defined and will still read, as lowering moves through it.
class LiveNames {
 public:
  explicit LiveNames(const onnx::Graph& graph);

  /// At the node of this place, which may only grow from call to call. A name that the caller erases stays away.
  std::list<std::string_view>& at(std::size_t position);

 private:
  const onnx::Graph* graph_;
  std::unordered_map<std::string_view, std::size_t> last_reads_;
  std::list<std::string_view> names_;
  std::size_t position_ = 0;
};

}  // namespace reprise::ops
