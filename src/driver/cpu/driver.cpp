#include "driver/driver.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/file.hpp"
#include "driver/cpu/failure.hpp"
#include "driver/cpu/graph.hpp"
#include "driver/cpu/memory.hpp"
#include "driver/cpu/workers.hpp"
#include "driver/elf.hpp"
#include "reprise/error.hpp"

namespace reprise::driver::cpu {
namespace {

thread_local const Chip* current_chip = &kChips.front();

const Chip& chip_at(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(kChips), hipErrorInvalidDevice);
  return kChips[ordinal];
}

/// Null is refused, so the null stream is too: Reprise must never use it.
template <class Object, class Opaque>
Object& as(Opaque* handle) {
  require(handle != nullptr, hipErrorInvalidHandle);
  return *reinterpret_cast<Object*>(handle);
}

template <class Object, class Opaque, class... Arguments>
void create(Opaque** handle, Arguments&&... arguments) {
  *handle = reinterpret_cast<Opaque*>(new Object(std::forward<Arguments>(arguments)...));
}

/// Makes an entry of a lambda that throws.
template <class Body, class... Parameters>
void define(hipError_t (*&entry)(Parameters...), Body /*body*/) {
  entry = [](Parameters... parameters) { return status_of([&] { Body{}(parameters...); }); };
}

const char* error_name(hipError_t status) {
  switch (status) {
    case hipSuccess: return "hipSuccess";
    case hipErrorInvalidValue: return "hipErrorInvalidValue";
    case hipErrorOutOfMemory: return "hipErrorOutOfMemory";
    case hipErrorInvalidDevicePointer: return "hipErrorInvalidDevicePointer";
    case hipErrorNoDevice: return "hipErrorNoDevice";
    case hipErrorInvalidDevice: return "hipErrorInvalidDevice";
    case hipErrorInvalidImage: return "hipErrorInvalidImage";
    case hipErrorNoBinaryForGpu: return "hipErrorNoBinaryForGpu";
    case hipErrorFileNotFound: return "hipErrorFileNotFound";
    case hipErrorSharedObjectInitFailed: return "hipErrorSharedObjectInitFailed";
    case hipErrorInvalidHandle: return "hipErrorInvalidHandle";
    case hipErrorNotFound: return "hipErrorNotFound";
    case hipErrorNotReady: return "hipErrorNotReady";
    case hipErrorLaunchFailure: return "hipErrorLaunchFailure";
    default: break;
  }
  return "hipErrorUnknown";
}

int attribute_of(const Chip& chip, hipDeviceAttribute_t attribute) {
  switch (attribute) {
    case hipDeviceAttributeMaxThreadsPerBlock: return kMaxThreadsPerBlock;
    case hipDeviceAttributeMultiprocessorCount: return chip.compute_units > 0 ? chip.compute_units : processor_count();
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return chip.shared_bytes;
    case hipDeviceAttributeSharedMemPerBlockOptin: return chip.max_shared_bytes;
    case hipDeviceAttributeWarpSize: return chip.wave_size;
    default: break;
  }
  throw Failure{hipErrorInvalidValue};
}

void define_devices(Table& table) {
  table.hipGetErrorName = error_name;
  define(table.hipInit, [](unsigned flags) { require(flags == 0); });
  define(table.hipRuntimeGetVersion, [](int* version) { *version = __reprise::kAbiVersion; });
  define(table.hipGetDeviceCount, [](int* count) { *count = kChips.size(); });
  define(table.hipSetDevice, [](int ordinal) { current_chip = &chip_at(ordinal); });
  define(table.hipDeviceGetName, [](char* name, int size, int ordinal) {
    require(size > 0);
    const auto text = ordinal == 0 ? "Host CPU" : fmt::format("Host CPU posing as {}", chip_at(ordinal).architecture);
    name[text.copy(name, size - 1)] = '\0';
  });
  define(table.hipDeviceGetAttribute, [](int* value, hipDeviceAttribute_t attribute, int ordinal) {
    *value = attribute_of(chip_at(ordinal), attribute);
  });
  define(table.hipDeviceTotalMem, [](std::size_t* bytes, int) { *bytes = memory::total(); });
  define(table.hipDeviceSynchronize, [] { Stream::wait_for_all(); });
}

void define_memory(Table& table) {
  define(table.hipMalloc, [](void** first, std::size_t bytes) { *first = memory::allocate(bytes); });
  define(table.hipHostMalloc, [](void** first, std::size_t bytes, unsigned) { *first = memory::allocate(bytes); });
  define(table.hipFree, [](void* first) {
    Stream::wait_for_all();
    if (first != nullptr) memory::release(first);
  });
  table.hipHostFree = table.hipFree;
  define(table.hipHostGetDevicePointer, [](void** device, void* host, unsigned) {
    require(memory::is_reachable(host, 0));
    *device = host;
  });
  define(table.hipMemcpyAsync, [](void* to, const void* from, std::size_t bytes, hipMemcpyKind, hipStream_t stream) {
    bool is_pageable = false;
    for (const void* side : {from, static_cast<const void*>(to)}) {
      const bool is_known = memory::is_reachable(side, 1);
      require(side != nullptr && (!is_known || memory::is_reachable(side, bytes)));
      is_pageable = is_pageable || !is_known;
    }
    as<Stream>(stream).enqueue([=] { std::memcpy(to, from, bytes); });
    // As in HIP, a copy of pageable memory blocks.
    if (is_pageable) as<Stream>(stream).mark().wait();
  });
  define(table.hipMemsetAsync, [](void* to, int value, std::size_t bytes, hipStream_t stream) {
    require(memory::is_reachable(to, bytes));
    as<Stream>(stream).enqueue([=] { std::memset(to, value, bytes); });
  });
}

void define_streams(Table& table) {
  define(table.hipStreamCreateWithFlags, [](hipStream_t* stream, unsigned) { create<Stream>(stream); });
  define(table.hipStreamDestroy, [](hipStream_t stream) { delete &as<Stream>(stream); });
  define(table.hipStreamSynchronize, [](hipStream_t stream) { as<Stream>(stream).synchronize(); });
  define(table.hipStreamWaitEvent, [](hipStream_t stream, hipEvent_t event, unsigned) {
    as<Stream>(stream).enqueue([marker = as<Marker>(event)] { marker.wait(); });
  });
  define(table.hipEventCreateWithFlags, [](hipEvent_t* event, unsigned) { create<Marker>(event); });
  define(table.hipEventDestroy, [](hipEvent_t event) { delete &as<Marker>(event); });
  define(table.hipEventRecord,
         [](hipEvent_t event, hipStream_t stream) { as<Marker>(event) = as<Stream>(stream).mark(); });
  define(table.hipEventQuery, [](hipEvent_t event) { require(as<Marker>(event).is_passed(), hipErrorNotReady); });
  define(table.hipEventSynchronize, [](hipEvent_t event) { as<Marker>(event).wait(); });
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
  // A kernel's __shared__ variables are the host's thread-local ones, and count against no limit.
  define(table.hipFuncGetAttribute, [](int* value, hipFunction_attribute attribute, hipFunction_t function) {
    const bool is_threads = attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    require(is_threads || attribute == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    *value = is_threads ? std::min<int>(as<Function>(function).kernel->max_threads, kMaxThreadsPerBlock) : 0;
  });
  define(table.hipModuleLaunchKernel, [](hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                         hipStream_t stream, void** arguments, void** extra) {
    Launch launch{{{block_x, block_y, block_z}, extra, function, {grid_x, grid_y, grid_z}, arguments, shared_bytes}};
    as<Stream>(stream).enqueue([queued = std::move(launch)] { queued.run(); });
  });
}

void define_graphs(Table& table) {
  define(table.hipGraphCreate, [](hipGraph_t* graph, unsigned) { create<Graph>(graph); });
  define(table.hipGraphDestroy, [](hipGraph_t graph) { delete &as<Graph>(graph); });
  define(table.hipGraphAddKernelNode, [](hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies,
                                         std::size_t count, const hipKernelNodeParams* parameters) {
    *node = as<Graph>(graph).add({dependencies, count}, *parameters);
  });
  define(table.hipGraphInstantiate, [](hipGraphExec_t* exec, hipGraph_t graph, hipGraphNode_t*, char*, std::size_t) {
    create<GraphExec>(exec, as<Graph>(graph));
  });
  define(table.hipGraphLaunch,
         [](hipGraphExec_t exec, hipStream_t stream) { as<GraphExec>(exec).launch(as<Stream>(stream)); });
  define(table.hipGraphExecKernelNodeSetParams,
         [](hipGraphExec_t exec, hipGraphNode_t node, const hipKernelNodeParams* parameters) {
           as<GraphExec>(exec).update(node, *parameters);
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

Driver load() {
  Table table;
  define_devices(table);
  define_memory(table);
  define_streams(table);
  define_modules(table);
  define_graphs(table);
  return {table,
          {.architecture = [](int ordinal) { return std::string{kChips.at(ordinal).architecture}; },
           .parameter_sizes = parameter_sizes},
          "built in"};
}

}  // namespace

const Driver& driver() {
  static const Driver& loaded = *new Driver{load()};
  return loaded;
}

}  // namespace reprise::driver::cpu
