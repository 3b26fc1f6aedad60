#pragma once

#include <utility>

#include "tests/driver/harness.hpp"

/// Counts a thread's allocations and locks. The program needs cost.cpp, and REPRISE_COUNT_LOCKS as a link option.
namespace reprise::test {

struct Cost {
  int allocations = 0;
  int locks = 0;
};

/// Null while this thread is not being watched.
inline thread_local Cost* cost = nullptr;

template <class Action>
Cost cost_of(const Action& action) {
  Cost total;
  cost = &total;
  const std::unique_ptr<Cost, void (*)(Cost*)> stop{&total, [](Cost*) { cost = nullptr; }};
  action();
  return total;
}

/// What the driver itself does is not ours to count.
template <auto kEntry>
void leave_out(driver::Table& table) {
  table.*kEntry = [](auto... arguments) {
    Cost* const watched = std::exchange(cost, nullptr);
    const driver::hipError_t status = (detail::state_of(device()).hip.*kEntry)(arguments...);
    cost = watched;
    return status;
  };
}

}  // namespace reprise::test
