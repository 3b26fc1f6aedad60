#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/text.hpp"

namespace reprise::cli {

void devices(const Options& options) {
  const DeviceSurvey survey =
      options.device.empty() ? Device::survey() : DeviceSurvey{.devices = {Device::open(options.device).info()}};
  if (options.json) return fmt::print("{}", survey_json(survey));
  for (const DeviceInfo& device : survey.devices) {
    fmt::print("{:<12} {}: {}, wave size {}, {} compute units, {} MiB, driver {}\n", device.spec, device.name,
               device.architecture, device.wave_size, device.compute_units, device.total_memory >> 20,
               device.driver_version);
  }
  for (const auto& [provider, reason] : survey.unavailable) {
    fmt::print("{:<12} unavailable: {}\n", name_of(provider), printable_lines(reason));
  }
}

}  // namespace reprise::cli
