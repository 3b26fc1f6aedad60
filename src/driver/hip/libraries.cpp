#include "driver/hip/libraries.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

namespace reprise::driver::hip {
namespace {

std::vector<std::string> folders() {
  const char* chosen = std::getenv("REPRISE_HIP_PATH");
  if (chosen != nullptr && *chosen != '\0') return {chosen, std::string{chosen} + "/lib"};
  const char* rocm = std::getenv("ROCM_PATH");
  return {"", std::string{rocm != nullptr && *rocm != '\0' ? rocm : "/opt/rocm"} + "/lib"};
}

bool is_loaded(const std::string& name) {
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && ::dlclose(handle) == 0;
}

/// Newest first, unless the program already uses one: handles cannot pass between two runtimes.
std::vector<std::string> major_versions() {
  std::vector<std::string> majors{"7", "6", "5"};
  std::ranges::stable_partition(majors, [](const std::string& major) { return is_loaded("libamdhip64.so." + major); });
  return majors;
}

}  // namespace

Library runtime_library() {
  std::vector<std::string> names = major_versions();
  for (std::string& name : names) name.insert(0, "libamdhip64.so.");
  return {names, folders()};
}

Library compiler_library() {
  std::vector<std::string> names;
  for (const std::string& major : major_versions()) {
    names.push_back("libhiprtc.so." + major);
    // Early releases of ROCm 5 have hipRTC inside the runtime.
    if (major == "5") names.emplace_back("libamdhip64.so.5");
  }
  return {names, folders()};
}

Table resolve_table(const Library& library) {
  Table table;
  REPRISE_HIP_ENTRIES(REPRISE_RESOLVE_ENTRY)
  return table;
}

}  // namespace reprise::driver::hip
