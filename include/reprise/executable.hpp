#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "reprise/launch.hpp"
#include "reprise/stream.hpp"

namespace reprise {
namespace detail {
struct ExecutableState;
}

/// A graph that is ready to run. It keeps alive all that it uses, and its destructor waits for its work.
/// Use it from one thread at a time. Its runs never overlap each other, even on different streams.
class Executable {
 public:
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

  /// Queues the whole graph with one driver call.
  Completion replay(const Stream& stream);
  /// Queues the same nodes one by one, in program order, without a driver graph.
  Completion launch(const Stream& stream);

  /// Later runs see `value`; those already queued keep theirs. Throws if no node takes `param`.
  template <class T>
  void set(const Param<T>& param, const std::type_identity_t<T>& value) {
    set_bytes(param, std::as_bytes(std::span<const T, 1>{&value, 1}));
  }
  void set_bytes(const AnyParam& param, std::span<const std::byte> value);

 private:
  friend detail::Internal;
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
