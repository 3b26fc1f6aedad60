// Goes in front of a real libamdhip64, and gives every node of a kernel the arguments of that kernel's first node.
// tests/python/samples/test_exports.py builds it.

#include <dlfcn.h>

#include <map>

#include "driver/types.hpp"

using namespace reprise::driver;

extern "C" hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                                            std::size_t count, const hipKernelNodeParams* kernel) {
  static std::map<void*, void**> first_arguments;
  hipKernelNodeParams changed = *kernel;
  changed.kernelParams = first_arguments.emplace(kernel->func, kernel->kernelParams).first->second;
  const auto real = reinterpret_cast<decltype(&hipGraphAddKernelNode)>(::dlsym(RTLD_NEXT, "hipGraphAddKernelNode"));
  return real(node, graph, after, count, &changed);
}
