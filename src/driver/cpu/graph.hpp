#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "driver/cpu/launch.hpp"
#include "driver/cpu/stream.hpp"

namespace reprise::driver::cpu {

class Graph {
 public:
  hipGraphNode_t add(std::span<const hipGraphNode_t> dependencies, const hipKernelNodeParams& parameters);

 private:
  friend class GraphExec;

  struct Node {
    Launch launch;
    std::size_t dependency_count = 0;
    std::vector<Node*> successors;
  };

  std::deque<Node> nodes_;
  std::unordered_map<hipGraphNode_t, Node*> by_handle_;
};

/// Runs a graph's nodes one at a time, always the last to have become ready. That departs from program order where the
/// edges allow, so a missing edge gives a wrong result every time.
class GraphExec {
 public:
  explicit GraphExec(const Graph& graph);

  /// Launches that are already queued keep the old values.
  void update(hipGraphNode_t node, const hipKernelNodeParams& parameters);
  void launch(Stream& stream);

 private:
  std::shared_ptr<std::vector<Launch>> launches_ = std::make_shared<std::vector<Launch>>();
  bool is_shared_ = false;
  std::unordered_map<const void*, std::size_t> positions_;
  std::uint64_t checked_generation_ = ~std::uint64_t{0};
};

}  // namespace reprise::driver::cpu
