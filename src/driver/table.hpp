#pragma once

#include "driver/types.hpp"

// Every HIP entry point that Reprise calls, as X(need, result, name, parameters...). An optional one may be null.
// clang-format off
#define REPRISE_HIP_ENTRIES(X)                                                                                        \
  X(required, hipError_t, hipInit, unsigned)                                                                          \
  X(required, hipError_t, hipRuntimeGetVersion, int*)                                                                 \
  X(required, const char*, hipGetErrorName, hipError_t)                                                               \
  X(required, hipError_t, hipGetDeviceCount, int*)                                                                    \
  X(required, hipError_t, hipSetDevice, int)                                                                          \
  X(required, hipError_t, hipGetDevice, int*)                                                                         \
  X(required, hipError_t, hipDeviceGetName, char*, int, hipDevice_t)                                                  \
  X(required, hipError_t, hipDeviceGetAttribute, int*, hipDeviceAttribute_t, int)                                     \
  X(required, hipError_t, hipDeviceTotalMem, std::size_t*, hipDevice_t)                                               \
  X(required, hipError_t, hipDeviceSynchronize, void)                                                                 \
  X(required, hipError_t, hipMemGetInfo, std::size_t*, std::size_t*)                                                  \
  X(required, hipError_t, hipMalloc, void**, std::size_t)                                                             \
  X(required, hipError_t, hipFree, void*)                                                                             \
  X(required, hipError_t, hipHostMalloc, void**, std::size_t, unsigned)                                               \
  X(required, hipError_t, hipHostFree, void*)                                                                         \
  X(required, hipError_t, hipHostGetDevicePointer, void**, void*, unsigned)                                           \
  X(required, hipError_t, hipHostRegister, void*, std::size_t, unsigned)                                              \
  X(required, hipError_t, hipHostUnregister, void*)                                                                   \
  X(required, hipError_t, hipPointerGetAttributes, hipPointerAttribute_t*, const void*)                               \
  X(required, hipError_t, hipMemGetAddressRange, void**, std::size_t*, void*)                                         \
  X(required, hipError_t, hipMemcpy, void*, const void*, std::size_t, hipMemcpyKind)                                  \
  X(required, hipError_t, hipMemcpyAsync, void*, const void*, std::size_t, hipMemcpyKind, hipStream_t)                \
  X(required, hipError_t, hipMemsetAsync, void*, int, std::size_t, hipStream_t)                                       \
  X(required, hipError_t, hipStreamCreateWithFlags, hipStream_t*, unsigned)                                           \
  X(required, hipError_t, hipStreamDestroy, hipStream_t)                                                              \
  X(required, hipError_t, hipStreamQuery, hipStream_t)                                                                \
  X(required, hipError_t, hipStreamSynchronize, hipStream_t)                                                          \
  X(required, hipError_t, hipStreamWaitEvent, hipStream_t, hipEvent_t, unsigned)                                      \
  X(optional, hipError_t, hipLaunchHostFunc, hipStream_t, hipHostFn_t, void*)                                         \
  X(required, hipError_t, hipStreamBeginCapture, hipStream_t, hipStreamCaptureMode)                                   \
  X(required, hipError_t, hipStreamEndCapture, hipStream_t, hipGraph_t*)                                              \
  X(required, hipError_t, hipStreamIsCapturing, hipStream_t, hipStreamCaptureStatus*)                                 \
  X(required, hipError_t, hipThreadExchangeStreamCaptureMode, hipStreamCaptureMode*)                                  \
  X(required, hipError_t, hipEventCreateWithFlags, hipEvent_t*, unsigned)                                             \
  X(required, hipError_t, hipEventDestroy, hipEvent_t)                                                                \
  X(required, hipError_t, hipEventRecord, hipEvent_t, hipStream_t)                                                    \
  X(required, hipError_t, hipEventQuery, hipEvent_t)                                                                  \
  X(required, hipError_t, hipEventSynchronize, hipEvent_t)                                                            \
  X(required, hipError_t, hipEventElapsedTime, float*, hipEvent_t, hipEvent_t)                                        \
  X(required, hipError_t, hipModuleLoad, hipModule_t*, const char*)                                                   \
  X(required, hipError_t, hipModuleLoadData, hipModule_t*, const void*)                                               \
  X(required, hipError_t, hipModuleUnload, hipModule_t)                                                               \
  X(required, hipError_t, hipModuleGetFunction, hipFunction_t*, hipModule_t, const char*)                             \
  X(required, hipError_t, hipModuleGetGlobal, void**, std::size_t*, hipModule_t, const char*)                         \
  X(required, hipError_t, hipFuncGetAttribute, int*, hipFunction_attribute, hipFunction_t)                            \
  X(required, hipError_t, hipModuleLaunchKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,     \
    unsigned, unsigned, hipStream_t, void**, void**)                                                                  \
  X(optional, hipError_t, hipModuleLaunchCooperativeKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned,    \
    unsigned, unsigned, unsigned, hipStream_t, void**)                                                                \
  X(required, hipError_t, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int*, hipFunction_t, int, std::size_t)  \
  X(required, hipError_t, hipGraphCreate, hipGraph_t*, unsigned)                                                      \
  X(required, hipError_t, hipGraphClone, hipGraph_t*, hipGraph_t)                                                     \
  X(required, hipError_t, hipGraphDestroy, hipGraph_t)                                                                \
  X(required, hipError_t, hipGraphAddKernelNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,     \
    const hipKernelNodeParams*)                                                                                       \
  X(required, hipError_t, hipGraphAddMemcpyNode1D, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,   \
    void*, const void*, std::size_t, hipMemcpyKind)                                                                   \
  X(required, hipError_t, hipGraphAddMemsetNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,     \
    const hipMemsetParams*)                                                                                           \
  X(required, hipError_t, hipGraphAddHostNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,       \
    const hipHostNodeParams*)                                                                                         \
  X(required, hipError_t, hipGraphAddChildGraphNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*,              \
    std::size_t, hipGraph_t)                                                                                          \
  X(required, hipError_t, hipGraphAddEmptyNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t)      \
  X(required, hipError_t, hipGraphAddEventWaitNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t,  \
    hipEvent_t)                                                                                                       \
  X(required, hipError_t, hipGraphAddEventRecordNode, hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*,             \
    std::size_t, hipEvent_t)                                                                                          \
  X(required, hipError_t, hipGraphGetNodes, hipGraph_t, hipGraphNode_t*, std::size_t*)                                \
  X(required, hipError_t, hipGraphGetEdges, hipGraph_t, hipGraphNode_t*, hipGraphNode_t*, std::size_t*)               \
  X(required, hipError_t, hipGraphNodeGetType, hipGraphNode_t, hipGraphNodeType*)                                     \
  X(required, hipError_t, hipGraphKernelNodeGetParams, hipGraphNode_t, hipKernelNodeParams*)                          \
  X(required, hipError_t, hipGraphKernelNodeSetParams, hipGraphNode_t, const hipKernelNodeParams*)                    \
  X(required, hipError_t, hipGraphInstantiate, hipGraphExec_t*, hipGraph_t, hipGraphNode_t*, char*, std::size_t)      \
  X(optional, hipError_t, hipGraphUpload, hipGraphExec_t, hipStream_t)                                                \
  X(required, hipError_t, hipGraphLaunch, hipGraphExec_t, hipStream_t)                                                \
  X(required, hipError_t, hipGraphExecKernelNodeSetParams, hipGraphExec_t, hipGraphNode_t, const hipKernelNodeParams*)\
  X(required, hipError_t, hipGraphExecUpdate, hipGraphExec_t, hipGraph_t, hipGraphNode_t*, hipGraphExecUpdateResult*) \
  X(optional, hipError_t, hipGraphNodeSetEnabled, hipGraphExec_t, hipGraphNode_t, unsigned)                           \
  X(required, hipError_t, hipGraphExecDestroy, hipGraphExec_t)

#define REPRISE_HIPRTC_ENTRIES(X)                                                                                     \
  X(required, hiprtcResult, hiprtcCreateProgram, hiprtcProgram*, const char*, const char*, int, const char**,         \
    const char**)                                                                                                     \
  X(required, hiprtcResult, hiprtcDestroyProgram, hiprtcProgram*)                                                     \
  X(required, hiprtcResult, hiprtcAddNameExpression, hiprtcProgram, const char*)                                      \
  X(required, hiprtcResult, hiprtcCompileProgram, hiprtcProgram, int, const char**)                                   \
  X(required, hiprtcResult, hiprtcGetLoweredName, hiprtcProgram, const char*, const char**)                           \
  X(required, hiprtcResult, hiprtcGetProgramLogSize, hiprtcProgram, std::size_t*)                                     \
  X(required, hiprtcResult, hiprtcGetProgramLog, hiprtcProgram, char*)                                                \
  X(required, hiprtcResult, hiprtcGetCodeSize, hiprtcProgram, std::size_t*)                                           \
  X(required, hiprtcResult, hiprtcGetCode, hiprtcProgram, char*)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define REPRISE_DECLARE_ENTRY(need, result, name, ...) result (*name)(__VA_ARGS__) = nullptr;

namespace reprise::driver {

struct Table {
  REPRISE_HIP_ENTRIES(REPRISE_DECLARE_ENTRY)
};

struct RtcTable {
  REPRISE_HIPRTC_ENTRIES(REPRISE_DECLARE_ENTRY)
};

}  // namespace reprise::driver
