#pragma once

#include <cstddef>
#include <vector>

#include "driver/cpu/module.hpp"
#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// One checked kernel launch, with its own copy of the arguments.
class Launch {
 public:
  explicit Launch(const hipKernelNodeParams& parameters);

  /// Refuses a pointer argument that a GPU could not follow: pageable or freed memory, or another device's.
  void check_pointers() const;
  const Chip& chip() const noexcept { return *function_->chip; }
  /// Its kernelParams is `slots`, which point into this launch.
  hipKernelNodeParams parameters(std::vector<void*>& slots) const;
  void run() const;

 private:
  const Function* function_;
  dim3 blocks_;
  dim3 threads_;
  unsigned shared_bytes_;
  std::vector<std::byte> arguments_;
};

}  // namespace reprise::driver::cpu
