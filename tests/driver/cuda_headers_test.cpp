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
  EXPECT_SAME_OFFSET(ours::cuda::EdgeData, from_port, CUgraphEdgeData, from_port);
  EXPECT_SAME_OFFSET(ours::cuda::EdgeData, to_port, CUgraphEdgeData, to_port);
  EXPECT_SAME_OFFSET(ours::cuda::EdgeData, type, CUgraphEdgeData, type);
}

TEST(CudaHeaders, OwnConstantsMatch) {
  using enum ours::cuda::DeviceAttribute;
  EXPECT_SAME_VALUE(max_threads_per_block, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_SAME_VALUE(max_shared_memory_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  EXPECT_SAME_VALUE(max_shared_memory_per_block_optin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_SAME_VALUE(warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  EXPECT_SAME_VALUE(multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME_VALUE(compute_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME_VALUE(compute_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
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
  EXPECT_SAME_VALUE(ours::hipErrorLaunchFailure, CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_SAME_VALUE(ours::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_SAME_VALUE(ours::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_SAME_VALUE(ours::kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_SAME_VALUE(ours::kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_SAME_VALUE(ours::kHostMallocMapped, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_SAME_VALUE(ours::HIPRTC_SUCCESS, NVRTC_SUCCESS);
  EXPECT_SAME_VALUE(ours::HIPRTC_ERROR_COMPILATION, NVRTC_ERROR_COMPILATION);
}

}  // namespace

#else

TEST(CudaHeaders, AreInstalled) { GTEST_SKIP() << "the CUDA toolkit's headers are not installed"; }

#endif
