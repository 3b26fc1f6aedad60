#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "device/device_state.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

inline constexpr std::chrono::nanoseconds kForever = std::chrono::nanoseconds::max();

/// Asks `is_done` until it says yes, or `timeout` has passed; at least once. No driver has a timed wait.
template <class Question>
bool poll(const Question& is_done, std::chrono::nanoseconds timeout, Wait how) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    // The clock is read first, so that a thread which was held up asks again before it gives up.
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (is_done()) return true;
    if (waited >= timeout) return false;
    if (how == Wait::block) {
      // Each sleep is an eighth of the time waited so far, which bounds the added latency.
      const auto nap = std::clamp<std::chrono::nanoseconds>(waited / 8, 20us, 1ms);
      std::this_thread::sleep_for(std::min(nap, timeout - waited));
    } else {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }
}

/// Waits for a stream's work, and returns its failure without throwing it.
inline driver::hipError_t drain(const DeviceState& device, driver::hipStream_t stream) noexcept {
  if (!device.activate_to_release()) return driver::hipSuccess;
  const driver::hipError_t status = device.hip.hipStreamSynchronize(stream);
  // The call may have failed while the work still runs, and the caller is about to reuse its memory and code.
  if (status != driver::hipSuccess)
    poll([&] { return device.hip.hipStreamQuery(stream) != driver::hipErrorNotReady; }, kForever, Wait::block);
  return status;
}

}  // namespace reprise::detail
