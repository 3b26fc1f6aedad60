#pragma once

#include "device/staging.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

struct StreamState {
  explicit StreamState(const Device& owner);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState() { drain(); }

  /// Waits for the work, and ignores its failures: for destructors.
  void drain() const noexcept;

  Device device;
  Handle<driver::hipStream_t> handle;
  Staging staging;
};

inline driver::hipStream_t handle_of(const Stream& stream) noexcept { return Internal::state(stream)->handle.get(); }

}  // namespace reprise::detail
