#include "driver/hip/libraries.hpp"

#include <filesystem>
#include <optional>

#include "driver/installations.hpp"

namespace reprise::driver::hip {
namespace {

using std::filesystem::path;

Paths wheels_among(const Paths& packages) {
  Paths folders;
  add_wheels(folders, packages, {"torch/lib", "_rocm_sdk_core/lib"});
  // Most builds of PyTorch hold no ROCm.
  std::erase_if(folders, [](const std::string& folder) { return entries_of(folder, "libamdhip64.so").empty(); });
  return folders;
}

Paths folders() {
  if (const std::string chosen = variable("REPRISE_HIP_PATH"); !chosen.empty()) return {chosen, chosen + "/lib"};
  // The program may import PyTorch later, which would load its own runtime beside any other.
  if (const Paths wheels = wheels_among(packages_in_use()); !wheels.empty()) return {wheels.front()};
  const std::string rocm = variable("ROCM_PATH").empty() ? "/opt/rocm" : variable("ROCM_PATH");
  Paths found{"", rocm + "/lib"};
  for (const std::string& core : entries_of(rocm, "core-")) found.push_back(core + "/lib");
  for (const std::string& wheel : wheels_among(packages_of_environment())) found.push_back(wheel);
  return found;
}

/// The runtime that the process already has. Handles cannot pass between two, and two would compete for the GPU.
std::optional<path> loaded_runtime() {
  for (const path file : loaded_files()) {
    if (file.filename().native().starts_with("libamdhip64")) return file;
  }
  return std::nullopt;
}

/// "6" for libamdhip64.so.6.3.42134. Empty for PyTorch's copy, whose name has no version.
std::string major_of(const std::string& name) {
  const std::size_t suffix = name.find(".so.");
  if (suffix == std::string::npos) return {};
  const std::string numbers = name.substr(suffix + 4);
  return numbers.substr(0, numbers.find('.'));
}

}  // namespace

Library runtime_library() {
  if (const auto loaded = loaded_runtime()) return {{*loaded}, {""}};
  return {{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"}, folders()};
}

Library compiler_library() {
  // Early releases of ROCm 5 have hipRTC inside the runtime.
  const auto loaded = loaded_runtime();
  if (!loaded)
    return {{"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5", "libhiprtc.so"}, folders()};

  // A runtime may not load what another release compiles.
  const std::string beside = loaded->parent_path();
  const std::string major = major_of(loaded->filename());
  if (major.empty()) return {{"libhiprtc.so", "libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5"}, {beside}};
  const std::string name = "libhiprtc.so." + major;
  if (major == "5") return {{name, loaded->filename()}, {beside}};
  Paths places = folders();
  std::erase(places, beside);
  places.insert(places.begin(), beside);
  return {{name}, places};
}

Table resolve_table(const Library& library) {
  Table table;
  REPRISE_HIP_ENTRIES(REPRISE_RESOLVE_ENTRY)
  return table;
}

}  // namespace reprise::driver::hip
