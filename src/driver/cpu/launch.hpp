#pragma once

#include <cstddef>
#include <vector>

#include "driver/cpu/block_runner.hpp"
#include "driver/cpu/fiber_loan.hpp"
#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// Each block of a cooperative launch takes a host thread, and each of its threads a fiber.
inline constexpr std::size_t kMostCooperativeThreads = kMaxFibers / 2;
/// The occupancy that the provider reports.
int blocks_per_compute_unit(const Chip& chip);

/// One checked kernel launch, with its own copy of the arguments.
class Launch {
 public:
  explicit Launch(const hipKernelNodeParams& parameters);

  /// Refuses a pointer argument that a GPU could not follow: pageable or freed memory, or another device's.
  void check_pointers() const;
  const Chip& chip() const noexcept { return *function_->chip; }
  /// Its kernelParams is `slots`, which point into this launch.
  hipKernelNodeParams parameters(std::vector<void*>& slots) const;
  /// Refuses a grid that is too large for that.
  void make_cooperative();
  bool is_cooperative() const noexcept { return is_cooperative_; }
  void run() const;

 private:
  std::string run_in_turns(const Grid& grid) const;
  static std::string run_at_once(Grid grid);

  const Function* function_;
  dim3 blocks_;
  dim3 threads_;
  unsigned shared_bytes_;
  bool is_cooperative_ = false;
  std::vector<std::byte> arguments_;
};

}  // namespace reprise::driver::cpu
