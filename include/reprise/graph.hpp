#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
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
}  // namespace detail

struct GraphOptions {
  /// Run the nodes strictly one after another, in program order. Graphs on AMD GPUs always do.
  bool chain = false;
};

/// Rows that begin at the start of `memory`. A pitch is the number of bytes from one start to the next.
struct Pitched {
  Memory memory;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;  ///< Needed only if there are several slices.
};

struct Extent {
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  std::size_t slices = 1;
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
    return launch_untyped(kernel, geometry, detail::bind_all(kernel, given...), options);
  }
  /// Checks the arguments against the code object, and the geometry against the kernel's and the device's limits.
  Node launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                      const LaunchOptions& options = {});

  /// The ranges must be of one size and must not overlap.
  Node copy(const Memory& from, const Memory& to);
  /// A 2-D or 3-D copy. The two sides may interleave, as a matrix's columns do, but must not share a byte.
  Node copy(const Pitched& from, const Pitched& to, const Extent& extent);
  /// Exchanges the contents of two ranges of one size, which must not overlap.
  Node swap(const Memory& one, const Memory& other);  // NOLINT(bugprone-exception-escape): it is no std::swap
  /// Sets every byte.
  Node fill(const Memory& to, std::byte value);
  /// Sets every element. Throws if T is an integer that cannot hold `value`.
  template <class T, class Given = T>
    requires(!std::is_same_v<Given, std::byte>)
  Node fill(const Array<T>& to, const Given& value) {
    const T converted = detail::convert<T>(value);
    return fill_bytes(to, std::as_bytes(std::span<const T, 1>{&converted, 1}));
  }
  /// Repeats a pattern of 1 to 256 bytes, which must divide the range.
  Node fill_bytes(const Memory& to, std::span<const std::byte> pattern);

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
  /// These embed `body` as a chain, to run if or while `condition` is not zero. That is an integer or a bool in memory,
  /// which is read before each pass, so that earlier nodes and the body itself can write it. Where the driver has no
  /// conditional nodes, a replay may wait for the device.
  Node run_if(const Memory& condition, const Graph& body);
  Node run_unless(const Memory& condition, const Graph& body);
  Node run_while(const Memory& condition, std::uint32_t max_iterations, const Graph& body);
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
  /// Writes a stand-alone HIP program that replays this graph, with its code and what its memory holds now. No work on
  /// that memory may be in flight. See docs/repros.md.
  void export_repro(const std::filesystem::path& folder) const;

  /// Later changes to the graph do not reach the result, and the graph need not outlive it.
  Executable instantiate() const;

 private:
  friend detail::Internal;
  std::unique_ptr<detail::GraphState> state_;
};

}  // namespace reprise
