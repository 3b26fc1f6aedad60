#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Null where the runtime is older than 5.5.
extern "C" __attribute__((weak)) hipError_t hipGraphNodeSetEnabled(hipGraphExec_t, hipGraphNode_t, unsigned);

#define REPRO(...) void reproduce()

constexpr bool is_amd_runtime() { return true; }

std::string architecture() {
  int device = 0;
  hipDeviceProp_t properties{};
  if (hipGetDevice(&device) != hipSuccess || hipGetDeviceProperties(&properties, device) != hipSuccess) {
    std::puts("there is no AMD GPU");
    std::exit(2);
  }
  const std::string target = properties.gcnArchName;
  return target.substr(0, target.find(':'));
}

/// Compiles for the current device.
hiprtcProgram compile(const char* source, const std::vector<std::string>& name_expressions) {
  const std::string target = "--offload-arch=" + architecture();
  const char* options[] = {target.c_str(), "-std=c++17"};
  hiprtcProgram program = nullptr;
  hiprtcCreateProgram(&program, source, "repro.hip", 0, nullptr, nullptr);
  for (const std::string& expression : name_expressions) hiprtcAddNameExpression(program, expression.c_str());
  if (hiprtcCompileProgram(program, 2, options) == HIPRTC_SUCCESS) return program;
  std::size_t size = 0;
  hiprtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  hiprtcGetProgramLog(program, log.data());
  std::printf("the kernels do not compile: %s\n", log.c_str());
  std::exit(2);
}

/// The bytes are never freed: HIP reads them for as long as the module is loaded.
const std::string& code_for(const char* source) {
  hiprtcProgram program = compile(source, {});
  std::size_t size = 0;
  hiprtcGetCodeSize(program, &size);
  std::string& code = *new std::string(size, '\0');
  hiprtcGetCode(program, code.data());
  return code;
}
