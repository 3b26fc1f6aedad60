#pragma once

#include <cstdint>
#include <span>

#include "core/cancellation.hpp"
#include "graph/recording.hpp"

// A conditional runs in one of three ways: as the driver's own node, as guarded rounds (guarded_rounds.hpp), or with
// the host reading its condition before each pass.
namespace reprise::detail {

/// What a test kernel is given besides its condition: see test_kernel.hip.
struct TestLinks {
  const void* before = nullptr;
  void* report = nullptr;
  std::optional<std::uint64_t> handle;  ///< Of the driver's conditional node.
};

KernelNode test_kernel(const Device& device, const RecordedNode& test, const TestLinks& links);

/// The memory that one executable's conditionals need.
class Conditions {
 public:
  /// Gives each test its latch.
  Conditions(const Device& device, std::span<RecordedNode> nodes);

  /// Calls `queue_body` for each pass of the conditional that `test` opens, and waits for the stream before each.
  template <class Queue>
  void run_by_host(const RecordedNode& test, driver::hipStream_t stream, const Queue& queue_body) const {
    for (std::uint32_t pass = 0; pass < std::get<TestNode>(test.work).most && holds(test, stream); ++pass) {
      throw_if_cancelled();
      queue_body();
    }
  }

  /// Pinned memory, for a kernel to leave a condition in.
  void* report() const noexcept { return report_.device_address(); }
  /// Waits for the stream, and returns whether the first bytes there are not all zero.
  bool is_reported(driver::hipStream_t stream, std::size_t bytes) const;

 private:
  bool holds(const RecordedNode& test, driver::hipStream_t stream) const;

  Device device_;
  Function copy_;
  Memory latches_;
  Memory report_;
};

}  // namespace reprise::detail
