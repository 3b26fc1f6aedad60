#pragma once

#include "reprise/stream.hpp"

namespace reprise::runtime {

/// Queues a copy of all of `from` to the start of `to`. Both are device memory.
inline void queue_copy(const Stream& stream, const Memory& from, const Memory& to) {
  if (from.device_address() != to.device_address()) stream.copy(from, to.slice(0, from.size_bytes()));
}

}  // namespace reprise::runtime
