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
#if HIP_VERSION >= 50300000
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
  EXPECT_SAME_VALUE(ours::kStreamNonBlocking, hipStreamNonBlocking);
  EXPECT_SAME_VALUE(ours::kEventDisableTiming, hipEventDisableTiming);
  EXPECT_SAME_VALUE(ours::kHostMallocMapped, hipHostMallocMapped);
}

}  // namespace

#else

TEST(HipHeaders, AreInstalled) { GTEST_SKIP() << "AMD's headers (libamdhip64-dev) are not installed"; }

#endif
