#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/kernel_node.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

/// Where an executable's callbacks report what they throw: the stream that it last ran on.
struct Failures {
  std::mutex mutex;
  StreamState* stream = nullptr;
};

struct CallbackNode {
  /// What the driver calls, with the node's address.
  static void run(void* node) noexcept;

  std::function<void()> function;
  Failures* failures = nullptr;  ///< Set in an executable's copy.
};

struct EventNode {
  Event event;
  bool records;  ///< True if the node records the event, false if it waits for it.
};

/// A conditional is a run of nodes: a test that opens it, its body, and a test that closes it. The one binding of each
/// is the condition.
struct TestNode {
  enum class Kind : std::uint8_t { run_if, run_unless, run_while };

  Kind kind;
  std::uint32_t most;  ///< Passes.
  std::size_t length;  ///< Of the run.
  bool opens;
  void* latch = nullptr;  ///< Set in an executable's copy.
};

/// A driver graph that was captured or handed in.
struct ForeignGraph {
  Handle<driver::hipGraph_t> handle;
  /// False if the driver refuses it as a child, as CUDA does a graph that allocates.
  bool can_be_child = true;
  /// The graph's kernels as plain launches. Set only on drivers where launching a graph is unsafe.
  std::optional<std::vector<driver::hipKernelNodeParams>> launches;
  /// The driver does not allow two threads to use a graph at once, even to read it.
  std::mutex mutex;
};
using ForeignNode = std::shared_ptr<ForeignGraph>;

/// Memory that a node touches and keeps alive.
struct Binding {
  /// The last `rebind` call that changed this binding.
  struct Move {
    std::uint64_t rebind = 0;  ///< Counted from 1; 0 if none did.
    const void* from = nullptr;
    bool is_pending = false;  ///< No run has happened since that call.
  };

  Use use;
  /// The index of the kernel argument, or nothing if the use was only declared.
  std::optional<std::size_t> argument;
  /// The executable got this allocation after its last run, so no queued work uses it through this binding.
  bool is_fresh = false;
  Move last_move;
};

/// An argument that points at a Param, whose address is known only to an executable.
struct ParamUse {
  AnyParam param;
  std::size_t argument;
};

struct RecordedNode {
  enum class Service : std::uint8_t { none, copy, pitched_copy, swap, fill, status };

  std::variant<KernelNode, CallbackNode, EventNode, ForeignNode, TestNode> work;
  std::vector<Binding> bindings;
  std::vector<ParamUse> params;
  /// Explicit edges: earlier nodes, in ascending order.
  std::vector<std::size_t> after;
  Service service = Service::none;
  /// The node may touch any memory, and is ordered against every other.
  bool is_barrier = false;
  /// The node follows the previous one within an embedded chain.
  bool is_linked = false;
  /// The node is in a conditional's body.
  bool is_conditional = false;
};

inline bool opens_conditional(const RecordedNode& node) {
  const auto* test = std::get_if<TestNode>(&node.work);
  return test != nullptr && test->opens;
}

inline bool has_two_sides(const RecordedNode& node) {
  using enum RecordedNode::Service;
  return node.service == copy || node.service == pitched_copy || node.service == swap;
}

/// That of the conditional which the node opens; else 1.
inline std::size_t length_of(const RecordedNode& node) {
  return opens_conditional(node) ? std::get<TestNode>(node.work).length : 1;
}

/// The kernel's name, or the kind of node.
std::string name_of(const RecordedNode& node);

/// A graph as the user gave it, with its children flattened.
struct Recording {
  Device device;
  bool chain = false;
  std::vector<RecordedNode> nodes;

  /// Adds a node that is not a kernel. It is a barrier unless it has `uses`.
  Node add(RecordedNode node, std::vector<Use> uses);
};

}  // namespace reprise::detail
