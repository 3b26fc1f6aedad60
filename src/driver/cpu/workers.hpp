#pragma once

#include <functional>

namespace reprise::driver::cpu {

/// The processors that this process may run on.
int processor_count();

/// Runs `work` on the calling thread and on up to `helpers` others, and returns when all who began it have ended.
/// Helpers that are busy or slow to wake stay out, so `work` has to share its job out as it goes. It must not throw.
void run_with_helpers(int helpers, const std::function<void()>& work);

}  // namespace reprise::driver::cpu
