#pragma once

#include <cstddef>
#include <functional>

namespace reprise {

/// The processors that this process may run on.
std::size_t thread_count();

/// Calls `work(index, worker)` for each index below `count`, the lowest first, on up to `most_workers` threads, the
/// caller's among them. A thread has one `worker`, below `most_workers`. Once a call throws, no more begin, and the
/// exception is thrown when the rest have ended.
void for_each_index(std::size_t count, std::size_t most_workers,
                    const std::function<void(std::size_t index, std::size_t worker)>& work);

}  // namespace reprise
