#include "device/device_state.hpp"

#include <fmt/core.h>

#include <array>

#include "reprise/error.hpp"

namespace reprise::detail {

DeviceState::DeviceState(Provider provider, const driver::Driver& driver, int device_ordinal)
    : hip{driver.hip}, extensions{driver.extensions}, ordinal{device_ordinal} {
  info.provider = provider;
  info.driver_version = driver.version;
  info.architecture = extensions.architecture(ordinal);
  info.spec = fmt::format("{}:{}", name_of(provider), ordinal);
  if (provider == Provider::cpu) info.spec = ordinal == 0 ? "cpu" : "cpu:" + info.architecture;

  // A device that poses as an AMD GPU has only what HIP's graphs have.
  if (is_amd()) {
    extensions.make_cooperative = nullptr;
    extensions.make_condition = nullptr;
    extensions.add_conditional = nullptr;
  }

  std::array<char, 256> name{};
  REPRISE_HIP(*this, hipDeviceGetName, name.data(), name.size() - 1, ordinal);
  info.name = name.data();
  REPRISE_HIP(*this, hipDeviceTotalMem, &info.total_memory, ordinal);
  const auto attribute = [&](driver::hipDeviceAttribute_t which) {
    int value = 0;
    REPRISE_HIP(*this, hipDeviceGetAttribute, &value, which, ordinal);
    return value;
  };
  info.wave_size = attribute(driver::hipDeviceAttributeWarpSize);
  info.compute_units = attribute(driver::hipDeviceAttributeMultiprocessorCount);
  info.max_threads_per_block = attribute(driver::hipDeviceAttributeMaxThreadsPerBlock);
  info.shared_memory_per_block = attribute(driver::hipDeviceAttributeMaxSharedMemoryPerBlock);
  // AMD has no opt-in shared memory, and older runtimes fail this query.
  info.max_shared_memory_per_block =
      is_amd() ? info.shared_memory_per_block : attribute(driver::hipDeviceAttributeSharedMemPerBlockOptin);
}

void DeviceState::fail_call(driver::hipError_t status, const char* call) const {
  const auto error = [&](ErrorCode code, std::string_view advice) {
    return Error{code, fmt::format("{} failed on {} with {}{}", call, info.spec, hip.hipGetErrorName(status), advice),
                 call};
  };
  if (status == driver::hipErrorOutOfMemory) throw error(ErrorCode::out_of_memory, "; there is not enough free memory");
  if (status == driver::hipErrorInvalidDevicePointer)
    throw error(ErrorCode::invalid_argument, "; a kernel may only be given device or pinned memory");
  const bool has_reason = status == driver::hipErrorLaunchFailure && extensions.launch_failure != nullptr;
  const std::string reason = has_reason ? extensions.launch_failure() : "";
  throw error(ErrorCode::driver, reason.empty() ? "" : ": " + reason);
}

Handle<driver::hipEvent_t> make_event(const Device& device, unsigned flags) {
  const DeviceState& state = state_of(device);
  state.activate();
  driver::hipEvent_t event = nullptr;
  REPRISE_HIP(state, hipEventCreateWithFlags, &event, flags);
  return own(device, event, state.hip.hipEventDestroy);
}

}  // namespace reprise::detail
