#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "reprise/launch.hpp"
#include "reprise/stream.hpp"

namespace reprise {
namespace detail {
struct ExecutableState;
}

/// When a node ran, by the device's clock, counted from the start of its run.
struct NodeTiming {
  Node node;
  std::string name;
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds duration{};
};

/// The JSON that Perfetto and chrome://tracing open.
std::string chrome_trace(std::span<const NodeTiming> timings);

/// A graph that is ready to run. It keeps alive all that it uses, and its destructor waits for its work.
/// Use it from one thread at a time. Its runs never overlap each other, even on different streams.
class Executable {
 public:
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

  const Device& device() const noexcept;

  /// Queues the whole graph, as a rule with one driver call. On the stream of the last run, and unless a node has been
  /// changed, it allocates nothing and takes no lock.
  Completion replay(const Stream& stream);
  /// Makes `stream` that of the last run, without running, so that a real-time thread can make the first replay.
  void attach(const Stream& stream);
  /// Queues the same nodes one by one, in program order, without a driver graph.
  Completion launch(const Stream& stream);
  /// Runs the nodes once as `launch` does, waits, and returns their times in program order. A conditional has one.
  std::vector<NodeTiming> profile(const Stream& stream);
  /// As Graph's call of this name, with the changes and the Params' values so far. It waits for the queued runs.
  void export_repro(const std::filesystem::path& folder) const;

  /// Later runs see `value`; those already queued keep theirs. Throws if no node takes `param`, or if it is an integer
  /// that cannot hold `value`.
  template <class T, class Given = T>
  void set(const Param<T>& param, const Given& value) {
    const T converted = detail::convert<T>(value);
    set_bytes(param, std::as_bytes(std::span<const T, 1>{&converted, 1}));
  }
  void set_bytes(const AnyParam& param, std::span<const std::byte> value);

  // Changes to nodes. Later runs see them, and those already queued do not. Edges follow the new memory. A call that
  // throws changes nothing.

  /// Changes a kernel's argument, counted from 0: a value for one of the same type, or memory for memory of the same
  /// elements.
  template <class T>
  void set_argument(Node node, std::size_t index, const T& value) {
    if constexpr (std::is_base_of_v<Memory, T>) {
      set_memory(node, index, value, detail::element_type(value));
    } else {
      static_assert(std::is_trivially_copyable_v<T>, "an argument is memory, or a value that is copied as bytes");
      set_value(node, index, std::as_bytes(std::span<const T, 1>{&value, 1}), detail::value_type<T>());
    }
  }
  void set_geometry(Node node, const Geometry& geometry);
  /// Every node that uses `from`, or a part of it, gets the same part of `to`, which must be as large. Throws if no
  /// node does, if one's range reaches outside `from`, if one may reach it by a pointer that is no memory argument, or
  /// if the call would be the second half of a swap.
  void rebind(const Memory& from, const Memory& to) { rebind_as(from, to, {}); }
  /// Also throws if a kernel would get elements of another type.
  template <class From, class To>
  void rebind(const Array<From>& from, const Array<To>& to) {
    rebind_as(from, to, std::is_same_v<From, To> ? detail::ValueType{} : detail::value_type<To>());
  }
  /// Rebinds each of two ranges, which must not overlap, to the other. Nothing is copied.
  void swap(const Memory& one, const Memory& other);  // NOLINT(bugprone-exception-escape): it is no std::swap
  template <class One, class Other>
    requires(!std::is_same_v<One, Other>)
  void swap(const Array<One>& one, const Array<Other>& other) = delete;

 private:
  friend detail::Internal;
  void set_memory(Node node, std::size_t index, const Memory& memory, detail::ValueType element);
  void set_value(Node node, std::size_t index, std::span<const std::byte> value, detail::ValueType type);
  void rebind_as(const Memory& from, const Memory& to, detail::ValueType new_element);

  explicit Executable(std::unique_ptr<detail::ExecutableState> state);
  std::unique_ptr<detail::ExecutableState> state_;
};

/// A destroyed Executable leaves its driver graph in one bounded, thread-safe cache. Instantiating a graph of the same
/// structure (kernels and edges) takes it from there, and updates the nodes whose arguments or geometry differ.
struct GraphCacheStats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t updates = 0;  ///< Nodes updated after a hit.
  std::uint64_t evictions = 0;
  std::size_t entries = 0;
};

GraphCacheStats graph_cache_stats();
/// Also unloads the modules that only cached graphs were keeping.
void clear_graph_cache();

}  // namespace reprise
