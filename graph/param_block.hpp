#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/recording.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

/// The Params of one executable. Kernels read them from a block of device memory. An extra first node, the head node,
/// copies each run's values there from a ring of slots in pinned memory. It counts the runs on the device to find its
/// slot, so the graph never needs an update.
class ParamBlock {
 public:
  static constexpr std::uint32_t kSlots = 64;

  /// `setup` must be waited for before the first run.
  ParamBlock(std::span<const RecordedNode> nodes, const Stream& setup);

  /// Each Param that some node takes, once.
  std::span<const AnyParam> all() const { return all_; }
  const void* address_of(const AnyParam& param) const;
  std::span<const std::byte> value_of(const AnyParam& param) const;
  KernelNode head_node() const;

  void set(const AnyParam& param, std::span<const std::byte> value);
  /// Writes the next run's slot. If every slot is in flight, waits for `stream`, which holds those runs.
  void stage(const Stream& stream);
  /// Call this after the head node has been queued.
  void commit() noexcept { ++runs_; }

 private:
  Device device_;
  std::vector<AnyParam> all_;
  /// Keyed by the address of the Param's initial value, which its copies share.
  std::unordered_map<const void*, std::size_t> offsets_;
  std::vector<std::byte> values_;
  Memory block_;  ///< The values, then the device's count of runs.
  Memory ring_;   ///< The slots, then a copy of that count.
  std::uint32_t runs_ = 0;
};

}  // namespace reprise::detail
