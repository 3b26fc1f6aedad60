#pragma once

#include <cstddef>

// HIP's types under HIP's names, so that no toolkit is needed to build. The tests compare them with AMD's headers.
// What those headers define as macros is spelt kName here.
namespace reprise::driver {

enum hipError_t : int {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorInvalidDevicePointer = 17,
  hipErrorNoDevice = 100,
  hipErrorInvalidDevice = 101,
  hipErrorInvalidImage = 200,
  hipErrorNoBinaryForGpu = 209,
  hipErrorFileNotFound = 301,
  hipErrorSharedObjectInitFailed = 303,
  hipErrorInvalidHandle = 400,
  hipErrorNotFound = 500,
  hipErrorNotReady = 600,
  hipErrorLaunchFailure = 719,
  hipErrorUnknown = 999,
};

enum hipDeviceAttribute_t : int {
  hipDeviceAttributeMaxThreadsPerBlock = 56,
  hipDeviceAttributeMultiprocessorCount = 63,
  hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
  hipDeviceAttributeSharedMemPerBlockOptin = 75,
  hipDeviceAttributeWarpSize = 87,
};

enum hipFunction_attribute : int {
  HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
  HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
};

enum hipMemcpyKind : int { hipMemcpyDefault = 4 };

enum hiprtcResult : int {
  HIPRTC_SUCCESS = 0,
  HIPRTC_ERROR_COMPILATION = 6,
  HIPRTC_ERROR_INTERNAL_ERROR = 11,
};

constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kHostMallocMapped = 2;

using hipDevice_t = int;
using hipStream_t = struct OpaqueStream*;
using hipEvent_t = struct OpaqueEvent*;
using hipModule_t = struct OpaqueModule*;
using hipFunction_t = struct OpaqueFunction*;
using hipGraph_t = struct OpaqueGraph*;
using hipGraphNode_t = struct OpaqueGraphNode*;
using hipGraphExec_t = struct OpaqueGraphExec*;
using hiprtcProgram = struct OpaqueProgram*;

struct dim3 {
  unsigned x, y, z;
};

struct hipKernelNodeParams {
  dim3 blockDim;
  void** extra;
  void* func;
  dim3 gridDim;
  void** kernelParams;
  unsigned sharedMemBytes;
};

}  // namespace reprise::driver
