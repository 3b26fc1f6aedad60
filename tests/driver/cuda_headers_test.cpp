// The cuda provider's declarations against NVIDIA's own headers and libraries.

#include <gtest/gtest.h>

#include "driver/cuda/api.hpp"
#include "driver/library.hpp"
#include "tests/driver/same_abi.hpp"

#ifdef CUDA_STUBS

namespace ours = reprise::driver;

namespace {

// Taken before cuda.h can rename anything.
#define DECLARE_SIGNATURE(need, result, name, ...) using our_##name = decltype(Owner::name);
namespace of_driver {
using Owner = ours::cuda::Api;
REPRISE_CUDA_ENTRIES(DECLARE_SIGNATURE)
}  // namespace of_driver
namespace of_nvrtc {
using Owner = ours::cuda::Nvrtc;
REPRISE_NVRTC_ENTRIES(DECLARE_SIGNATURE)
}  // namespace of_nvrtc

}  // namespace

#include <cuda.h>
#include <nvrtc.h>

// NOLINTBEGIN(bugprone-sizeof-expression)
STANDS_FOR(ours::hipError_t, CUresult);
STANDS_FOR(ours::hiprtcResult, nvrtcResult);
STANDS_FOR(ours::hipFunction_attribute, CUfunction_attribute);
STANDS_FOR(ours::cuda::DeviceAttribute, CUdevice_attribute);
STANDS_FOR(ours::cuda::KernelNodeParams, CUDA_KERNEL_NODE_PARAMS);
STANDS_FOR(ours::cuda::EdgeData, CUgraphEdgeData);
STANDS_FOR(ours::cuda::ConditionalNodeParams, CUgraphNodeParams);
STANDS_FOR(ours::cuda::LaunchAttribute, CUlaunchAttributeID);
STANDS_FOR(ours::cuda::LaunchAttributeValue, CUlaunchAttributeValue);
STANDS_FOR(ours::hipGraphNodeType, CUgraphNodeType);
STANDS_FOR(ours::hipStreamCaptureMode, CUstreamCaptureMode);
STANDS_FOR(ours::hipStreamCaptureStatus, CUstreamCaptureStatus);
STANDS_FOR(ours::hipHostNodeParams, CUDA_HOST_NODE_PARAMS);
STANDS_FOR(ours::cuda::PointerAttribute, CUpointer_attribute);
STANDS_FOR(ours::cuda::CopyParams, CUDA_MEMCPY3D);
STANDS_FOR(ours::cuda::MemsetParams, CUDA_MEMSET_NODE_PARAMS);
STANDS_FOR(ours::cuda::UpdateResult, CUgraphExecUpdateResultInfo);
STANDS_FOR(ours::cuda::Context, CUcontext);
STANDS_FOR(ours::hipStream_t, CUstream);
STANDS_FOR(ours::hipEvent_t, CUevent);
STANDS_FOR(ours::hipModule_t, CUmodule);
STANDS_FOR(ours::hipFunction_t, CUfunction);
STANDS_FOR(ours::hipGraph_t, CUgraph);
STANDS_FOR(ours::hipGraphNode_t, CUgraphNode);
STANDS_FOR(ours::hipGraphExec_t, CUgraphExec);
STANDS_FOR(ours::hiprtcProgram, nvrtcProgram);
STANDS_FOR(void*, CUdeviceptr);
STANDS_FOR(const void*, CUdeviceptr);
// NOLINTEND(bugprone-sizeof-expression)

namespace {

#define TEXT_OF(name) #name

TEST(CudaHeaders, SignaturesMatchAndNoSymbolIsSuperseded) {
  using namespace of_driver;
  using namespace of_nvrtc;
  // cuda.h defines a superseded name as a macro for its successor.
#define EXPECT_ENTRY(need, result, name, ...)                                     \
  EXPECT_TRUE((reprise::test::kSameAbi<our_##name, decltype(&::name)>)) << #name; \
  EXPECT_STREQ(#name, TEXT_OF(name));
  REPRISE_CUDA_ENTRIES(EXPECT_ENTRY)
  REPRISE_NVRTC_ENTRIES(EXPECT_ENTRY)
}

TEST(CudaHeaders, EverySymbolIsInTheToolkitsStubOfTheDriver) {
  const ours::Library library{{"libcuda.so"}, {CUDA_STUBS}};
  void (*entry)() = nullptr;
#define EXPECT_EXPORTED(need, result, name, ...)       \
  library.resolve(entry, #name, ours::Need::optional); \
  EXPECT_NE(entry, nullptr) << #name;
  REPRISE_CUDA_ENTRIES(EXPECT_EXPORTED)
}

TEST(CudaHeaders, LayoutsMatch) {
#define EXPECT_NODE_FIELD(field, theirs) \
  EXPECT_SAME_OFFSET(ours::cuda::KernelNodeParams, field, CUDA_KERNEL_NODE_PARAMS, theirs)
  EXPECT_NODE_FIELD(func, func);
  EXPECT_NODE_FIELD(grid.x, gridDimX);
  EXPECT_NODE_FIELD(grid.y, gridDimY);
  EXPECT_NODE_FIELD(grid.z, gridDimZ);
  EXPECT_NODE_FIELD(block.x, blockDimX);
  EXPECT_NODE_FIELD(block.y, blockDimY);
  EXPECT_NODE_FIELD(block.z, blockDimZ);
  EXPECT_NODE_FIELD(sharedMemBytes, sharedMemBytes);
  EXPECT_NODE_FIELD(kernelParams, kernelParams);
  EXPECT_NODE_FIELD(extra, extra);
  EXPECT_NODE_FIELD(kern, kern);
  EXPECT_NODE_FIELD(ctx, ctx);
#define EXPECT_CONDITIONAL_FIELD(field, theirs) \
  EXPECT_SAME_OFFSET(ours::cuda::ConditionalNodeParams, field, CUgraphNodeParams, theirs)
  EXPECT_CONDITIONAL_FIELD(node_type, type);
  EXPECT_CONDITIONAL_FIELD(handle, conditional.handle);
  EXPECT_CONDITIONAL_FIELD(type, conditional.type);
  EXPECT_CONDITIONAL_FIELD(size, conditional.size);
  EXPECT_CONDITIONAL_FIELD(bodies, conditional.phGraph_out);
  EXPECT_CONDITIONAL_FIELD(ctx, conditional.ctx);
  EXPECT_SAME_OFFSET(ours::cuda::LaunchAttributeValue, cooperative, CUlaunchAttributeValue, cooperative);
  EXPECT_SAME_OFFSET(ours::cuda::EdgeData, from_port, CUgraphEdgeData, from_port);
  EXPECT_SAME_OFFSET(ours::cuda::EdgeData, to_port, CUgraphEdgeData, to_port);
  EXPECT_SAME_OFFSET(ours::cuda::EdgeData, type, CUgraphEdgeData, type);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, from.memory_type, CUDA_MEMCPY3D, srcMemoryType);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, from.device, CUDA_MEMCPY3D, srcDevice);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, to.memory_type, CUDA_MEMCPY3D, dstMemoryType);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, to.device, CUDA_MEMCPY3D, dstDevice);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, width, CUDA_MEMCPY3D, WidthInBytes);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, height, CUDA_MEMCPY3D, Height);
  EXPECT_SAME_OFFSET(ours::cuda::CopyParams, depth, CUDA_MEMCPY3D, Depth);
  EXPECT_SAME_OFFSET(ours::cuda::MemsetParams, dst, CUDA_MEMSET_NODE_PARAMS, dst);
  EXPECT_SAME_OFFSET(ours::cuda::MemsetParams, pitch, CUDA_MEMSET_NODE_PARAMS, pitch);
  EXPECT_SAME_OFFSET(ours::cuda::MemsetParams, value, CUDA_MEMSET_NODE_PARAMS, value);
  EXPECT_SAME_OFFSET(ours::cuda::MemsetParams, elementSize, CUDA_MEMSET_NODE_PARAMS, elementSize);
  EXPECT_SAME_OFFSET(ours::cuda::MemsetParams, width, CUDA_MEMSET_NODE_PARAMS, width);
  EXPECT_SAME_OFFSET(ours::cuda::MemsetParams, height, CUDA_MEMSET_NODE_PARAMS, height);
  EXPECT_SAME_OFFSET(ours::cuda::UpdateResult, result, CUgraphExecUpdateResultInfo, result);
  EXPECT_SAME_OFFSET(ours::cuda::UpdateResult, errorNode, CUgraphExecUpdateResultInfo, errorNode);
  EXPECT_SAME_OFFSET(ours::hipHostNodeParams, fn, CUDA_HOST_NODE_PARAMS, fn);
  EXPECT_SAME_OFFSET(ours::hipHostNodeParams, userData, CUDA_HOST_NODE_PARAMS, userData);
}

TEST(CudaHeaders, OwnConstantsMatch) {
  using enum ours::cuda::DeviceAttribute;
  EXPECT_SAME_VALUE(max_threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_SAME_VALUE(max_shared_memory_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  EXPECT_SAME_VALUE(max_shared_memory_per_block_optin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_SAME_VALUE(max_block_x, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
  EXPECT_SAME_VALUE(max_block_y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y);
  EXPECT_SAME_VALUE(max_block_z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
  EXPECT_SAME_VALUE(max_grid_x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  EXPECT_SAME_VALUE(max_grid_y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  EXPECT_SAME_VALUE(max_grid_z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
  EXPECT_SAME_VALUE(cooperative_launch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  EXPECT_SAME_VALUE(warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  EXPECT_SAME_VALUE(multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME_VALUE(compute_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME_VALUE(compute_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  using enum ours::cuda::PointerAttribute;
  EXPECT_SAME_VALUE(memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT_SAME_VALUE(device_pointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
  EXPECT_SAME_VALUE(host_pointer, CU_POINTER_ATTRIBUTE_HOST_POINTER);
  EXPECT_SAME_VALUE(is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  EXPECT_SAME_VALUE(device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_SAME_VALUE(ours::cuda::LaunchAttribute::cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  EXPECT_SAME_VALUE(ours::cuda::kNodeTypeConditional, CU_GRAPH_NODE_TYPE_CONDITIONAL);
  EXPECT_SAME_VALUE(ours::cuda::kConditionalIf, CU_GRAPH_COND_TYPE_IF);
  EXPECT_SAME_VALUE(ours::cuda::kConditionalWhile, CU_GRAPH_COND_TYPE_WHILE);
  EXPECT_SAME_VALUE(ours::cuda::kMemoryUnified, CU_MEMORYTYPE_UNIFIED);
  EXPECT_SAME_VALUE(ours::cuda::kFunctionRequiredClusterWidth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
  EXPECT_SAME_VALUE(ours::cuda::kFunctionNonPortableClusterAllowed,
                    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  EXPECT_SAME_VALUE(ours::cuda::kFunctionMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_SAME_VALUE(ours::cuda::kPortProgrammatic, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  EXPECT_SAME_VALUE(ours::cuda::kDependencyProgrammatic, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
}

TEST(CudaHeaders, HipsConstantsPassThroughUnchanged) {
  EXPECT_SAME_VALUE(ours::hipSuccess, CUDA_SUCCESS);
  EXPECT_SAME_VALUE(ours::hipErrorInvalidValue, CUDA_ERROR_INVALID_VALUE);
  EXPECT_SAME_VALUE(ours::hipErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_SAME_VALUE(ours::hipErrorNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_SAME_VALUE(ours::hipErrorInvalidDevice, CUDA_ERROR_INVALID_DEVICE);
  EXPECT_SAME_VALUE(ours::hipErrorInvalidImage, CUDA_ERROR_INVALID_IMAGE);
  EXPECT_SAME_VALUE(ours::hipErrorNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_SAME_VALUE(ours::hipErrorFileNotFound, CUDA_ERROR_FILE_NOT_FOUND);
  EXPECT_SAME_VALUE(ours::hipErrorSharedObjectInitFailed, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
  EXPECT_SAME_VALUE(ours::hipErrorInvalidHandle, CUDA_ERROR_INVALID_HANDLE);
  EXPECT_SAME_VALUE(ours::hipErrorNotFound, CUDA_ERROR_NOT_FOUND);
  EXPECT_SAME_VALUE(ours::hipErrorNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_SAME_VALUE(ours::hipErrorCooperativeLaunchTooLarge, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  EXPECT_SAME_VALUE(ours::hipErrorLaunchFailure, CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_SAME_VALUE(ours::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_SAME_VALUE(ours::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_SAME_VALUE(ours::kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_SAME_VALUE(ours::kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_SAME_VALUE(ours::kHostMallocMapped, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_SAME_VALUE(ours::hipErrorIllegalState, CUDA_ERROR_ILLEGAL_STATE);
  EXPECT_SAME_VALUE(ours::hipErrorHostMemoryAlreadyRegistered, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_SAME_VALUE(ours::hipErrorNotSupported, CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_SAME_VALUE(ours::hipErrorStreamCaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_SAME_VALUE(ours::hipErrorStreamCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_SAME_VALUE(ours::hipErrorStreamCaptureUnmatched, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  EXPECT_SAME_VALUE(ours::hipErrorStreamCaptureUnjoined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  EXPECT_SAME_VALUE(ours::hipErrorStreamCaptureIsolation, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  EXPECT_SAME_VALUE(ours::hipErrorCapturedEvent, CUDA_ERROR_CAPTURED_EVENT);
  EXPECT_SAME_VALUE(ours::hipErrorGraphExecUpdateFailure, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeKernel, CU_GRAPH_NODE_TYPE_KERNEL);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeMemcpy, CU_GRAPH_NODE_TYPE_MEMCPY);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeMemset, CU_GRAPH_NODE_TYPE_MEMSET);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeHost, CU_GRAPH_NODE_TYPE_HOST);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeGraph, CU_GRAPH_NODE_TYPE_GRAPH);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeEmpty, CU_GRAPH_NODE_TYPE_EMPTY);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeWaitEvent, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
  EXPECT_SAME_VALUE(ours::hipGraphNodeTypeEventRecord, CU_GRAPH_NODE_TYPE_EVENT_RECORD);
  EXPECT_SAME_VALUE(ours::hipGraphExecUpdateSuccess, CU_GRAPH_EXEC_UPDATE_SUCCESS);
  EXPECT_SAME_VALUE(ours::hipGraphExecUpdateErrorTopologyChanged, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  EXPECT_SAME_VALUE(ours::hipGraphExecUpdateErrorNodeTypeChanged, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
  EXPECT_SAME_VALUE(ours::hipGraphExecUpdateErrorParametersChanged, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED);
  EXPECT_SAME_VALUE(ours::hipStreamCaptureModeGlobal, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_SAME_VALUE(ours::hipStreamCaptureModeThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  EXPECT_SAME_VALUE(ours::hipStreamCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_SAME_VALUE(ours::hipStreamCaptureStatusNone, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_SAME_VALUE(ours::hipStreamCaptureStatusActive, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  EXPECT_SAME_VALUE(ours::hipStreamCaptureStatusInvalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  EXPECT_SAME_VALUE(ours::hipMemoryTypeHost, CU_MEMORYTYPE_HOST);
  EXPECT_SAME_VALUE(ours::hipMemoryTypeDevice, CU_MEMORYTYPE_DEVICE);
  EXPECT_SAME_VALUE(ours::kEventBlockingSync, CU_EVENT_BLOCKING_SYNC);
  EXPECT_SAME_VALUE(ours::kHostMallocPortable, CU_MEMHOSTALLOC_PORTABLE);
  EXPECT_SAME_VALUE(ours::kHostRegisterPortable, CU_MEMHOSTREGISTER_PORTABLE);
  EXPECT_SAME_VALUE(ours::kHostRegisterMapped, CU_MEMHOSTREGISTER_DEVICEMAP);
  EXPECT_SAME_VALUE(ours::HIPRTC_SUCCESS, NVRTC_SUCCESS);
  EXPECT_SAME_VALUE(ours::HIPRTC_ERROR_COMPILATION, NVRTC_ERROR_COMPILATION);
}

}  // namespace

#else

TEST(CudaHeaders, AreInstalled) { GTEST_SKIP() << "the CUDA toolkit's headers are not installed"; }

#endif
