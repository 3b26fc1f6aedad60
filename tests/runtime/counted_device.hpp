#pragma once

#include <atomic>
#include <type_traits>

#include "device/device_state.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {

/// What a device has been asked to do, counted at its driver table.
struct DriverCalls {
  int replays = 0;
  int waits = 0;
  int copies = 0;  ///< Those that are no node of a graph.
  int allocations = 0;
  int instantiations = 0;
  int node_updates = 0;
  int modules = 0;
  std::size_t pinned_bytes = 0;
};

inline DriverCalls driver_calls;

template <auto kEntry, int DriverCalls::*kCount>
void count_calls(driver::Table& table) {
  static const auto real = table.*kEntry;
  table.*kEntry = [](auto... arguments) {
    ++std::atomic_ref{driver_calls.*kCount};
    return real(arguments...);
  };
}

/// A second opening of test_device(), which counts into `driver_calls`.
inline const Device& counted_device() {
  static const Device device = [] {
    using driver::Table;
    auto state = std::make_shared<detail::DeviceState>(detail::state_of(test_device()));
    count_calls<&Table::hipGraphLaunch, &DriverCalls::replays>(state->hip);
    count_calls<&Table::hipStreamSynchronize, &DriverCalls::waits>(state->hip);
    count_calls<&Table::hipEventSynchronize, &DriverCalls::waits>(state->hip);
    count_calls<&Table::hipDeviceSynchronize, &DriverCalls::waits>(state->hip);
    count_calls<&Table::hipMemcpy, &DriverCalls::copies>(state->hip);
    count_calls<&Table::hipMemcpyAsync, &DriverCalls::copies>(state->hip);
    count_calls<&Table::hipMalloc, &DriverCalls::allocations>(state->hip);
    count_calls<&Table::hipHostMalloc, &DriverCalls::allocations>(state->hip);
    count_calls<&Table::hipGraphInstantiate, &DriverCalls::instantiations>(state->hip);
    count_calls<&Table::hipGraphExecKernelNodeSetParams, &DriverCalls::node_updates>(state->hip);
    count_calls<&Table::hipModuleLoadData, &DriverCalls::modules>(state->hip);
    static const auto pin = state->hip.hipHostMalloc;
    state->hip.hipHostMalloc = [](void** address, std::size_t bytes, unsigned flags) {
      std::atomic_ref{driver_calls.pinned_bytes} += bytes;
      return pin(address, bytes, flags);
    };
    return detail::Internal::make<Device>(std::move(state));
  }();
  return device;
}

template <class Work>
DriverCalls calls_of(const Work& work) {
  driver_calls = {};
  work();
  return driver_calls;
}

}  // namespace reprise::testing
