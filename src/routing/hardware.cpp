#include "routing/hardware.hpp"

#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"
#include "module/compile.hpp"

namespace reprise::routing {
namespace {

Found examine(const Device& device) {
  const DeviceInfo& info = device.info();
  const bool is_cpu = info.provider == Provider::cpu;
  Found found{{.architecture = is_cpu ? "cpu" : info.architecture, .name = info.name}, device};
  try {
    require_compiler(is_cpu ? info.spec : info.architecture);
  } catch (const Error& error) {
    found.hardware.obstacle = error.what();
  }
  return found;
}

}  // namespace

Found find_hardware(std::string_view spec) {
  std::string wanted = normalised(spec);
  if (wanted == "auto") wanted.clear();
  if (const char* chosen = std::getenv("REPRISE_DEVICE"); wanted.empty() && chosen != nullptr)
    wanted = normalised(chosen);
  if (wanted.starts_with("cpu")) return examine(Device::open(wanted));

  const DeviceSurvey survey = Device::survey();
  Found found;
  std::string& why = found.hardware.obstacle;
  for (const auto& [provider, reason] : survey.unavailable) {
    if (wanted.empty() || wanted.substr(0, wanted.find(':')) == name_of(provider))
      why += fmt::format("{}{}: {}", why.empty() ? "" : "; ", name_of(provider), reason);
  }
  if (!wanted.empty()) return why.empty() ? examine(Device::open(wanted)) : found;
  for (const DeviceInfo& info : survey.devices) {
    if (info.provider == Provider::cpu) break;
    Found gpu = examine(Device::open(info.spec));
    if (gpu.hardware.obstacle.empty()) return gpu;
    if (!found.device) found = std::move(gpu);
  }
  return found;
}

}  // namespace reprise::routing
