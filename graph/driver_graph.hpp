#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/hash.hpp"
#include "graph/edges.hpp"

namespace reprise::detail {

/// A range of consecutive nodes, with their edges. Edges from nodes before `first` are left out of the driver graph,
/// because stream order already enforces them.
struct Section {
  std::size_t first = 0;
  std::span<RecordedNode> nodes;
  std::span<const Dependencies> edges;
};

/// A cache key for all that a node update cannot change: the device, the kernels and the edges. Empty if any node is
/// not a kernel, because such a graph points into its executable and cannot be reused.
std::optional<Digest> structure_of(const Device& device, const Section& section);

/// A HIP graph that has not been instantiated. Callbacks point at the section's nodes.
struct SourceGraph {
  SourceGraph(const Device& device, const Section& section);

  Handle<driver::hipGraph_t> handle;
  std::vector<driver::hipGraphNode_t> nodes;
};

Handle<driver::hipGraph_t> make_empty_graph(const Device& device);
Handle<driver::hipGraphExec_t> make_exec(const Device& device, driver::hipGraph_t graph);

/// An instantiated HIP graph. It keeps its kernels loaded, but not its memory.
class DriverGraph {
 public:
  /// On AMD every node update takes device memory that only destroying the graph gives back.
  static constexpr std::size_t kUpdateBudget = 4096;

  DriverGraph(const Device& device, const Section& section, std::optional<Digest> structure = {});

  /// Whether a kernel node already has this geometry and these arguments.
  bool has(std::size_t index, const KernelNode& kernel) const noexcept;
  /// Returns false if the driver refuses the update or lacks the memory, and the graph is then broken. The device must
  /// be current.
  [[nodiscard]] bool update(std::size_t index, const KernelNode& kernel);

  driver::hipGraphExec_t handle() const noexcept { return exec_.get(); }
  const std::optional<Digest>& structure() const noexcept { return structure_; }
  /// The nodes of those cannot be updated.
  bool has_conditionals() const noexcept { return has_conditionals_; }
  bool is_spent() const noexcept { return updates_ > kUpdateBudget; }
  /// A broken graph must not be launched again.
  bool is_broken() const noexcept { return is_broken_; }

 private:
  /// What the driver was last given for a kernel node.
  struct Held {
    std::optional<Function> function;
    Geometry geometry;
    std::vector<std::byte> arguments;
  };

  Device device_;
  std::optional<Digest> structure_;
  bool has_conditionals_;
  std::vector<Held> kernels_;
  // HIP identifies an executable's nodes by those of the source graph, so the source graph must stay alive.
  SourceGraph source_;
  Handle<driver::hipGraphExec_t> exec_;
  std::vector<void*> scratch_;
  std::size_t updates_ = 0;
  bool is_broken_ = false;
};

}  // namespace reprise::detail
