#pragma once

#include <cstddef>
#include <vector>

#include "core/hash.hpp"
#include "graph/kernel_node.hpp"

namespace reprise::detail {

/// Stands for all that an update cannot change: the device, the kernels and the edges.
Digest structure_of(const Device& device, const std::vector<KernelNode>& nodes);

/// An instantiated HIP graph. It keeps its kernels loaded, but not its memory.
class DriverGraph {
 public:
  DriverGraph(const Device& device, std::vector<KernelNode> nodes);

  /// Takes the geometry and arguments of nodes of the same structure, and returns how many differed.
  /// After a throw the graph must be discarded.
  std::size_t update(const std::vector<KernelNode>& nodes);

  driver::hipGraphExec_t handle() const noexcept { return exec_.get(); }
  const std::vector<KernelNode>& nodes() const noexcept { return nodes_; }
  const Digest& structure() const noexcept { return structure_; }
  std::size_t lifetime_updates() const noexcept { return lifetime_updates_; }

 private:
  Device device_;
  std::vector<KernelNode> nodes_;
  Digest structure_;
  // HIP finds a node of the executable through the source graph's, so that has to stay.
  Handle<driver::hipGraph_t> graph_;
  std::vector<driver::hipGraphNode_t> handles_;
  Handle<driver::hipGraphExec_t> exec_;
  std::size_t lifetime_updates_ = 0;
};

}  // namespace reprise::detail
