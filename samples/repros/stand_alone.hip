#include <hip/hiprtc.h>

#include <vector>

#define REPRO(...) void reproduce()

constexpr bool is_amd_runtime() { return true; }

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
