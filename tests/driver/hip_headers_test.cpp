// The table against AMD's own headers.

#include <gtest/gtest.h>

#include "driver/hip/libraries.hpp"
#include "tests/driver/same_abi.hpp"

#if __has_include(<hip/hip_runtime_api.h>)

#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <hip/hiprtc.h>

namespace ours = reprise::driver;

// NOLINTBEGIN(bugprone-sizeof-expression)
STANDS_FOR(ours::hipError_t, hipError_t);
STANDS_FOR(ours::hiprtcResult, hiprtcResult);
STANDS_FOR(ours::hipDeviceAttribute_t, hipDeviceAttribute_t);
STANDS_FOR(ours::hipFunction_attribute, hipFunction_attribute);
STANDS_FOR(ours::hipMemcpyKind, hipMemcpyKind);
STANDS_FOR(ours::hipKernelNodeParams, hipKernelNodeParams);
STANDS_FOR(ours::hipMemsetParams, hipMemsetParams);
STANDS_FOR(ours::hipHostNodeParams, hipHostNodeParams);
STANDS_FOR(ours::hipPointerAttribute_t, hipPointerAttribute_t);
STANDS_FOR(ours::hipGraphNodeType, hipGraphNodeType);
STANDS_FOR(ours::hipGraphExecUpdateResult, hipGraphExecUpdateResult);
STANDS_FOR(ours::hipStreamCaptureMode, hipStreamCaptureMode);
STANDS_FOR(ours::hipStreamCaptureStatus, hipStreamCaptureStatus);
STANDS_FOR(ours::hipStream_t, hipStream_t);
STANDS_FOR(ours::hipEvent_t, hipEvent_t);
STANDS_FOR(ours::hipModule_t, hipModule_t);
STANDS_FOR(ours::hipFunction_t, hipFunction_t);
STANDS_FOR(ours::hipGraph_t, hipGraph_t);
STANDS_FOR(ours::hipGraphNode_t, hipGraphNode_t);
STANDS_FOR(ours::hipGraphExec_t, hipGraphExec_t);
STANDS_FOR(ours::hiprtcProgram, hiprtcProgram);
// NOLINTEND(bugprone-sizeof-expression)

namespace {

/// Picks the C function from among the header's template overloads.
template <class Result, class... Parameters>
auto c_function(Result (*function)(Parameters...)) -> decltype(function);

// The headers of 5.2 lack the optional entries.
#define EXPECT_required(ours, name) \
  EXPECT_TRUE((reprise::test::kSameAbi<ours, decltype(c_function(&::name))>)) << #name;
#if HIP_VERSION >= 50500000
#define EXPECT_optional EXPECT_required
#else
#define EXPECT_optional(ours, name)
#endif
#define EXPECT_HIP(need, result, name, ...) EXPECT_##need(decltype(ours::Table::name), name)
#define EXPECT_RTC(need, result, name, ...) EXPECT_##need(decltype(ours::RtcTable::name), name)

TEST(HipHeaders, SignaturesMatch){REPRISE_HIP_ENTRIES(EXPECT_HIP) REPRISE_HIPRTC_ENTRIES(EXPECT_RTC)}

TEST(HipHeaders, LayoutsMatch) {
#define EXPECT_FIELD(type, field)                     \
  EXPECT_SAME_OFFSET(ours::type, field, type, field); \
  EXPECT_EQ(sizeof(ours::type::field), sizeof(type::field))
  EXPECT_FIELD(dim3, x);
  EXPECT_FIELD(dim3, y);
  EXPECT_FIELD(dim3, z);
  EXPECT_FIELD(hipKernelNodeParams, blockDim);
  EXPECT_FIELD(hipKernelNodeParams, extra);
  EXPECT_FIELD(hipKernelNodeParams, func);
  EXPECT_FIELD(hipKernelNodeParams, gridDim);
  EXPECT_FIELD(hipKernelNodeParams, kernelParams);
  EXPECT_FIELD(hipKernelNodeParams, sharedMemBytes);
  EXPECT_FIELD(hipMemsetParams, dst);
  EXPECT_FIELD(hipMemsetParams, elementSize);
  EXPECT_FIELD(hipMemsetParams, height);
  EXPECT_FIELD(hipMemsetParams, pitch);
  EXPECT_FIELD(hipMemsetParams, value);
  EXPECT_FIELD(hipMemsetParams, width);
  EXPECT_FIELD(hipHostNodeParams, fn);
  EXPECT_FIELD(hipHostNodeParams, userData);
  EXPECT_FIELD(hipPointerAttribute_t, device);
  EXPECT_FIELD(hipPointerAttribute_t, devicePointer);
  EXPECT_FIELD(hipPointerAttribute_t, hostPointer);
  EXPECT_FIELD(hipPointerAttribute_t, isManaged);
  EXPECT_FIELD(hipPointerAttribute_t, allocationFlags);
  const auto& properties = HIP_VERSION_MAJOR < 6 ? ours::hip::kProperties5 : ours::hip::kProperties6;
  EXPECT_EQ(properties.size, sizeof(hipDeviceProp_t));
  EXPECT_EQ(properties.architecture_offset, offsetof(hipDeviceProp_t, gcnArchName));
}

TEST(HipHeaders, ConstantsMatch) {
#define EXPECT_CONSTANT(name) EXPECT_SAME_VALUE(ours::name, name)
  EXPECT_CONSTANT(hipSuccess);
  EXPECT_CONSTANT(hipErrorInvalidValue);
  EXPECT_CONSTANT(hipErrorOutOfMemory);
  EXPECT_CONSTANT(hipErrorInvalidDevicePointer);
  EXPECT_CONSTANT(hipErrorCooperativeLaunchTooLarge);
  EXPECT_CONSTANT(hipDeviceAttributeCooperativeLaunch);
  EXPECT_CONSTANT(hipErrorNoDevice);
  EXPECT_CONSTANT(hipErrorInvalidDevice);
  EXPECT_CONSTANT(hipErrorInvalidImage);
  EXPECT_CONSTANT(hipErrorNoBinaryForGpu);
  EXPECT_CONSTANT(hipErrorFileNotFound);
  EXPECT_CONSTANT(hipErrorSharedObjectInitFailed);
  EXPECT_CONSTANT(hipErrorInvalidHandle);
  EXPECT_CONSTANT(hipErrorNotFound);
  EXPECT_CONSTANT(hipErrorNotReady);
  EXPECT_CONSTANT(hipErrorLaunchFailure);
  EXPECT_CONSTANT(hipErrorUnknown);
  EXPECT_CONSTANT(hipDeviceAttributeMaxThreadsPerBlock);
  EXPECT_CONSTANT(hipDeviceAttributeMultiprocessorCount);
  EXPECT_CONSTANT(hipDeviceAttributeMaxSharedMemoryPerBlock);
  EXPECT_CONSTANT(hipDeviceAttributeSharedMemPerBlockOptin);
  EXPECT_CONSTANT(hipDeviceAttributeWarpSize);
  EXPECT_CONSTANT(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_CONSTANT(HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_CONSTANT(hipMemcpyDefault);
  EXPECT_CONSTANT(HIPRTC_SUCCESS);
  EXPECT_CONSTANT(HIPRTC_ERROR_COMPILATION);
  EXPECT_CONSTANT(HIPRTC_ERROR_INTERNAL_ERROR);
  EXPECT_CONSTANT(hipErrorInvalidConfiguration);
  EXPECT_CONSTANT(hipErrorInvalidDeviceFunction);
  EXPECT_CONSTANT(hipErrorIllegalState);
  EXPECT_CONSTANT(hipErrorHostMemoryAlreadyRegistered);
  EXPECT_CONSTANT(hipErrorNotSupported);
  EXPECT_CONSTANT(hipErrorStreamCaptureUnsupported);
  EXPECT_CONSTANT(hipErrorStreamCaptureInvalidated);
  EXPECT_CONSTANT(hipErrorStreamCaptureUnmatched);
  EXPECT_CONSTANT(hipErrorStreamCaptureUnjoined);
  EXPECT_CONSTANT(hipErrorStreamCaptureIsolation);
  EXPECT_CONSTANT(hipErrorCapturedEvent);
  EXPECT_CONSTANT(hipErrorGraphExecUpdateFailure);
  EXPECT_CONSTANT(hipDeviceAttributeMaxBlockDimX);
  EXPECT_CONSTANT(hipDeviceAttributeMaxBlockDimY);
  EXPECT_CONSTANT(hipDeviceAttributeMaxBlockDimZ);
  EXPECT_CONSTANT(hipDeviceAttributeMaxGridDimX);
  EXPECT_CONSTANT(hipDeviceAttributeMaxGridDimY);
  EXPECT_CONSTANT(hipDeviceAttributeMaxGridDimZ);
  EXPECT_CONSTANT(hipGraphExecUpdateSuccess);
  EXPECT_CONSTANT(hipGraphExecUpdateErrorTopologyChanged);
  EXPECT_CONSTANT(hipGraphExecUpdateErrorNodeTypeChanged);
  EXPECT_CONSTANT(hipGraphExecUpdateErrorParametersChanged);
  EXPECT_CONSTANT(hipStreamCaptureModeGlobal);
  EXPECT_CONSTANT(hipStreamCaptureModeThreadLocal);
  EXPECT_CONSTANT(hipStreamCaptureModeRelaxed);
  EXPECT_CONSTANT(hipStreamCaptureStatusNone);
  EXPECT_CONSTANT(hipStreamCaptureStatusActive);
  EXPECT_CONSTANT(hipStreamCaptureStatusInvalidated);
  EXPECT_CONSTANT(HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
  EXPECT_SAME_VALUE(ours::kEventBlockingSync, hipEventBlockingSync);
  EXPECT_SAME_VALUE(ours::kHostMallocPortable, hipHostMallocPortable);
  EXPECT_SAME_VALUE(ours::kHostRegisterPortable, hipHostRegisterPortable);
  EXPECT_SAME_VALUE(ours::kHostRegisterMapped, hipHostRegisterMapped);
  EXPECT_SAME_VALUE(ours::kStreamNonBlocking, hipStreamNonBlocking);
  EXPECT_SAME_VALUE(ours::kEventDisableTiming, hipEventDisableTiming);
  EXPECT_SAME_VALUE(ours::kHostMallocMapped, hipHostMallocMapped);
}

TEST(HipHeaders, OldNumbersDifferAsTheProviderTranslatesThem) {
  constexpr int kNodeShift = HIP_VERSION < 50300000 ? 1 : 0;
#define EXPECT_NODE_TYPE(name) EXPECT_SAME_VALUE(ours::name + kNodeShift, name)
  EXPECT_NODE_TYPE(hipGraphNodeTypeKernel);
  EXPECT_NODE_TYPE(hipGraphNodeTypeMemcpy);
  EXPECT_NODE_TYPE(hipGraphNodeTypeMemset);
  EXPECT_NODE_TYPE(hipGraphNodeTypeHost);
  EXPECT_NODE_TYPE(hipGraphNodeTypeGraph);
  EXPECT_NODE_TYPE(hipGraphNodeTypeEmpty);
  EXPECT_NODE_TYPE(hipGraphNodeTypeWaitEvent);
  EXPECT_NODE_TYPE(hipGraphNodeTypeEventRecord);
  constexpr int kMemoryShift = HIP_VERSION_MAJOR < 6 ? -1 : 0;
  EXPECT_SAME_VALUE(ours::hipMemoryTypeHost + kMemoryShift, hipMemoryTypeHost);
  EXPECT_SAME_VALUE(ours::hipMemoryTypeDevice + kMemoryShift, hipMemoryTypeDevice);
  EXPECT_TRUE((reprise::test::kSameAbi<ours::hip::AddCallback, decltype(&::hipStreamAddCallback)>));
}

}  // namespace

#else

TEST(HipHeaders, AreInstalled) { GTEST_SKIP() << "AMD's headers (libamdhip64-dev) are not installed"; }

#endif
