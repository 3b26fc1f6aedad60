#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <string>

// Null where the runtime is too old to have them.
extern "C" {
__attribute__((weak)) hipError_t hipGraphNodeSetEnabled(hipGraphExec_t, hipGraphNode_t, unsigned);
__attribute__((weak)) hipError_t hipGraphUpload(hipGraphExec_t, hipStream_t);
__attribute__((weak)) hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned,
                                                                  unsigned, unsigned, unsigned, hipStream_t, void**);
}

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
