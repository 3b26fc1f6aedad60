#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/kernel_node.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

/// The Params of one executable. Kernels read them from a block of device memory, which a head node refreshes from
/// that run's slot in a pinned ring. The head node counts the runs itself, so the graph never changes.
class ParamBlock {
 public:
  static constexpr std::uint32_t kSlots = 64;

  /// `setup` must be waited for before the first run.
  ParamBlock(std::span<const AnyParam> params, const Stream& setup);

  const void* address_of(std::size_t index) const;
  KernelNode head_node() const;

  void set(const AnyParam& param, std::span<const std::byte> value);
  /// Writes the next run's slot. If every slot is in flight, waits for `stream`, which holds those runs.
  void stage(const Stream& stream);
  /// The head node has been queued.
  void commit() noexcept { ++runs_; }

 private:
  Device device_;
  std::vector<AnyParam> params_;
  std::vector<std::size_t> offsets_;
  std::vector<std::byte> values_;
  Memory block_;  ///< The values, then the device's count of runs.
  Memory ring_;   ///< The slots, then a copy of that count.
  std::uint32_t runs_ = 0;
};

}  // namespace reprise::detail
