#include "reprise/device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "device/device_state.hpp"

namespace reprise {
namespace {

constexpr std::array kBestFirst{Provider::hip, Provider::cuda, Provider::cpu};

const driver::Driver& driver_of(Provider provider) {
  if (provider == Provider::hip) return driver::hip::driver();
  return provider == Provider::cuda ? driver::cuda::driver() : driver::cpu::driver();
}

struct Found {
  std::vector<Device> devices;
  std::string reason;  ///< Why the provider has no devices, if it has none.
};

Found probe(Provider provider) {
  Found found;
  try {
    const driver::Driver& driver = driver_of(provider);
    int count = 0;
    driver.hip.hipGetDeviceCount(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      found.devices.push_back(
          detail::Internal::make<Device>(std::make_shared<detail::DeviceState>(provider, driver, ordinal)));
    }
  } catch (const Error& error) {
    found.reason = error.what();
  }
  if (provider != Provider::cpu && !found.devices.empty()) forking::bar_children();
  return found;
}

/// Each provider is asked once, and only when needed; so two handles of one device compare equal.
const Found& devices_of(Provider provider) {
  forking::require_parent();
  const forking::Bar while_locked;
  static std::mutex mutex;
  static auto& known = *new std::map<Provider, Found>;
  const std::scoped_lock lock{mutex};
  if (!known.contains(provider)) known[provider] = probe(provider);
  return known[provider];
}

}  // namespace

std::string_view name_of(Provider provider) {
  if (provider == Provider::hip) return "hip";
  return provider == Provider::cuda ? "cuda" : "cpu";
}

Device Device::best() {
  const char* chosen = std::getenv("REPRISE_DEVICE");
  if (chosen != nullptr && !normalised(chosen).empty()) {
    try {
      return open(chosen);
    } catch (const Error& error) {
      fail(error.code(), "REPRISE_DEVICE: {}", error.what());
    }
  }
  for (const Provider provider : {Provider::hip, Provider::cuda}) {
    if (const Found& found = devices_of(provider); !found.devices.empty()) return found.devices.front();
  }
  static std::once_flag said;
  std::call_once(said, [] {
    log::info("no GPU, so running on cpu (hip: {}; cuda: {})", devices_of(Provider::hip).reason,
              devices_of(Provider::cuda).reason);
  });
  return open("cpu");
}

Device Device::open(std::string_view spec) {
  const std::string wanted = normalised(spec);
  for (const Provider provider : kBestFirst) {
    if (wanted.substr(0, wanted.find(':')) != name_of(provider)) continue;
    const Found& found = devices_of(provider);
    if (found.devices.empty()) fail(ErrorCode::no_device, "no device '{}': {}", wanted, found.reason);
    std::vector<std::string_view> specs;
    for (const Device& device : found.devices) {
      if (wanted == name_of(provider) || wanted == device.info().spec) return device;
      specs.emplace_back(device.info().spec);
    }
    fail(ErrorCode::no_device, "no device '{}': the {} provider has {}", wanted, name_of(provider),
         fmt::join(specs, ", "));
  }
  fail(ErrorCode::no_device, "no device '{}': name one as hip, hip:N, cuda, cuda:N, cpu or cpu:CHIP", wanted);
}

DeviceSurvey Device::survey() {
  DeviceSurvey survey;
  for (const Provider provider : kBestFirst) {
    const Found& found = devices_of(provider);
    for (const Device& device : found.devices) survey.devices.push_back(device.info());
    if (found.devices.empty()) survey.unavailable.push_back({provider, found.reason});
  }
  return survey;
}

const DeviceInfo& Device::info() const noexcept { return state_->info; }

}  // namespace reprise
