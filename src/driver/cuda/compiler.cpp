#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.hpp"
#include "driver/cuda/api.hpp"
#include "driver/driver.hpp"
#include "driver/library.hpp"

namespace reprise::embedded {
extern const std::string_view cuda_preamble;
}

namespace reprise::driver::cuda {
namespace {

const Library& nvrtc_library() {
  static const Library& library = *[] {
    const char* home = std::getenv("CUDA_HOME");
    return new Library{{"libnvrtc.so.13", "libnvrtc.so.12"},
                       {"", std::string{home != nullptr && *home != '\0' ? home : "/usr/local/cuda"} + "/lib64"}};
  }();
  return library;
}

const Nvrtc& nvrtc() {
  static const Nvrtc resolved = [] {
    const Library& library = nvrtc_library();
    Nvrtc table;
    REPRISE_NVRTC_ENTRIES(REPRISE_RESOLVE_ENTRY)
    return table;
  }();
  return resolved;
}

std::vector<std::string> options_for(const std::string& architecture) {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtc().nvrtcGetSupportedArchs(known.data());
  if (std::ranges::none_of(known, [&](int number) { return architecture == fmt::format("sm_{}", number); })) {
    fail(ErrorCode::invalid_argument, "NVRTC in {} does not know '{}'; it knows sm_{}", nvrtc_library().path(),
         architecture, fmt::join(known, ", sm_"));
  }
  // wgmma needs the "a" suffix. It costs no portability, because no later chip runs sm_90 machine code anyway.
  const std::string suffix = architecture == "sm_90" ? "a" : "";
  // HIP lets device code call a constexpr function that is not marked __device__.
  return {"--gpu-architecture=" + architecture + suffix, "--std=c++17", "--device-as-default-execution-space"};
}

Compiler load_compiler() {
  const Nvrtc& api = nvrtc();
  RtcTable table;
  table.hiprtcCreateProgram = api.nvrtcCreateProgram;
  table.hiprtcDestroyProgram = api.nvrtcDestroyProgram;
  table.hiprtcAddNameExpression = api.nvrtcAddNameExpression;
  table.hiprtcCompileProgram = api.nvrtcCompileProgram;
  table.hiprtcGetLoweredName = api.nvrtcGetLoweredName;
  table.hiprtcGetProgramLogSize = api.nvrtcGetProgramLogSize;
  table.hiprtcGetProgramLog = api.nvrtcGetProgramLog;
  table.hiprtcGetCodeSize = api.nvrtcGetCUBINSize;
  table.hiprtcGetCode = api.nvrtcGetCUBIN;
  return {.rtc = table,
          .identity = nvrtc_library().identity(),
          .preamble = std::string{embedded::cuda_preamble},
          .options_for = options_for,
          .no_fp_contract = "--fmad=false"};
}

}  // namespace

int compiler_major() {
  int major = 0;
  int minor = 0;
  nvrtc().nvrtcVersion(&major, &minor);
  return major;
}

const Compiler& compiler() {
  static const Compiler& loaded = *new Compiler{load_compiler()};
  return loaded;
}

}  // namespace reprise::driver::cuda
