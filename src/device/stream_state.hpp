#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "device/staging.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

struct StreamState {
  explicit StreamState(const Device& owner);
  /// Borrows `stream`, and keeps `its_owner` while it does.
  StreamState(const Device& owner, driver::hipStream_t stream, std::shared_ptr<const void> its_owner);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState() { drain(); }

  /// Waits for the work, for destructors. A kernel's failure is kept for the next wait.
  void drain() noexcept;

  /// Keeps the first error of a host callback for the next wait. Safe from a driver's thread.
  void fail_later(std::exception_ptr error) noexcept;
  /// Throws that error, once.
  void throw_if_failed() {
    if (has_failed_.load(std::memory_order_acquire)) [[unlikely]]
      throw_failure();
  }

  Device device;
  std::shared_ptr<const void> lender;
  Handle<driver::hipStream_t> handle;
  Staging staging{device, handle.get()};
  /// A thread can sleep on an event, but not on a stream. The mutex keeps its records in the stream's order.
  Event alarm{device};
  std::mutex alarm_mutex;
  /// Its work is being recorded and does not run, so nothing may wait for it or stage through it.
  bool is_capturing = false;

 private:
  void throw_failure();

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> has_failed_ = false;
};

inline driver::hipStream_t handle_of(const Stream& stream) noexcept { return Internal::state(stream)->handle.get(); }

}  // namespace reprise::detail
