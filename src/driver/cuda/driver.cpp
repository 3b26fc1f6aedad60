#include "driver/driver.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "core/error.hpp"
#include "driver/cuda/api.hpp"
#include "driver/library.hpp"

namespace reprise::driver::cuda {
namespace {

// Written once, by load_driver(), before any entry can be called.
Api cu;

// The primary context is the one that the CUDA runtime uses too, so memory can be shared with its users.
hipError_t set_device(int ordinal) {
  static std::array<std::atomic<Context>, 64> contexts;
  if (ordinal < 0 || ordinal >= std::ssize(contexts)) return hipErrorInvalidDevice;
  Context context = contexts[ordinal].load(std::memory_order_acquire);
  if (context == nullptr) {
    hipDevice_t device = 0;
    if (const hipError_t status = cu.cuDeviceGet(&device, ordinal)) return status;
    if (const hipError_t status = cu.cuDevicePrimaryCtxRetain(&context, device)) return status;
    contexts[ordinal].store(context, std::memory_order_release);
  }
  return cu.cuCtxSetCurrent(context);
}

/// In HIP a thread that has chosen no device is on the first.
hipError_t get_device(int* ordinal) {
  Context context = nullptr;
  if (const hipError_t status = cu.cuCtxGetCurrent(&context)) return status;
  *ordinal = 0;
  return context == nullptr ? hipSuccess : cu.cuCtxGetDevice(ordinal);
}

const char* error_name(hipError_t status) {
  const char* name = nullptr;
  return cu.cuGetErrorName(status, &name) == hipSuccess && name != nullptr ? name : "an unknown CUDA error";
}

hipError_t get_attribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
  using enum DeviceAttribute;
  const auto get = [&](DeviceAttribute native) { return cu.cuDeviceGetAttribute(value, native, ordinal); };
  switch (attribute) {
    case hipDeviceAttributeCooperativeLaunch: return get(cooperative_launch);
    case hipDeviceAttributeMaxBlockDimX: return get(max_block_x);
    case hipDeviceAttributeMaxBlockDimY: return get(max_block_y);
    case hipDeviceAttributeMaxBlockDimZ: return get(max_block_z);
    case hipDeviceAttributeMaxGridDimX: return get(max_grid_x);
    case hipDeviceAttributeMaxGridDimY: return get(max_grid_y);
    case hipDeviceAttributeMaxGridDimZ: return get(max_grid_z);
    case hipDeviceAttributeMaxThreadsPerBlock: return get(max_threads_per_block);
    case hipDeviceAttributeMultiprocessorCount: return get(multiprocessor_count);
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return get(max_shared_memory_per_block);
    case hipDeviceAttributeSharedMemPerBlockOptin: return get(max_shared_memory_per_block_optin);
    case hipDeviceAttributeWarpSize: return get(warp_size);
  }
  return hipErrorInvalidValue;
}

// Synchronising the context invalidates every capture in it, whatever the capture's mode and thread.
std::shared_mutex captures_mutex;
int open_captures = 0;

hipError_t begin_capture(hipStream_t stream, hipStreamCaptureMode mode) {
  const std::scoped_lock lock{captures_mutex};
  const hipError_t status = cu.cuStreamBeginCapture_v2(stream, mode);
  if (status == hipSuccess) ++open_captures;
  return status;
}

bool is_capturing(hipStream_t stream) {
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  return cu.cuStreamIsCapturing(stream, &status) == hipSuccess && status != hipStreamCaptureStatusNone;
}

hipError_t end_capture(hipStream_t stream, hipGraph_t* graph) {
  const std::scoped_lock lock{captures_mutex};
  const bool was_capturing = is_capturing(stream);
  const hipError_t status = cu.cuStreamEndCapture(stream, graph);
  if (was_capturing && !is_capturing(stream) && open_captures > 0) --open_captures;
  return status;
}

/// HIP waits for the device before it frees, and CUDA does not promise to, so we wait. During a capture we cannot, and
/// rely on CUDA's own synchronisation.
template <hipError_t (*Api::*kFree)(void*)>
hipError_t free_when_idle(void* memory) {
  const std::shared_lock lock{captures_mutex};
  const hipError_t waited = open_captures == 0 ? cu.cuCtxSynchronize() : hipSuccess;
  const hipError_t freed = (cu.*kFree)(memory);
  return waited != hipSuccess ? waited : freed;
}

// Unlike cuPointerGetAttribute, this one succeeds for an unknown pointer and leaves the type 0.
hipError_t get_pointer_attributes(hipPointerAttribute_t* attributes, const void* pointer) {
  using enum PointerAttribute;
  hipPointerAttribute_t& found = *attributes = {};
  if (pointer == nullptr) return hipSuccess;
  std::array asked{memory_type, device_ordinal, device_pointer, host_pointer, is_managed};
  std::array<void*, 5> answers{&found.type, &found.device, &found.devicePointer, &found.hostPointer, &found.isManaged};
  const hipError_t status = cu.cuPointerGetAttributes(asked.size(), asked.data(), answers.data(), pointer);
  if (found.type == hipMemoryTypeUnregistered) found = {};
  if (found.isManaged != 0) found.type = hipMemoryTypeManaged;
  return status;
}

/// CUDA needs an opt-in for more than 48 KiB of shared memory, and HIP does not. Always opt in to the maximum, so that
/// one use of a function never lowers the limit for another.
hipError_t allow_shared_memory(hipFunction_t function, unsigned dynamic_bytes) {
  if (dynamic_bytes == 0) return hipSuccess;
  constexpr auto kLimit = static_cast<hipFunction_attribute>(kFunctionMaxDynamicSharedBytes);
  int allowed = 0;
  if (const hipError_t status = cu.cuFuncGetAttribute(&allowed, kLimit, function)) return status;
  if (dynamic_bytes <= static_cast<unsigned>(allowed)) return hipSuccess;
  hipDevice_t device = 0;
  int total = 0;
  int fixed = 0;
  if (const hipError_t status = cu.cuCtxGetDevice(&device)) return status;
  if (const hipError_t status = get_attribute(&total, hipDeviceAttributeSharedMemPerBlockOptin, device)) return status;
  if (const hipError_t status = cu.cuFuncGetAttribute(&fixed, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)) {
    return status;
  }
  return cu.cuFuncSetAttribute(function, kLimit, total - fixed);
}

/// A function that was compiled for clusters of over 8 blocks cannot be launched until that is allowed.
hipError_t get_function(hipFunction_t* function, hipModule_t module, const char* name) {
  constexpr int kPortableCluster = 8;
  constexpr auto kWidth = static_cast<hipFunction_attribute>(kFunctionRequiredClusterWidth);
  if (const hipError_t status = cu.cuModuleGetFunction(function, module, name)) return status;
  int width = 0;
  // Drivers that know no clusters refuse the question.
  if (cu.cuFuncGetAttribute(&width, kWidth, *function) != hipSuccess || width <= kPortableCluster) return hipSuccess;
  return cu.cuFuncSetAttribute(*function, static_cast<hipFunction_attribute>(kFunctionNonPortableClusterAllowed), 1);
}

// `extra` is refused throughout: its markers differ between the two APIs, and Reprise never uses it.
hipError_t launch_kernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                         unsigned block_y, unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                         void** arguments, void** extra) {
  if (extra != nullptr) return hipErrorInvalidValue;
  if (const hipError_t status = allow_shared_memory(function, shared_bytes)) return status;
  return cu.cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments,
                           nullptr);
}

hipError_t launch_cooperative(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                              hipStream_t stream, void** arguments) {
  if (const hipError_t status = allow_shared_memory(function, shared_bytes)) return status;
  return cu.cuLaunchCooperativeKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                                      arguments);
}

hipError_t get_occupancy(int* blocks, hipFunction_t function, int threads, std::size_t shared_bytes) {
  if (const hipError_t status = allow_shared_memory(function, shared_bytes)) return status;
  return cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

hipError_t translate(const hipKernelNodeParams& from, KernelNodeParams& to) {
  if (from.extra != nullptr) return hipErrorInvalidValue;
  to = {.func = static_cast<hipFunction_t>(from.func),
        .grid = from.gridDim,
        .block = from.blockDim,
        .sharedMemBytes = from.sharedMemBytes,
        .kernelParams = from.kernelParams};
  return allow_shared_memory(to.func, to.sharedMemBytes);
}

/// CUDA wants no array where there are no dependencies.
template <auto kAdd, class... Rest>
hipError_t add_node(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies, std::size_t count,
                    Rest... rest) {
  return (cu.*kAdd)(node, graph, count == 0 ? nullptr : dependencies, count, rest...);
}

hipError_t add_kernel_node(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies,
                           std::size_t count, const hipKernelNodeParams* parameters) {
  KernelNodeParams native{};
  if (const hipError_t status = translate(*parameters, native)) return status;
  return add_node<&Api::cuGraphAddKernelNode_v2>(node, graph, dependencies, count, &native);
}

hipError_t add_copy_node(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies, std::size_t count,
                         void* to, const void* from, std::size_t bytes, hipMemcpyKind /*kind*/) {
  Context context = nullptr;
  if (const hipError_t status = cu.cuCtxGetCurrent(&context)) return status;
  const CopyParams native{.from = {.memory_type = kMemoryUnified, .device = from},
                          .to = {.memory_type = kMemoryUnified, .device = to},
                          .width = bytes,
                          .height = 1,
                          .depth = 1};
  return add_node<&Api::cuGraphAddMemcpyNode>(node, graph, dependencies, count, &native, context);
}

hipError_t add_memset_node(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies,
                           std::size_t count, const hipMemsetParams* area) {
  Context context = nullptr;
  if (const hipError_t status = cu.cuCtxGetCurrent(&context)) return status;
  const MemsetParams native{area->dst, area->pitch, area->value, area->elementSize, area->width, area->height};
  return add_node<&Api::cuGraphAddMemsetNode>(node, graph, dependencies, count, &native, context);
}

/// The edges' data has to be asked for, or a graph with early edges is refused.
hipError_t get_edges(hipGraph_t graph, hipGraphNode_t* from, hipGraphNode_t* to, std::size_t* count) {
  std::vector<EdgeData> data(from == nullptr ? 0 : *count);
  return cu.cuGraphGetEdges_v2(graph, from, to, data.empty() ? nullptr : data.data(), count);
}

hipError_t get_node_parameters(hipGraphNode_t node, hipKernelNodeParams* parameters) {
  KernelNodeParams native{};
  if (const hipError_t status = cu.cuGraphKernelNodeGetParams_v2(node, &native)) return status;
  *parameters = {native.block, native.extra, native.func, native.grid, native.kernelParams, native.sharedMemBytes};
  return hipSuccess;
}

hipError_t set_node_parameters(hipGraphNode_t node, const hipKernelNodeParams* parameters) {
  KernelNodeParams native{};
  if (const hipError_t status = translate(*parameters, native)) return status;
  return cu.cuGraphKernelNodeSetParams_v2(node, &native);
}

hipError_t update_exec(hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t* culprit,
                       hipGraphExecUpdateResult* result) {
  UpdateResult native{};
  const hipError_t status = cu.cuGraphExecUpdate_v2(exec, graph, &native);
  *culprit = native.errorNode;
  *result = native.result;
  return status;
}

hipError_t set_kernel_node(hipGraphExec_t exec, hipGraphNode_t node, const hipKernelNodeParams* parameters) {
  KernelNodeParams native{};
  if (const hipError_t status = translate(*parameters, native)) return status;
  return cu.cuGraphExecKernelNodeSetParams_v2(exec, node, &native);
}

Table make_table() {
  return {
      .hipInit = cu.cuInit,
      .hipRuntimeGetVersion = cu.cuDriverGetVersion,
      .hipGetErrorName = error_name,
      .hipGetDeviceCount = cu.cuDeviceGetCount,
      .hipSetDevice = set_device,
      .hipGetDevice = get_device,
      .hipDeviceGetName = cu.cuDeviceGetName,
      .hipDeviceGetAttribute = get_attribute,
      .hipDeviceTotalMem = cu.cuDeviceTotalMem_v2,
      .hipDeviceSynchronize = cu.cuCtxSynchronize,
      .hipMemGetInfo = cu.cuMemGetInfo_v2,
      .hipMalloc = cu.cuMemAlloc_v2,
      .hipFree = free_when_idle<&Api::cuMemFree_v2>,
      .hipHostMalloc = cu.cuMemHostAlloc,
      .hipHostFree = free_when_idle<&Api::cuMemFreeHost>,
      .hipHostGetDevicePointer = cu.cuMemHostGetDevicePointer_v2,
      .hipHostRegister = cu.cuMemHostRegister_v2,
      .hipHostUnregister = free_when_idle<&Api::cuMemHostUnregister>,
      .hipPointerGetAttributes = get_pointer_attributes,
      .hipMemGetAddressRange = cu.cuMemGetAddressRange_v2,
      .hipMemcpy = [](void* to, const void* from, std::size_t bytes,
                      hipMemcpyKind) { return cu.cuMemcpy(to, from, bytes); },
      .hipMemcpyAsync = [](void* to, const void* from, std::size_t bytes, hipMemcpyKind,
                           hipStream_t stream) { return cu.cuMemcpyAsync(to, from, bytes, stream); },
      .hipMemsetAsync = [](void* to, int value, std::size_t bytes,
                           hipStream_t stream) { return cu.cuMemsetD8Async(to, value, bytes, stream); },
      .hipStreamCreateWithFlags = cu.cuStreamCreate,
      .hipStreamDestroy = cu.cuStreamDestroy_v2,
      .hipStreamQuery = cu.cuStreamQuery,
      .hipStreamSynchronize = cu.cuStreamSynchronize,
      .hipStreamWaitEvent = cu.cuStreamWaitEvent,
      .hipLaunchHostFunc = cu.cuLaunchHostFunc,
      .hipStreamBeginCapture = begin_capture,
      .hipStreamEndCapture = end_capture,
      .hipStreamIsCapturing = cu.cuStreamIsCapturing,
      .hipThreadExchangeStreamCaptureMode = cu.cuThreadExchangeStreamCaptureMode,
      .hipEventCreateWithFlags = cu.cuEventCreate,
      .hipEventDestroy = cu.cuEventDestroy_v2,
      .hipEventRecord = cu.cuEventRecord,
      .hipEventQuery = cu.cuEventQuery,
      .hipEventSynchronize = cu.cuEventSynchronize,
      .hipEventElapsedTime = cu.cuEventElapsedTime_v2,
      .hipModuleLoad = cu.cuModuleLoad,
      .hipModuleLoadData = cu.cuModuleLoadData,
      .hipModuleUnload = cu.cuModuleUnload,
      .hipModuleGetFunction = get_function,
      .hipModuleGetGlobal = cu.cuModuleGetGlobal_v2,
      .hipFuncGetAttribute = cu.cuFuncGetAttribute,
      .hipModuleLaunchKernel = launch_kernel,
      .hipModuleLaunchCooperativeKernel = launch_cooperative,
      .hipModuleOccupancyMaxActiveBlocksPerMultiprocessor = get_occupancy,
      .hipGraphCreate = cu.cuGraphCreate,
      .hipGraphClone = cu.cuGraphClone,
      .hipGraphDestroy = cu.cuGraphDestroy,
      .hipGraphAddKernelNode = add_kernel_node,
      .hipGraphAddMemcpyNode1D = add_copy_node,
      .hipGraphAddMemsetNode = add_memset_node,
      .hipGraphAddHostNode = add_node<&Api::cuGraphAddHostNode>,
      .hipGraphAddChildGraphNode = add_node<&Api::cuGraphAddChildGraphNode>,
      .hipGraphAddEmptyNode = add_node<&Api::cuGraphAddEmptyNode>,
      .hipGraphAddEventWaitNode = add_node<&Api::cuGraphAddEventWaitNode>,
      .hipGraphAddEventRecordNode = add_node<&Api::cuGraphAddEventRecordNode>,
      .hipGraphGetNodes = cu.cuGraphGetNodes,
      .hipGraphGetEdges = cu.cuGraphGetEdges_v2 != nullptr ? get_edges : nullptr,
      .hipGraphNodeGetType = cu.cuGraphNodeGetType,
      .hipGraphKernelNodeGetParams = get_node_parameters,
      .hipGraphKernelNodeSetParams = set_node_parameters,
      .hipGraphInstantiate = [](hipGraphExec_t* exec, hipGraph_t graph, hipGraphNode_t*, char*,
                                std::size_t) { return cu.cuGraphInstantiateWithFlags(exec, graph, 0); },
      .hipGraphUpload = cu.cuGraphUpload,
      .hipGraphLaunch = cu.cuGraphLaunch,
      .hipGraphExecKernelNodeSetParams = set_kernel_node,
      .hipGraphExecUpdate = update_exec,
      .hipGraphNodeSetEnabled = cu.cuGraphNodeSetEnabled,
      .hipGraphExecDestroy = cu.cuGraphExecDestroy,
  };
}

std::string architecture(int ordinal) {
  int major = 0;
  int minor = 0;
  cu.cuDeviceGetAttribute(&major, DeviceAttribute::compute_capability_major, ordinal);
  cu.cuDeviceGetAttribute(&minor, DeviceAttribute::compute_capability_minor, ordinal);
  return fmt::format("sm_{}{}", major, minor);
}

ParameterSizes parameter_sizes(hipFunction_t function, const std::string& /*name*/,
                               std::span<const std::byte> /*image*/) {
  if (cu.cuFuncGetParamInfo == nullptr) return {};
  // There is no call for the count: the first index that is refused ends the list.
  std::vector<std::size_t> sizes;
  for (std::size_t offset = 0, size = 0;; sizes.push_back(size)) {
    const hipError_t status = cu.cuFuncGetParamInfo(function, sizes.size(), &offset, &size);
    if (status == hipErrorInvalidValue) return sizes;
    if (status != hipSuccess) return {};
  }
}

hipError_t add_early_edge(hipGraph_t graph, hipGraphNode_t from, hipGraphNode_t to) {
  const EdgeData edge{.from_port = kPortProgrammatic, .type = kDependencyProgrammatic};
  return cu.cuGraphAddDependencies_v2(graph, &from, &to, &edge, 1);
}

hipError_t make_cooperative(hipGraphNode_t node) {
  const LaunchAttributeValue value{.cooperative = 1};
  return cu.cuGraphKernelNodeSetAttribute(node, LaunchAttribute::cooperative, &value);
}

hipError_t make_condition(std::uint64_t* handle, hipGraph_t graph) {
  Context context = nullptr;
  if (const hipError_t status = cu.cuCtxGetCurrent(&context)) return status;
  return cu.cuGraphConditionalHandleCreate(handle, graph, context, 0, 0);
}

hipError_t add_conditional(hipGraphNode_t* node, hipGraph_t graph, hipGraphNode_t after, std::uint64_t handle,
                           bool repeats, hipGraph_t* body) {
  ConditionalNodeParams native{.node_type = kNodeTypeConditional,
                               .handle = handle,
                               .type = repeats ? kConditionalWhile : kConditionalIf,
                               .size = 1};
  if (const hipError_t status = cu.cuCtxGetCurrent(&native.ctx)) return status;
  if (const hipError_t status = cu.cuGraphAddNode_v2(node, graph, &after, nullptr, 1, &native)) return status;
  *body = native.bodies[0];
  return hipSuccess;
}

Driver load_driver() {
  const Library library{{"libcuda.so.1"}, {""}};
  Api& table = cu;
  REPRISE_CUDA_ENTRIES(REPRISE_RESOLVE_ENTRY)
  int count = 0;
  hipError_t status = cu.cuInit(0);
  if (status == hipSuccess) status = cu.cuDeviceGetCount(&count);
  if (status != hipSuccess || count == 0) {
    fail(ErrorCode::no_device, "{} finds no NVIDIA GPU ({})", library.path(), error_name(status));
  }
  int version = 0;
  cu.cuDriverGetVersion(&version);
  if (!has_compiler_up_to(version / 1000)) {
    compiler();  // throws if there is no NVRTC at all
    fail(ErrorCode::no_device,
         "the driver is for CUDA {} and cannot run what a newer NVRTC builds; update it, or install an older NVRTC",
         version / 1000);
  }
  // Drivers before 12.8 and 12.3 have only the first versions of these two.
  Table hip = make_table();
  if (hip.hipEventElapsedTime == nullptr)
    library.resolve(hip.hipEventElapsedTime, "cuEventElapsedTime", Need::required);
  if (hip.hipGraphGetEdges == nullptr) library.resolve(hip.hipGraphGetEdges, "cuGraphGetEdges", Need::required);
  const bool has_conditionals = cu.cuGraphConditionalHandleCreate != nullptr && cu.cuGraphAddNode_v2 != nullptr;
  return {hip,
          {.architecture = architecture,
           .parameter_sizes = parameter_sizes,
           .add_early_edge = cu.cuGraphAddDependencies_v2 != nullptr ? add_early_edge : nullptr,
           .make_cooperative = make_cooperative,
           .make_condition = has_conditionals ? make_condition : nullptr,
           .add_conditional = has_conditionals ? add_conditional : nullptr},
          fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10)};
}

}  // namespace

const Driver& driver() {
  static const Driver& loaded = *new Driver{load_driver()};
  return loaded;
}

}  // namespace reprise::driver::cuda
