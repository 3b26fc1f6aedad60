#include "driver/driver.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/file.hpp"
#include "driver/cpu/capture.hpp"
#include "driver/cpu/failure.hpp"
#include "driver/cpu/graph.hpp"
#include "driver/cpu/memory.hpp"
#include "driver/elf.hpp"
#include "reprise/error.hpp"

namespace reprise::driver::cpu {
namespace {

const Chip& chip_at(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(kChips), hipErrorInvalidDevice);
  return kChips[ordinal];
}

template <class Object, class Opaque, class... Arguments>
void create(Opaque** handle, Arguments&&... arguments) {
  *handle = reinterpret_cast<Opaque*>(new Object(std::forward<Arguments>(arguments)...));
}

/// Wraps a lambda that throws as a table entry that returns a HIP status.
template <class Body, class... Parameters>
void define(hipError_t (*&entry)(Parameters...), Body /*body*/) {
  entry = [](Parameters... parameters) {
    return is_in_host_function ? hipErrorNotSupported : status_of([&] { Body{}(parameters...); });
  };
}

const char* error_name(hipError_t status) {
  switch (status) {
    case hipSuccess: return "hipSuccess";
    case hipErrorInvalidValue: return "hipErrorInvalidValue";
    case hipErrorOutOfMemory: return "hipErrorOutOfMemory";
    case hipErrorInvalidConfiguration: return "hipErrorInvalidConfiguration";
    case hipErrorInvalidDevicePointer: return "hipErrorInvalidDevicePointer";
    case hipErrorInvalidDeviceFunction: return "hipErrorInvalidDeviceFunction";
    case hipErrorNoDevice: return "hipErrorNoDevice";
    case hipErrorInvalidDevice: return "hipErrorInvalidDevice";
    case hipErrorInvalidImage: return "hipErrorInvalidImage";
    case hipErrorNoBinaryForGpu: return "hipErrorNoBinaryForGpu";
    case hipErrorFileNotFound: return "hipErrorFileNotFound";
    case hipErrorSharedObjectInitFailed: return "hipErrorSharedObjectInitFailed";
    case hipErrorInvalidHandle: return "hipErrorInvalidHandle";
    case hipErrorIllegalState: return "hipErrorIllegalState";
    case hipErrorNotFound: return "hipErrorNotFound";
    case hipErrorNotReady: return "hipErrorNotReady";
    case hipErrorHostMemoryAlreadyRegistered: return "hipErrorHostMemoryAlreadyRegistered";
    case hipErrorLaunchFailure: return "hipErrorLaunchFailure";
    case hipErrorCooperativeLaunchTooLarge: return "hipErrorCooperativeLaunchTooLarge";
    case hipErrorNotSupported: return "hipErrorNotSupported";
    case hipErrorStreamCaptureUnsupported: return "hipErrorStreamCaptureUnsupported";
    case hipErrorStreamCaptureInvalidated: return "hipErrorStreamCaptureInvalidated";
    case hipErrorStreamCaptureUnmatched: return "hipErrorStreamCaptureUnmatched";
    case hipErrorStreamCaptureUnjoined: return "hipErrorStreamCaptureUnjoined";
    case hipErrorStreamCaptureIsolation: return "hipErrorStreamCaptureIsolation";
    case hipErrorCapturedEvent: return "hipErrorCapturedEvent";
    case hipErrorGraphExecUpdateFailure: return "hipErrorGraphExecUpdateFailure";
    case hipErrorUnknown: break;
  }
  return "hipErrorUnknown";
}

int attribute_of(const Chip& chip, hipDeviceAttribute_t attribute) {
  switch (attribute) {
    case hipDeviceAttributeCooperativeLaunch: return 1;
    case hipDeviceAttributeMaxGridDimX: return 0x7fff'ffff;
    case hipDeviceAttributeMaxGridDimY:
    case hipDeviceAttributeMaxGridDimZ: return 0xffff;
    case hipDeviceAttributeMaxBlockDimZ: return chip.architecture.starts_with("sm_") ? 64 : kMaxThreadsPerBlock;
    case hipDeviceAttributeMaxBlockDimX:
    case hipDeviceAttributeMaxBlockDimY:
    case hipDeviceAttributeMaxThreadsPerBlock: return kMaxThreadsPerBlock;
    case hipDeviceAttributeMultiprocessorCount: return compute_units_of(chip);
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return chip.shared_bytes;
    case hipDeviceAttributeSharedMemPerBlockOptin: return chip.max_shared_bytes;
    case hipDeviceAttributeWarpSize: return chip.wave_size;
  }
  throw Failure{hipErrorInvalidValue};
}

void define_devices(Table& table) {
  table.hipGetErrorName = error_name;
  define(table.hipInit, [](unsigned flags) { require(flags == 0); });
  define(table.hipRuntimeGetVersion, [](int* version) { *version = __reprise::kAbiVersion; });
  define(table.hipGetDeviceCount, [](int* count) { *count = kChips.size(); });
  define(table.hipSetDevice, [](int ordinal) { current_chip = &chip_at(ordinal); });
  define(table.hipGetDevice, [](int* ordinal) { *ordinal = current_chip - kChips.data(); });
  define(table.hipDeviceGetName, [](char* name, int size, int ordinal) {
    require(size > 0);
    const auto text = ordinal == 0 ? "Host CPU" : fmt::format("Host CPU posing as {}", chip_at(ordinal).architecture);
    name[text.copy(name, size - 1)] = '\0';
  });
  define(table.hipDeviceGetAttribute, [](int* value, hipDeviceAttribute_t attribute, int ordinal) {
    *value = attribute_of(chip_at(ordinal), attribute);
  });
  define(table.hipDeviceTotalMem, [](std::size_t* bytes, int) { *bytes = memory::total(); });
  define(table.hipDeviceSynchronize, [] {
    capture::refuse_unsafe_call();
    Stream::wait_for_all();
  });
}

template <memory::Kind kKind>
void allocate(void** first, std::size_t bytes) {
  capture::refuse_unsafe_call();
  *first = memory::allocate(bytes, kKind);
}

template <memory::Kind kKind>
void release(void* first) {
  capture::refuse_unsafe_call();
  Stream::wait_for_all();
  if (first == nullptr) return;
  kKind == memory::Kind::registered ? memory::remove_range(first, kKind) : memory::release(first, kKind);
}

/// Returns false if the work was captured, and so will not run now.
bool submit(hipStream_t handle, Work work) {
  Stream& stream = as<Stream>(handle);
  check(work);
  if (capture::take(stream, work)) return false;
  enqueue(stream, std::move(work));
  return true;
}

void define_memory(Table& table) {
  using enum memory::Kind;
  define(table.hipMemGetInfo, [](std::size_t* available, std::size_t* total) {
    *available = memory::available();
    *total = memory::total();
  });
  define(table.hipMalloc, [](void** first, std::size_t bytes) { allocate<device>(first, bytes); });
  define(table.hipFree, [](void* first) { release<device>(first); });
  define(table.hipHostMalloc, [](void** first, std::size_t bytes, unsigned) { allocate<pinned>(first, bytes); });
  define(table.hipHostFree, [](void* first) { release<pinned>(first); });
  define(table.hipHostRegister, [](void* first, std::size_t bytes, unsigned) {
    require(first != nullptr && bytes > 0);
    memory::add_range(first, bytes, registered);
  });
  define(table.hipHostUnregister, [](void* first) { release<registered>(first); });
  define(table.hipHostGetDevicePointer, [](void** mapped, void* host, unsigned) {
    const auto range = memory::find(host, 0);
    require(range && range->is_host());
    *mapped = host;
  });
  define(table.hipPointerGetAttributes, [](hipPointerAttribute_t* attributes, const void* pointer) {
    *attributes = {};
    const auto range = memory::find(pointer, 1);
    if (!range) return;
    *attributes = {.type = range->is_host() ? hipMemoryTypeHost : hipMemoryTypeDevice,
                   .device = static_cast<int>(range->chip - kChips.data()),
                   .devicePointer = const_cast<void*>(pointer),
                   .hostPointer = range->is_host() ? const_cast<void*>(pointer) : nullptr};
  });
  define(table.hipMemGetAddressRange, [](void** first, std::size_t* bytes, void* pointer) {
    const auto range = memory::find(pointer, 1);
    require(range.has_value(), hipErrorNotFound);
    if (first != nullptr) *first = range->first;
    if (bytes != nullptr) *bytes = range->bytes;
  });
  define(table.hipMemcpy, [](void* to, const void* from, std::size_t bytes, hipMemcpyKind) {
    check(Copy{to, from, bytes});
    Stream::wait_for_blocking();
    std::memmove(to, from, bytes);
  });
  define(table.hipMemcpyAsync, [](void* to, const void* from, std::size_t bytes, hipMemcpyKind, hipStream_t stream) {
    // As in HIP, a copy of pageable memory blocks.
    const bool is_pageable = !memory::find(to, 1) || !memory::find(from, 1);
    if (submit(stream, Copy{to, from, bytes}) && is_pageable) as<Stream>(stream).mark().wait();
  });
  define(table.hipMemsetAsync, [](void* to, int value, std::size_t bytes, hipStream_t stream) {
    submit(stream, hipMemsetParams{to, 1, 1, bytes, static_cast<unsigned>(value), bytes});
  });
}

template <class Object, class Opaque>
Object& uncaptured(Opaque* handle) {
  capture::refuse_on(as<Object>(handle));
  return as<Object>(handle);
}

template <class Object, class Opaque>
void forget_and_delete(Opaque* handle) {
  capture::forget(handle);
  delete &as<Object>(handle);
}

void define_streams(Table& table) {
  define(table.hipStreamCreateWithFlags, [](hipStream_t* stream, unsigned flags) { create<Stream>(stream, flags); });
  define(table.hipStreamDestroy, [](hipStream_t stream) { forget_and_delete<Stream>(stream); });
  define(table.hipStreamSynchronize, [](hipStream_t stream) { uncaptured<Stream>(stream).synchronize(); });
  define(table.hipStreamWaitEvent,
         [](hipStream_t stream, hipEvent_t event, unsigned) { submit(stream, EventWait{&as<Event>(event)}); });
  define(table.hipLaunchHostFunc, [](hipStream_t stream, hipHostFn_t function, void* data) {
    submit(stream, hipHostNodeParams{function, data});
  });

  define(table.hipStreamBeginCapture,
         [](hipStream_t stream, hipStreamCaptureMode mode) { capture::begin(as<Stream>(stream), mode); });
  define(table.hipStreamEndCapture, [](hipStream_t stream, hipGraph_t* graph) {
    *graph = nullptr;
    *graph = reinterpret_cast<hipGraph_t>(capture::end(as<Stream>(stream)).release());
  });
  define(table.hipStreamIsCapturing,
         [](hipStream_t stream, hipStreamCaptureStatus* status) { *status = capture::status(as<Stream>(stream)); });
  define(table.hipThreadExchangeStreamCaptureMode,
         [](hipStreamCaptureMode* mode) { std::swap(*mode, capture::thread_mode()); });

  define(table.hipEventCreateWithFlags, [](hipEvent_t* event, unsigned flags) { create<Event>(event, flags); });
  define(table.hipEventDestroy, [](hipEvent_t event) { forget_and_delete<Event>(event); });
  define(table.hipEventRecord,
         [](hipEvent_t event, hipStream_t stream) { submit(stream, EventRecord{&as<Event>(event)}); });
  define(table.hipEventSynchronize, [](hipEvent_t event) { uncaptured<Event>(event).marker().wait(); });
  define(table.hipEventElapsedTime, [](float* milliseconds, hipEvent_t start, hipEvent_t stop) {
    *milliseconds = uncaptured<Event>(stop).milliseconds_since(uncaptured<Event>(start));
  });

  // These two return "not ready" without throwing, because callers poll them in a loop.
  table.hipEventQuery = [](hipEvent_t event) {
    bool is_ready = true;
    const hipError_t status = status_of([&] { is_ready = uncaptured<Event>(event).marker().is_passed(); });
    return is_ready ? status : hipErrorNotReady;
  };
  table.hipStreamQuery = [](hipStream_t stream) {
    bool is_ready = true;
    const hipError_t status = status_of([&] { is_ready = uncaptured<Stream>(stream).is_idle(); });
    return is_ready ? status : hipErrorNotReady;
  };
}

template <class Work>
auto refusing_with(hipError_t status, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw Failure{status};
  }
}

template <class Map>
const auto& find(const Map& map, const char* name) {
  require(name != nullptr);
  require(map.contains(name), hipErrorNotFound);
  return map.at(name);
}

void submit_launch(hipStream_t stream, const hipKernelNodeParams& parameters, bool is_cooperative) {
  Launch launch{parameters};
  require(&launch.chip() == &as<Stream>(stream).chip(), hipErrorInvalidHandle);
  if (is_cooperative) launch.make_cooperative();
  submit(stream, std::move(launch));
}

void define_modules(Table& table) {
  define(table.hipModuleLoad, [](hipModule_t* module, const char* path) {
    const SharedBytes file = refusing_with(hipErrorFileNotFound, [&] { return map_file(path); });
    refusing_with(hipErrorInvalidImage, [&] { create<Module>(module, file.bytes, *current_chip); });
  });
  define(table.hipModuleLoadData, [](hipModule_t* module, const void* image) {
    require(image != nullptr);
    refusing_with(hipErrorInvalidImage, [&] { create<Module>(module, Elf::extent_of(image), *current_chip); });
  });
  define(table.hipModuleUnload, [](hipModule_t module) { delete &as<Module>(module); });
  define(table.hipModuleGetFunction, [](hipFunction_t* function, hipModule_t module, const char* name) {
    *function = reinterpret_cast<hipFunction_t>(const_cast<Function*>(&find(as<Module>(module).functions(), name)));
  });
  define(table.hipModuleGetGlobal, [](void** first, std::size_t* bytes, hipModule_t module, const char* name) {
    const std::span<std::byte> variable = find(as<Module>(module).variables(), name);
    if (first != nullptr) *first = variable.data();
    if (bytes != nullptr) *bytes = variable.size();
  });
  define(table.hipFuncGetAttribute, [](int* value, hipFunction_attribute attribute, hipFunction_t function) {
    const bool is_threads = attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    require(is_threads || attribute == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    const Function& kernel = as<Function>(function);
    *value =
        is_threads ? std::min<int>(kernel.kernel->max_threads, kMaxThreadsPerBlock) : kernel.limited_shared_bytes();
  });
  define(table.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,
         [](int* blocks, hipFunction_t function, int, std::size_t) {
           *blocks = blocks_per_compute_unit(*as<Function>(function).chip);
         });
  define(table.hipModuleLaunchKernel, [](hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                         hipStream_t stream, void** arguments, void** extra) {
    submit_launch(stream,
                  {{block_x, block_y, block_z}, extra, function, {grid_x, grid_y, grid_z}, arguments, shared_bytes},
                  false);
  });
  define(table.hipModuleLaunchCooperativeKernel,
         [](hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared_bytes, hipStream_t stream, void** arguments) {
           submit_launch(
               stream,
               {{block_x, block_y, block_z}, nullptr, function, {grid_x, grid_y, grid_z}, arguments, shared_bytes},
               true);
         });
}

/// Makes an hipGraphAdd...Node entry of a lambda that turns the entry's last parameters into the node's work.
template <class Make, class... Rest>
void define_node(hipError_t (*&entry)(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, std::size_t, Rest...),
                 Make /*make*/) {
  define(entry, [](hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies, std::size_t count,
                   Rest... rest) {
    *node = as<Graph>(graph).add({dependencies, count}, Make{}(rest...));
  });
}

Launch& launch_of(hipGraphNode_t node) {
  require(std::holds_alternative<Launch>(as<Node>(node).work));
  return std::get<Launch>(as<Node>(node).work);
}

void define_graphs(Table& table) {
  define(table.hipGraphCreate, [](hipGraph_t* graph, unsigned) { create<Graph>(graph); });
  define(table.hipGraphClone, [](hipGraph_t* clone, hipGraph_t graph) { create<Graph>(clone, as<Graph>(graph)); });
  define(table.hipGraphDestroy, [](hipGraph_t graph) { delete &as<Graph>(graph); });

  define_node(table.hipGraphAddKernelNode, [](const hipKernelNodeParams* parameters) { return Launch{*parameters}; });
  define_node(table.hipGraphAddMemcpyNode1D, [](void* to, const void* from, std::size_t bytes, hipMemcpyKind) {
    require(bytes > 0);
    return Copy{to, from, bytes};
  });
  define_node(table.hipGraphAddMemsetNode, [](const hipMemsetParams* area) { return *area; });
  define_node(table.hipGraphAddHostNode, [](const hipHostNodeParams* call) { return *call; });
  define_node(table.hipGraphAddChildGraphNode,
              [](hipGraph_t child) { return Child{std::make_shared<Graph>(as<Graph>(child))}; });
  define_node(table.hipGraphAddEmptyNode, [] { return Empty{}; });
  define_node(table.hipGraphAddEventWaitNode, [](hipEvent_t event) { return EventWait{&as<Event>(event)}; });
  define_node(table.hipGraphAddEventRecordNode, [](hipEvent_t event) { return EventRecord{&as<Event>(event)}; });

  define(table.hipGraphGetNodes, [](hipGraph_t handle, hipGraphNode_t* nodes, std::size_t* count) {
    Graph& graph = as<Graph>(handle);
    *count = nodes == nullptr ? graph.nodes().size() : std::min(*count, graph.nodes().size());
    for (std::size_t index = 0; nodes != nullptr && index < *count; ++index) nodes[index] = graph.handle(index);
  });
  define(table.hipGraphGetEdges, [](hipGraph_t handle, hipGraphNode_t* from, hipGraphNode_t* to, std::size_t* count) {
    require((from == nullptr) == (to == nullptr));
    Graph& graph = as<Graph>(handle);
    std::size_t found = 0;
    for (const Node& node : graph.nodes()) {
      for (const std::size_t dependency : node.dependencies) {
        if (from != nullptr) {
          if (found == *count) return;
          from[found] = graph.handle(dependency);
          to[found] = graph.handle(node.index);
        }
        ++found;
      }
    }
    *count = found;
  });
  define(table.hipGraphNodeGetType, [](hipGraphNode_t node, hipGraphNodeType* type) {
    *type = static_cast<hipGraphNodeType>(as<Node>(node).work.index());
  });
  define(table.hipGraphKernelNodeGetParams, [](hipGraphNode_t node, hipKernelNodeParams* parameters) {
    *parameters = launch_of(node).parameters(as<Node>(node).slots);
  });
  define(table.hipGraphKernelNodeSetParams,
         [](hipGraphNode_t node, const hipKernelNodeParams* parameters) { launch_of(node) = Launch{*parameters}; });
}

void define_executables(Table& table) {
  define(table.hipGraphInstantiate, [](hipGraphExec_t* exec, hipGraph_t graph, hipGraphNode_t*, char*, std::size_t) {
    create<GraphExec>(exec, as<Graph>(graph));
  });
  define(table.hipGraphLaunch,
         [](hipGraphExec_t exec, hipStream_t stream) { as<GraphExec>(exec).launch(uncaptured<Stream>(stream)); });
  define(table.hipGraphExecKernelNodeSetParams,
         [](hipGraphExec_t exec, hipGraphNode_t node, const hipKernelNodeParams* parameters) {
           as<GraphExec>(exec).set(node, *parameters);
         });
  define(table.hipGraphExecUpdate,
         [](hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t* culprit, hipGraphExecUpdateResult* result) {
           require(culprit != nullptr && result != nullptr);
           *culprit = nullptr;
           *result = as<GraphExec>(exec).update(as<Graph>(graph));
           require(*result == hipGraphExecUpdateSuccess, hipErrorGraphExecUpdateFailure);
         });
  define(table.hipGraphNodeSetEnabled, [](hipGraphExec_t exec, hipGraphNode_t node, unsigned is_enabled) {
    as<GraphExec>(exec).enable(node, is_enabled != 0);
  });
  define(table.hipGraphExecDestroy, [](hipGraphExec_t exec) { delete &as<GraphExec>(exec); });
}

ParameterSizes parameter_sizes(hipFunction_t function, const std::string& /*name*/,
                               std::span<const std::byte> /*image*/) {
  const __reprise::Kernel& kernel = *as<Function>(function).kernel;
  std::vector<std::size_t> sizes;
  for (const auto& parameter : std::span{kernel.parameters, kernel.parameter_count}) sizes.push_back(parameter.size);
  return sizes;
}

Extensions make_extensions() {
  Extensions all{.architecture = [](int ordinal) { return std::string{kChips.at(ordinal).architecture}; },
                 .parameter_sizes = parameter_sizes,
                 .signature = [](hipFunction_t function) { return as<Function>(function).signature; },
                 .most_cooperative_threads = kMostCooperativeThreads,
                 .launch_failure = [] { return last_reason; }};
  define(all.make_cooperative, [](hipGraphNode_t node) { launch_of(node).make_cooperative(); });
  define(all.make_condition,
         [](std::uint64_t* handle, hipGraph_t graph) { *handle = as<Graph>(graph).make_condition(); });
  define(all.add_conditional, [](hipGraphNode_t* node, hipGraph_t graph, hipGraphNode_t after, std::uint64_t handle,
                                 bool repeats, hipGraph_t* body) {
    const auto [added, inner] = as<Graph>(graph).add_conditional(after, handle, repeats);
    *node = added;
    *body = reinterpret_cast<hipGraph_t>(inner);
  });
  return all;
}

Driver load() {
  Table table;
  define_devices(table);
  define_memory(table);
  define_streams(table);
  define_modules(table);
  define_graphs(table);
  define_executables(table);
  return {table, make_extensions(), "built in"};
}

}  // namespace

const Driver& driver() {
  static const Driver& loaded = *new Driver{load()};
  return loaded;
}

}  // namespace reprise::driver::cpu
