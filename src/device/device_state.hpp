#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "core/fork.hpp"
#include "driver/driver.hpp"
#include "reprise/device.hpp"

/// Calls an entry of a DeviceState's table, and throws if it fails.
#define REPRISE_HIP(device, entry, ...) (device).check((device).hip.entry(__VA_ARGS__), #entry)
/// Calls a query: false while the work is pending. Throws if it has failed.
#define REPRISE_HIP_READY(device, entry, ...) (device).is_ready((device).hip.entry(__VA_ARGS__), #entry)

namespace reprise::detail {

/// Gives the library access to the private members of public handles.
struct Internal {
  template <class T>
  static auto& state(T& handle) noexcept {
    return handle.state_;
  }
  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T{std::forward<Arguments>(arguments)...};
  }
};

/// One open device. Immutable.
struct DeviceState {
  /// Copies the table, so that a test can hand in one with faults.
  DeviceState(Provider provider, const driver::Driver& driver, int device_ordinal);

  void check(driver::hipError_t status, const char* call) const {
    if (status != driver::hipSuccess) [[unlikely]]
      fail_call(status, call);
  }
  bool is_ready(driver::hipError_t status, const char* call) const {
    if (status == driver::hipErrorNotReady) return false;
    check(status, call);
    return true;
  }
  /// Makes this the calling thread's device. Every use of the table starts with it.
  void activate() const {
    forking::require_parent();
    REPRISE_HIP(*this, hipSetDevice, ordinal);
  }
  /// The same for destructors, which ignore failures. False in a forked child, which must leave the driver alone.
  [[nodiscard]] bool activate_to_release() const noexcept {
    if (forking::is_barred_child) return false;
    hip.hipSetDevice(ordinal);
    return true;
  }

  /// Also true of a device that poses as one.
  bool is_amd() const noexcept { return info.architecture.starts_with("gfx"); }

  driver::Table hip;
  driver::Extensions extensions;
  int ordinal;
  DeviceInfo info;

 private:
  [[noreturn]] void fail_call(driver::hipError_t status, const char* call) const;
};

inline const DeviceState& state_of(const Device& device) noexcept { return *Internal::state(device); }

template <class Raw>
struct Release {
  std::shared_ptr<const DeviceState> device;
  driver::hipError_t (*destroy)(Raw) = nullptr;

  void operator()(Raw raw) const noexcept {
    if (device->activate_to_release()) destroy(raw);
  }
};

/// Owns any driver object, and keeps its device open.
template <class Raw>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Release<Raw>>;

template <class Raw>
Handle<Raw> own(const Device& device, Raw raw, driver::hipError_t (*destroy)(Raw)) noexcept {
  return {raw, Release<Raw>{Internal::state(device), destroy}};
}

/// By default, an event that only orders work.
Handle<driver::hipEvent_t> make_event(const Device& device, unsigned flags = driver::kEventDisableTiming);

}  // namespace reprise::detail
