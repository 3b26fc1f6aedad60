#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "reprise/executable.hpp"
#include "reprise/launch.hpp"
#include "reprise/module.hpp"

namespace reprise {
namespace detail {
struct GraphState;

template <class Parameter, class Given>
Argument bind(const Given& given) {
  using Pointee = std::remove_pointer_t<Parameter>;
  using Element = std::remove_cv_t<Pointee>;
  if constexpr (std::is_base_of_v<AnyParam, Given>) {
    static_assert(std::is_const_v<Pointee> && std::is_same_v<Given, Param<Element>>, "Param<T> binds to const T*");
    return AnyParam{given};
  } else if constexpr (std::is_base_of_v<Memory, Given>) {
    static_assert(std::is_pointer_v<Parameter>, "memory binds to a pointer");
    if constexpr (!std::is_void_v<Element> && !std::is_same_v<Given, Memory>) {
      static_assert(std::is_base_of_v<Array<Element>, Given>, "the array's element type is not the kernel's");
    }
    return Use{given, std::is_const_v<Pointee> ? Access::read : Access::read_write, element_type(given)};
  } else {
    return by_value(convert<Parameter>(given));
  }
}
}  // namespace detail

struct GraphOptions {
  /// Run the nodes strictly one after another, in program order. Graphs on AMD GPUs always do.
  bool chain = false;
};

/// Records work. The result is that of running the nodes in the order in which they were added; nodes whose memory
/// does not conflict may overlap. A call that throws adds nothing. The graph shares ownership of all that its nodes
/// use. Use it from one thread at a time.
class Graph {
 public:
  explicit Graph(const Device& device, GraphOptions options = {});
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  const Device& device() const noexcept;

  /// A pointer parameter takes an Array, Memory or Param; any other takes a value, which is copied now. Throws if
  /// an integer parameter cannot hold its value.
  template <class... Parameters, class... Given>
  Node launch(const Kernel<Parameters...>& kernel, const Geometry& geometry, const Given&... given) {
    return launch(LaunchOptions{}, kernel, geometry, given...);
  }
  template <class... Parameters, class... Given>
  Node launch(const LaunchOptions& options, const Kernel<Parameters...>& kernel, const Geometry& geometry,
              const Given&... given) {
    static_assert(sizeof...(Parameters) == sizeof...(Given), "wrong number of arguments for this kernel");
    const std::array<Argument, sizeof...(Given)> arguments{detail::bind<Parameters>(given)...};
    return launch_untyped(kernel, geometry, arguments, options);
  }
  /// Checks the arguments against the code object, and the geometry against the kernel's and the device's limits.
  Node launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                      const LaunchOptions& options = {});

  /// The ranges must be of one size and must not overlap.
  Node copy(const Memory& from, const Memory& to);
  /// Sets every byte.
  Node fill(const Memory& to, std::byte value);

  /// Calls `callback` in every run, on a thread of the driver's. It must not call Reprise or the driver. What it throws
  /// comes out of the stream's next wait. Each executable has its own copy. `uses` is all that it touches; with none,
  /// it is ordered against every other node.
  Node call(std::function<void()> callback, std::vector<Use> uses = {});
  /// As Stream's calls of these names, in every run. Both are ordered against every other node.
  Node record(const Event& event);
  Node follow(const Event& event);

  /// Adds the nodes that `child` has now, with its explicit edges, and its order if it is a chain. It only reads
  /// `child`, so several threads may embed one graph.
  Node embed(const Graph& child);
  /// Calls `work` once, now, and makes one node of what it queues on the stream that it is given: another library's
  /// kernels, for example. `work` must not wait for that stream or keep it. `uses` is as for `call`; whatever else the
  /// work needs must outlive the executables. Throws unsupported where the driver would lose or corrupt the work.
  Node capture(const std::function<void(const Stream&)>& work, std::vector<Use> uses = {});

  /// Adds an edge that the nodes' memory does not imply. `before` must have been added first.
  void order(Node before, Node after);
  /// The nodes that `node` waits for directly, in program order, before any chaining.
  std::vector<Node> dependencies(Node node) const;
  std::size_t size() const noexcept;
  /// The nodes and their dependencies, in Graphviz's language.
  std::string dot() const;

  /// Later changes to the graph do not reach the result, and the graph need not outlive it.
  Executable instantiate() const;

 private:
  friend detail::Internal;
  std::unique_ptr<detail::GraphState> state_;
};

}  // namespace reprise
