#include "driver/hip/libraries.hpp"

#include <cstdlib>

namespace reprise::driver::hip {
namespace {

std::vector<std::string> folders() {
  const char* chosen = std::getenv("REPRISE_HIP_PATH");
  if (chosen != nullptr && *chosen != '\0') return {chosen, std::string{chosen} + "/lib"};
  const char* rocm = std::getenv("ROCM_PATH");
  return {"", std::string{rocm != nullptr && *rocm != '\0' ? rocm : "/opt/rocm"} + "/lib"};
}

}  // namespace

Library runtime_library() { return {{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, folders()}; }

// Early releases of ROCm 5 have hipRTC inside the runtime.
Library compiler_library() {
  return {{"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"}, folders()};
}

Table resolve_table(const Library& library) {
  Table table;
  REPRISE_HIP_ENTRIES(REPRISE_RESOLVE_ENTRY)
  return table;
}

}  // namespace reprise::driver::hip
