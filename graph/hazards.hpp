#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace reprise::detail {

/// Derives edges from the bytes that nodes touch: a node waits for the last writer of what it touches, and for the
/// readers of what it writes. Nodes are numbered as they are added. Each call returns the new node's dependencies, in
/// ascending order.
class Hazards {
 public:
  struct Touch {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    bool writes = false;
  };

  /// A node that conflicts with more ranges and readers than this becomes a barrier. Otherwise n nodes that each write
  /// a slice of a buffer, and n that read all of it, would make n * n edges.
  static constexpr std::size_t kMostMeetings = 256;

  std::vector<std::size_t> add(std::span<const Touch> touches);
  /// A node that may touch anything.
  std::vector<std::size_t> add_barrier();

 private:
  struct History {
    std::optional<std::size_t> writer;
    std::vector<std::size_t> readers;  ///< The nodes that have read the range since it was last written.
  };
  using Ranges = std::map<std::uintptr_t, History>;

  Ranges::iterator split_at(std::uintptr_t address, std::size_t& meetings);

  /// Each entry covers the addresses up to the next entry. Only accesses since the last barrier are tracked.
  Ranges ranges_{{0, {}}};
  std::optional<std::size_t> barrier_;
  std::vector<bool> has_successor_;
};

}  // namespace reprise::detail
