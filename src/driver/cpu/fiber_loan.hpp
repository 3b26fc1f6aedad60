#pragma once

#include <cstddef>
#include <deque>
#include <mutex>

#include "driver/cpu/fiber.hpp"

namespace reprise::driver::cpu {

/// The most fibers in a process. Each stack takes two of the 65,530 mappings that Linux allows it.
#if defined(__SANITIZE_THREAD__)
inline constexpr std::size_t kMaxFibers = 4096;  // TSan needs more mappings for each, and never frees them
#else
inline constexpr std::size_t kMaxFibers = 16384;
#endif

/// Fibers for the calling thread, which may have one loan at a time. None may be inside `work` when the loan ends.
///
/// A thread gets the same fibers again, unless they were freed for another's loan. If all are in use, it waits.
class FiberLoan {
 public:
  FiberLoan(std::size_t count, Fiber::Work work);

  /// At least as many as were asked for.
  std::deque<Fiber>& fibers() const { return *fibers_; }

 private:
  std::unique_lock<std::mutex> lock_;
  std::deque<Fiber>* fibers_;
};

}  // namespace reprise::driver::cpu
