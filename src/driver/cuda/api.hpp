#pragma once

#include <cstdint>

#include "driver/table.hpp"

// The parts of cuda.h and nvrtc.h that the provider calls, under their exported names. Where a HIP type has the same
// representation it stands in for CUDA's, so most entries go into the HIP table as they are: the two APIs share their
// error numbers and flags too. The tests compare all of this with NVIDIA's headers.

// clang-format off
#define REPRISE_CUDA_ENTRIES(X)                                                                                       \
  X(required, hipError_t, cuInit, unsigned)                                                                           \
  X(required, hipError_t, cuDriverGetVersion, int*)                                                                   \
  X(required, hipError_t, cuGetErrorName, hipError_t, const char**)                                                   \
  X(required, hipError_t, cuDeviceGetCount, int*)                                                                     \
  X(required, hipError_t, cuDeviceGet, hipDevice_t*, int)                                                             \
  X(required, hipError_t, cuDeviceGetName, char*, int, hipDevice_t)                                                   \
  X(required, hipError_t, cuDeviceGetAttribute, int*, DeviceAttribute, hipDevice_t)                                   \
  X(required, hipError_t, cuDeviceTotalMem_v2, std::size_t*, hipDevice_t)                                             \
  X(required, hipError_t, cuDevicePrimaryCtxRetain, Context*, hipDevice_t)                                            \
  X(required, hipError_t, cuCtxSetCurrent, Context)                                                                   \
  X(required, hipError_t, cuCtxGetCurrent, Context*)                                                                  \
  X(required, hipError_t, cuCtxGetDevice, hipDevice_t*)                                                               \
  X(required, hipError_t, cuCtxSynchronize, void)                                                                     \
  X(required, hipError_t, cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                \
  X(required, hipError_t, cuMemAlloc_v2, void**, std::size_t)                                                         \
  X(required, hipError_t, cuMemFree_v2, void*)                                                                        \
  X(required, hipError_t, cuMemHostAlloc, void**, std::size_t, unsigned)                                              \
  X(required, hipError_t, cuMemFreeHost, void*)                                                                       \
  X(required, hipError_t, cuMemHostGetDevicePointer_v2, void**, void*, unsigned)                                      \
  X(required, hipError_t, cuMemHostRegister_v2, void*, std::size_t, unsigned)                                         \
  X(required, hipError_t, cuMemHostUnregister, void*)                                                                 \
  X(required, hipError_t, cuPointerGetAttributes, unsigned, PointerAttribute*, void**, const void*)                   \
  X(required, hipError_t, cuMemGetAddressRange_v2, void**, std::size_t*, void*)                                       \
  X(required, hipError_t, cuMemcpy, void*, const void*, std::size_t)                                                  \
  X(required, hipError_t, cuMemcpyAsync, void*, const void*, std::size_t, hipStream_t)                                \
  X(required, hipError_t, cuMemsetD8Async, void*, unsigned char, std::size_t, hipStream_t)                            \
  X(required, hipError_t, cuStreamCreate, hipStream_t*, unsigned)                                                     \
  X(required, hipError_t, cuStreamDestroy_v2, hipStream_t)                                                            \
  X(required, hipError_t, cuStreamQuery, hipStream_t)                                                                 \
  X(required, hipError_t, cuStreamSynchronize, hipStream_t)                                                           \
  X(required, hipError_t, cuStreamWaitEvent, hipStream_t, hipEvent_t, unsigned)                                       \
  X(required, hipError_t, cuLaunchHostFunc, hipStream_t, hipHostFn_t, void*)                                          \
  X(required, hipError_t, cuStreamBeginCapture_v2, hipStream_t, hipStreamCaptureMode)                                 \
  X(required, hipError_t, cuStreamEndCapture, hipStream_t, hipGraph_t*)                                               \
  X(required, hipError_t, cuStreamIsCapturing, hipStream_t, hipStreamCaptureStatus*)                                  \
  X(required, hipError_t, cuThreadExchangeStreamCaptureMode, hipStreamCaptureMode*)                                   \
  X(required, hipError_t, cuEventCreate, hipEvent_t*, unsigned)                                                       \
  X(required, hipError_t, cuEventDestroy_v2, hipEvent_t)                                                              \
  X(required, hipError_t, cuEventRecord, hipEvent_t, hipStream_t)                                                     \
  X(required, hipError_t, cuEventQuery, hipEvent_t)                                                                   \
  X(required, hipError_t, cuEventSynchronize, hipEvent_t)                                                             \
  X(optional, hipError_t, cuEventElapsedTime_v2, float*, hipEvent_t, hipEvent_t)                                      \
  X(required, hipError_t, cuModuleLoad, hipModule_t*, const char*)                                                    \
  X(required, hipError_t, cuModuleLoadData, hipModule_t*, const void*)                                                \
  X(required, hipError_t, cuModuleUnload, hipModule_t)                                                                \
  X(required, hipError_t, cuModuleGetFunction, hipFunction_t*, hipModule_t, const char*)                              \
  X(required, hipError_t, cuModuleGetGlobal_v2, void**, std::size_t*, hipModule_t, const char*)                       \
  X(required, hipError_t, cuFuncGetAttribute, int*, hipFunction_attribute, hipFunction_t)                             \
  X(required, hipError_t, cuFuncSetAttribute, hipFunction_t, hipFunction_attribute, int)                              \
  X(optional, hipError_t, cuFuncGetParamInfo, hipFunction_t, std::size_t, std::size_t*, std::size_t*)                 \
  X(required, hipError_t, cuLaunchKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, hipStream_t, void**, void**)                                                                            \
  X(required, hipError_t, cuLaunchCooperativeKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, hipStream_t, void**)                                                                          \
  X(required, hipError_t, cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, hipFunction_t, int, std::size_t)         \
  X(required, hipError_t, cuGraphCreate, hipGraph_t*, unsigned)                                                       \
  X(required, hipError_t, cuGraphClone, hipGraph_t*, hipGraph_t)                                                      \
  X(required, hipError_t, cuGraphDestroy, hipGraph_t)                                                                 \
  X(required, hipError_t, cuGraphAddKernelNode_v2, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,   \
    const KernelNodeParams*)                                                                                          \
  X(required, hipError_t, cuGraphAddMemcpyNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,      \
    const CopyParams*, Context)                                                                                       \
  X(required, hipError_t, cuGraphAddMemsetNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,      \
    const MemsetParams*, Context)                                                                                     \
  X(required, hipError_t, cuGraphAddHostNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,        \
    const hipHostNodeParams*)                                                                                         \
  X(required, hipError_t, cuGraphAddChildGraphNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,  \
    hipGraph_t)                                                                                                       \
  X(required, hipError_t, cuGraphAddEmptyNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t)       \
  X(required, hipError_t, cuGraphAddEventWaitNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,   \
    hipEvent_t)                                                                                                       \
  X(required, hipError_t, cuGraphAddEventRecordNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*,              \
    std::size_t, hipEvent_t)                                                                                          \
  X(optional, hipError_t, cuGraphAddDependencies_v2, hipGraph_t, const hipGraphNode_t*, const hipGraphNode_t*,        \
    const EdgeData*, std::size_t)                                                                                     \
  X(optional, hipError_t, cuGraphConditionalHandleCreate, std::uint64_t*, hipGraph_t, Context, unsigned, unsigned)    \
  X(optional, hipError_t, cuGraphAddNode_v2, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, const EdgeData*,     \
    std::size_t, ConditionalNodeParams*)                                                                              \
  X(required, hipError_t, cuGraphKernelNodeSetAttribute, hipGraphNode_t, LaunchAttribute, const LaunchAttributeValue*)\
  X(required, hipError_t, cuGraphGetNodes, hipGraph_t, hipGraphNode_t*, std::size_t*)                                 \
  X(optional, hipError_t, cuGraphGetEdges_v2, hipGraph_t, hipGraphNode_t*, hipGraphNode_t*, EdgeData*, std::size_t*)  \
  X(required, hipError_t, cuGraphNodeGetType, hipGraphNode_t, hipGraphNodeType*)                                      \
  X(required, hipError_t, cuGraphKernelNodeGetParams_v2, hipGraphNode_t, KernelNodeParams*)                           \
  X(required, hipError_t, cuGraphKernelNodeSetParams_v2, hipGraphNode_t, const KernelNodeParams*)                     \
  X(required, hipError_t, cuGraphInstantiateWithFlags, hipGraphExec_t*, hipGraph_t, unsigned long long)               \
  X(required, hipError_t, cuGraphUpload, hipGraphExec_t, hipStream_t)                                                 \
  X(required, hipError_t, cuGraphLaunch, hipGraphExec_t, hipStream_t)                                                 \
  X(required, hipError_t, cuGraphExecKernelNodeSetParams_v2, hipGraphExec_t, hipGraphNode_t, const KernelNodeParams*) \
  X(required, hipError_t, cuGraphExecUpdate_v2, hipGraphExec_t, hipGraph_t, UpdateResult*)                            \
  X(required, hipError_t, cuGraphNodeSetEnabled, hipGraphExec_t, hipGraphNode_t, unsigned)                            \
  X(required, hipError_t, cuGraphExecDestroy, hipGraphExec_t)

#define REPRISE_NVRTC_ENTRIES(X)                                                                                      \
  X(required, hiprtcResult, nvrtcVersion, int*, int*)                                                                 \
  X(required, hiprtcResult, nvrtcGetNumSupportedArchs, int*)                                                          \
  X(required, hiprtcResult, nvrtcGetSupportedArchs, int*)                                                             \
  X(required, hiprtcResult, nvrtcCreateProgram, hiprtcProgram*, const char*, const char*, int, const char**,          \
    const char**)                                                                                                     \
  X(required, hiprtcResult, nvrtcDestroyProgram, hiprtcProgram*)                                                      \
  X(required, hiprtcResult, nvrtcAddNameExpression, hiprtcProgram, const char*)                                       \
  X(required, hiprtcResult, nvrtcCompileProgram, hiprtcProgram, int, const char**)                                    \
  X(required, hiprtcResult, nvrtcGetLoweredName, hiprtcProgram, const char*, const char**)                            \
  X(required, hiprtcResult, nvrtcGetProgramLogSize, hiprtcProgram, std::size_t*)                                      \
  X(required, hiprtcResult, nvrtcGetProgramLog, hiprtcProgram, char*)                                                 \
  X(required, hiprtcResult, nvrtcGetCUBINSize, hiprtcProgram, std::size_t*)                                           \
  X(required, hiprtcResult, nvrtcGetCUBIN, hiprtcProgram, char*)
// clang-format on

namespace reprise::driver::cuda {

using Context = struct OpaqueContext*;

enum class DeviceAttribute : int {
  max_threads_per_block = 1,
  max_block_x = 2,
  max_block_y = 3,
  max_block_z = 4,
  max_grid_x = 5,
  max_grid_y = 6,
  max_grid_z = 7,
  max_shared_memory_per_block = 8,
  warp_size = 10,
  multiprocessor_count = 16,
  compute_capability_major = 75,
  compute_capability_minor = 76,
  cooperative_launch = 95,
  max_shared_memory_per_block_optin = 97,
};

enum class PointerAttribute : int {
  memory_type = 2,
  device_pointer = 3,
  host_pointer = 4,
  is_managed = 8,
  device_ordinal = 9,
};

enum class LaunchAttribute : int { cooperative = 2 };

struct alignas(8) LaunchAttributeValue {
  int cooperative;
  char rest[60];
};

constexpr int kNodeTypeConditional = 13;
constexpr int kConditionalIf = 0;
constexpr int kConditionalWhile = 1;
constexpr int kMemoryUnified = 4;
constexpr int kFunctionMaxDynamicSharedBytes = 8;
constexpr int kFunctionRequiredClusterWidth = 11;
constexpr int kFunctionNonPortableClusterAllowed = 14;
constexpr unsigned char kPortProgrammatic = 1;
constexpr unsigned char kDependencyProgrammatic = 1;

struct KernelNodeParams {
  hipFunction_t func;
  dim3 grid;
  dim3 block;
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra;
  void* kern;
  Context ctx;
};

/// CUDA's union of all nodes' parameters, as a conditional node uses it.
struct ConditionalNodeParams {
  int node_type;
  int reserved[3];
  std::uint64_t handle;
  int type;
  unsigned size;
  hipGraph_t* bodies;
  Context ctx;
  long long rest[26];
};

struct CopySide {
  std::size_t x, y, z, level;
  int memory_type;
  const void* host;
  const void* device;
  void* array;
  void* reserved;
  std::size_t pitch, height;
};

struct CopyParams {
  CopySide from, to;
  std::size_t width, height, depth;
};

struct MemsetParams {
  void* dst;
  std::size_t pitch;
  unsigned value;
  unsigned elementSize;
  std::size_t width;
  std::size_t height;
};

struct UpdateResult {
  hipGraphExecUpdateResult result;
  hipGraphNode_t errorNode;
  hipGraphNode_t errorFromNode;
};

struct EdgeData {
  unsigned char from_port;
  unsigned char to_port;
  unsigned char type;
  unsigned char reserved[5];
};

struct Api {
  REPRISE_CUDA_ENTRIES(REPRISE_DECLARE_ENTRY)
};

struct Nvrtc {
  REPRISE_NVRTC_ENTRIES(REPRISE_DECLARE_ENTRY)
};

/// Whether an NVRTC of this major version, or of an older one, is installed.
bool has_compiler_up_to(int newest_major);

}  // namespace reprise::driver::cuda
