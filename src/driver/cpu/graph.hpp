#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "driver/cpu/launch.hpp"
#include "driver/cpu/stream.hpp"

namespace reprise::driver::cpu {

class Graph;
class GraphExec;

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};
struct Child {
  std::shared_ptr<const Graph> graph;
};
struct Empty {};
struct EventWait {
  Event* event;
};
struct EventRecord {
  Event* event;
};

/// CUDA's conditional node. Its handle is the address of `is_set`.
struct Conditional {
  std::shared_ptr<const unsigned> is_set;
  bool repeats;
  std::shared_ptr<Graph> body;
  std::shared_ptr<const GraphExec> ready{};  ///< The body, in an executable.
};

/// What a stream or a node does. HIP's kinds are in the order of hipGraphNodeType.
using Work =
    std::variant<Launch, Copy, hipMemsetParams, hipHostNodeParams, Child, Empty, EventWait, EventRecord, Conditional>;

/// Refuses work that reaches outside the memory that is live now.
void check(const Work& work);
/// Queues anything but a child.
void enqueue(Stream& stream, Work work);
/// True while the thread runs a host function, from which no entry may be called.
inline thread_local bool is_in_host_function = false;

struct Node {
  const Graph* graph;
  std::size_t index;
  Work work;
  std::vector<std::size_t> dependencies;
  /// What hipGraphKernelNodeGetParams hands out.
  std::vector<void*> slots;
};

class Graph {
 public:
  Graph() = default;
  Graph(const Graph& other);
  Graph& operator=(const Graph&) = delete;

  hipGraphNode_t add(std::span<const hipGraphNode_t> dependencies, Work work);
  std::uint64_t make_condition();
  /// Returns the new node, and its body.
  std::pair<hipGraphNode_t, Graph*> add_conditional(hipGraphNode_t after, std::uint64_t handle, bool repeats);
  const std::deque<Node>& nodes() const noexcept { return nodes_; }
  hipGraphNode_t handle(std::size_t index) { return reinterpret_cast<hipGraphNode_t>(&nodes_[index]); }

 private:
  std::deque<Node> nodes_;
  std::vector<std::shared_ptr<unsigned>> conditions_;
};

/// Runs a graph's nodes one at a time, always taking the one that became ready last. That departs from program order
/// wherever the edges allow, so a missing edge gives a wrong result every time. An update does not affect launches that
/// are already queued.
class GraphExec {
 public:
  explicit GraphExec(const Graph& graph);

  void set(hipGraphNode_t node, const hipKernelNodeParams& parameters);
  void enable(hipGraphNode_t node, bool is_enabled);
  /// Updates the nodes from a graph of the same topology.
  hipGraphExecUpdateResult update(const Graph& graph);
  void launch(Stream& stream);
  /// These two are for a conditional's body.
  void check_steps() const;
  void run_steps() const;

 private:
  struct Step {
    Work work;
    bool is_enabled = true;
  };
  using Steps = std::vector<Step>;

  void append(const Graph& graph);
  Step& step_to_change(hipGraphNode_t node);

  std::shared_ptr<Steps> steps_ = std::make_shared<Steps>();
  bool is_shared_ = false;
  std::unordered_map<const void*, std::size_t> positions_;
  /// The steps that record or wait for an event. Those take effect during the launch call.
  std::vector<std::size_t> event_steps_;
  /// The topology. For each step: its node's index, the number of its dependencies, and the dependencies.
  std::vector<std::size_t> shape_;
  const Chip* chip_ = nullptr;
  std::uint64_t checked_generation_ = ~std::uint64_t{0};
};

}  // namespace reprise::driver::cpu
