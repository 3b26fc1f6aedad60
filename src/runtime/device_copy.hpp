#pragma once

#include "device/stream_state.hpp"

namespace reprise::runtime {

/// Queues a copy of all of `from` to the start of `to`. Both are device memory.
inline void queue_copy(const Stream& stream, const Memory& from, const Memory& to) {
  if (from.size_bytes() == 0) return;
  const detail::DeviceState& state = detail::state_of(stream.device());
  state.activate();
  REPRISE_HIP(state, hipMemcpyAsync, to.slice(0, from.size_bytes()).device_address(), from.device_address(),
              from.size_bytes(), driver::hipMemcpyDefault, detail::handle_of(stream));
}

}  // namespace reprise::runtime
