#include "tests/driver/faults.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "device/device_state.hpp"

namespace reprise::test {
namespace {

using namespace driver;
using Node = hipGraphNode_t;

// An entry is a plain function, so the wrapped tables are global. Each provider has its own, and a thread is on that of
// the last device which it chose.
std::array<Table, 3> wrapped;
std::atomic<const Table*> latest;
thread_local const Table* chosen = nullptr;

const Table& real() { return *(chosen != nullptr ? chosen : latest.load()); }

template <int kSlot>
hipError_t choose(int ordinal) {
  chosen = &wrapped[kSlot];
  return chosen->hipSetDevice(ordinal);
}

/// What an exec has taken and not given back.
struct Pool {
  std::vector<void*> blocks;
  std::size_t updates = 0;
};

struct State {
  std::map<hipGraph_t, std::vector<Node>> nodes;
  std::map<hipGraphExec_t, hipGraph_t> sources;
  std::map<hipGraphExec_t, hipGraphExec_t> replacements;
  std::map<hipGraphExec_t, Pool> pools;
  std::map<Node, std::size_t> depths;
  std::map<Node, Node> parents;
  std::set<const void*> marked;
  std::vector<void*> deferred;
  std::function<void()> late_copy;
  std::size_t leaked = 0;
  std::size_t most_leaked = 0;
};

std::atomic<std::size_t> strike_count;

/// The state, locked for as long as this lives.
struct Locked {
  State* operator->() const { return &state; }

  static inline State& state = *new State;
  static inline std::recursive_mutex mutex;
  std::scoped_lock<std::recursive_mutex> lock{mutex};
};

hipError_t strike(hipError_t status = hipSuccess) {
  ++strike_count;
  return status;
}

std::vector<Node> nodes_of(hipGraph_t graph, std::optional<hipGraphNodeType> wanted = {}) {
  std::size_t count = 0;
  real().hipGraphGetNodes(graph, nullptr, &count);
  std::vector<Node> nodes(count);
  if (count > 0) real().hipGraphGetNodes(graph, nodes.data(), &count);
  std::erase_if(nodes, [&](Node node) {
    hipGraphNodeType type{};
    return wanted && (real().hipGraphNodeGetType(node, &type) != hipSuccess || type != wanted);
  });
  return nodes;
}

hipMemoryType type_of(const void* pointer) {
  hipPointerAttribute_t attributes{};
  real().hipPointerGetAttributes(&attributes, pointer);
  return attributes.type;
}

bool is_capturing(hipStream_t stream) {
  hipStreamCaptureStatus status{};
  return real().hipStreamIsCapturing(stream, &status) == hipSuccess && status != hipStreamCaptureStatusNone;
}

void track_sources(Table& hip) {
  hip.hipGraphInstantiate = [](hipGraphExec_t* exec, hipGraph_t graph, auto... rest) {
    const hipError_t status = real().hipGraphInstantiate(exec, graph, rest...);
    if (status == hipSuccess) Locked {
      } -> sources[*exec] = graph;
    return status;
  };
}

// Kernel nodes and arguments

void refuse_module_functions(Table& hip) {
  hip.hipGraphAddKernelNode = [](auto...) { return strike(hipErrorInvalidDeviceFunction); };
}

void refuse_null_arguments(Table& hip) {
  hip.hipGraphAddKernelNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count,
                                 const hipKernelNodeParams* kernel) {
    if (kernel->kernelParams == nullptr && kernel->extra == nullptr) return strike(hipErrorInvalidValue);
    return real().hipGraphAddKernelNode(node, graph, after, count, kernel);
  };
}

template <bool kOnlyNullArguments>
void lose_captured_launches(Table& hip) {
  hip.hipModuleLaunchKernel = [](hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 unsigned by, unsigned bz, unsigned shared, hipStream_t stream, void** arguments,
                                 void** extra) {
    if (is_capturing(stream) && !kOnlyNullArguments) return strike();
    if (is_capturing(stream) && arguments == nullptr && extra == nullptr) return strike(hipErrorInvalidValue);
    return real().hipModuleLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra);
  };
}

void share_arguments(Table& hip) {
  track_sources(hip);
  hip.hipGraphAddKernelNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count,
                                 const hipKernelNodeParams* kernel) {
    if (const hipError_t status = real().hipGraphAddKernelNode(node, graph, after, count, kernel)) return status;
    const Locked state;
    for (const auto& [owner, nodes] : state->nodes) {
      for (Node older : nodes) {
        hipKernelNodeParams changed{};
        real().hipGraphKernelNodeGetParams(older, &changed);
        if (changed.func != kernel->func) continue;
        changed.kernelParams = kernel->kernelParams;
        strike(real().hipGraphKernelNodeSetParams(older, &changed));
        for (const auto& [exec, source] : state->sources) {
          if (source == owner) real().hipGraphExecKernelNodeSetParams(exec, older, &changed);
        }
      }
    }
    state->nodes[graph].push_back(*node);
    return hipSuccess;
  };
  hip.hipGraphDestroy = [](hipGraph_t graph) {
    Locked {
    } -> nodes.erase(graph);
    return real().hipGraphDestroy(graph);
  };
  hip.hipGraphExecDestroy = [](hipGraphExec_t exec) {
    Locked {
    } -> sources.erase(exec);
    return real().hipGraphExecDestroy(exec);
  };
}

/// The node does not wait for its dependencies, though its successors still do.
template <auto kAdd, class What>
hipError_t add_too_early(Node* node, hipGraph_t graph, const Node* after, std::size_t count, What what) {
  Node early = nullptr;
  if (const hipError_t status = (real().*kAdd)(&early, graph, nullptr, 0, what)) return status;
  std::vector<Node> all{after, after + count};
  all.push_back(early);
  return strike(real().hipGraphAddEmptyNode(node, graph, all.data(), all.size()));
}

void ignore_updates(Table& hip) {
  hip.hipGraphExecKernelNodeSetParams = [](auto...) { return strike(); };
  hip.hipGraphExecUpdate = [](auto...) { return strike(); };
}

void free_callers_arguments(Table& hip) {
  hip.hipGraphKernelNodeSetParams = [](Node node, const hipKernelNodeParams* kernel) {
    if (Locked {} -> marked.contains(kernel->kernelParams)) std::abort();
    return real().hipGraphKernelNodeSetParams(node, kernel);
  };
  hip.hipGraphKernelNodeGetParams = [](Node node, hipKernelNodeParams* kernel) {
    const hipError_t status = real().hipGraphKernelNodeGetParams(node, kernel);
    if (status == hipSuccess) Locked {
      } -> marked.insert(kernel->kernelParams);
    return status;
  };
}

// Updating an executable graph

constexpr std::size_t kBlockBytes = 256 << 10;

bool leak_block(Pool& pool) {
  void* block = nullptr;
  if (real().hipMalloc(&block, kBlockBytes) != hipSuccess) return false;
  pool.blocks.push_back(block);
  const Locked state;
  state->most_leaked = std::max(state->most_leaked, state->leaked += kBlockBytes);
  return true;
}

void give_back(const std::vector<void*>& blocks) {
  for (void* block : blocks) real().hipFree(block);
  Locked { } -> leaked -= blocks.size() * kBlockBytes; }

Pool take_pool(hipGraphExec_t exec) {
  const Locked state;
  auto entry = state->pools.extract(exec);
  return entry ? std::move(entry.mapped()) : Pool{};
}

/// False if the exec's pool cannot grow.
bool take_slots(hipGraphExec_t exec, std::size_t count, std::size_t limit) {
  const Locked state;
  Pool& pool = state->pools[exec];
  pool.updates += count;
  while (pool.blocks.size() * kBlockBytes < pool.updates * kBytesPerUpdate) {
    if (pool.updates > limit || !leak_block(pool)) return false;
  }
  return true;
}

template <std::size_t kLimit>
void leak_on_update(Table& hip) {
  hip.hipGraphExecKernelNodeSetParams = [](hipGraphExec_t exec, auto... rest) {
    return take_slots(exec, 1, kLimit) ? real().hipGraphExecKernelNodeSetParams(exec, rest...) : strike();
  };
  hip.hipGraphExecUpdate = [](hipGraphExec_t exec, hipGraph_t graph, auto... rest) {
    return take_slots(exec, nodes_of(graph).size(), kLimit) ? real().hipGraphExecUpdate(exec, graph, rest...)
                                                            : strike();
  };
  hip.hipGraphExecDestroy = [](hipGraphExec_t exec) {
    give_back(take_pool(exec).blocks);
    return real().hipGraphExecDestroy(exec);
  };
}

void refuse_to_update_2d_memsets(Table& hip) {
  hip.hipGraphAddMemsetNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count,
                                 const hipMemsetParams* area) {
    const hipError_t status = real().hipGraphAddMemsetNode(node, graph, after, count, area);
    if (status == hipSuccess && area->height > 1) Locked {
      } -> marked.insert(*node);
    return status;
  };
  hip.hipGraphExecUpdate = [](hipGraphExec_t exec, hipGraph_t graph, Node* culprit, hipGraphExecUpdateResult* result) {
    for (Node node : nodes_of(graph, hipGraphNodeTypeMemset)) {
      if (!Locked {} -> marked.contains(node)) continue;
      *culprit = node;
      *result = hipGraphExecUpdateErrorParametersChanged;
      return strike(hipErrorGraphExecUpdateFailure);
    }
    return real().hipGraphExecUpdate(exec, graph, culprit, result);
  };
}

/// The graph's kernels, without the disabled ones and their edges.
hipError_t instantiate_enabled(hipGraphExec_t* exec, hipGraph_t graph) {
  std::size_t count = 0;
  real().hipGraphGetEdges(graph, nullptr, nullptr, &count);
  std::vector<Node> from(count);
  std::vector<Node> to(count);
  real().hipGraphGetEdges(graph, from.data(), to.data(), &count);
  hipGraph_t rest = nullptr;
  real().hipGraphCreate(&rest, 0);
  std::map<Node, Node> copies;
  for (Node node : nodes_of(graph, hipGraphNodeTypeKernel)) {
    if (Locked {} -> marked.contains(node)) continue;
    std::vector<Node> after;
    for (std::size_t edge = 0; edge < count; ++edge) {
      if (to[edge] == node && copies.contains(from[edge])) after.push_back(copies[from[edge]]);
    }
    hipKernelNodeParams kernel{};
    real().hipGraphKernelNodeGetParams(node, &kernel);
    real().hipGraphAddKernelNode(&copies[node], rest, after.data(), after.size(), &kernel);
  }
  const hipError_t status = real().hipGraphInstantiate(exec, rest, nullptr, nullptr, 0);
  real().hipGraphDestroy(rest);
  return status;
}

void drop_edges_of_disabled_nodes(Table& hip) {
  if (hip.hipGraphNodeSetEnabled == nullptr) return;
  track_sources(hip);
  hip.hipGraphNodeSetEnabled = [](hipGraphExec_t exec, Node node, unsigned is_enabled) {
    const Locked state;
    state->marked.erase(node);
    if (is_enabled == 0) state->marked.insert(node);
    hipGraphExec_t& replacement = state->replacements[exec];
    if (replacement != nullptr) real().hipGraphExecDestroy(replacement);
    return strike(instantiate_enabled(&replacement, state->sources[exec]));
  };
  hip.hipGraphLaunch = [](hipGraphExec_t exec, hipStream_t stream) {
    const Locked state;
    return real().hipGraphLaunch(state->replacements.contains(exec) ? state->replacements[exec] : exec, stream);
  };
}

// Memset, copy and host nodes

void garble_memset_nodes(Table& hip) {
  hip.hipGraphAddMemsetNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count,
                                 const hipMemsetParams* area) {
    hipMemsetParams garbled = *area;
    garbled.value ^= 0x5a;
    return strike(real().hipGraphAddMemsetNode(node, graph, after, count, &garbled));
  };
}

void forget_device_copies(Table& hip) {
  hip.hipGraphAddMemcpyNode1D = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count, void* to,
                                   const void* from, auto... rest) {
    const hipError_t status = real().hipGraphAddMemcpyNode1D(node, graph, after, count, to, from, rest...);
    if (status != hipSuccess || type_of(to) != hipMemoryTypeDevice || type_of(from) != hipMemoryTypeDevice)
      return status;
    return strike(real().hipGraphAddEmptyNode(node, graph, after, count));
  };
}

void issue_late_copy() {
  if (const auto copy = std::exchange(
          Locked {} -> late_copy, nullptr))
    copy();
}

template <auto kEntry, class... Parameters>
hipError_t behind_late_copy(Parameters... parameters) {
  issue_late_copy();
  return (real().*kEntry)(parameters...);
}

/// An upload from pinned memory is held back until the next call, and a graph launch gets in front of it.
void replay_before_upload(Table& hip) {
  hip.hipMemcpyAsync = [](void* to, const void* from, auto... rest) {
    issue_late_copy();
    if (type_of(from) != hipMemoryTypeHost || type_of(to) != hipMemoryTypeDevice) {
      return real().hipMemcpyAsync(to, from, rest...);
    }
    Locked {
    } -> late_copy = [=, issue = real().hipMemcpyAsync] { issue(to, from, rest...); };
    return hipSuccess;
  };
  hip.hipGraphLaunch = [](auto... all) {
    const hipError_t status = real().hipGraphLaunch(all...);
    if (Locked {} -> late_copy) strike();
    issue_late_copy();
    return status;
  };
  hip.hipModuleLaunchKernel = behind_late_copy<&Table::hipModuleLaunchKernel>;
  hip.hipMemsetAsync = behind_late_copy<&Table::hipMemsetAsync>;
  hip.hipLaunchHostFunc = behind_late_copy<&Table::hipLaunchHostFunc>;
  hip.hipEventRecord = behind_late_copy<&Table::hipEventRecord>;
  hip.hipStreamQuery = behind_late_copy<&Table::hipStreamQuery>;
  hip.hipStreamSynchronize = behind_late_copy<&Table::hipStreamSynchronize>;
  hip.hipStreamDestroy = behind_late_copy<&Table::hipStreamDestroy>;
  hip.hipFree = behind_late_copy<&Table::hipFree>;
  hip.hipHostFree = behind_late_copy<&Table::hipHostFree>;
}

void crash_on_pageable_copies(Table& hip) {
  hip.hipMemcpyAsync = [](void* to, const void* from, auto... rest) {
    if (type_of(to) == hipMemoryTypeUnregistered || type_of(from) == hipMemoryTypeUnregistered) std::abort();
    return real().hipMemcpyAsync(to, from, rest...);
  };
}

void copy_on_the_null_stream(Table& hip) {
  hip.hipMemcpyAsync = [](void* to, const void* from, std::size_t bytes, hipMemcpyKind kind, hipStream_t) {
    return strike(real().hipMemcpy(to, from, bytes, kind));
  };
}

// Instantiate, launch, capture, destroy

/// One more than that of the deepest dependency.
std::size_t depth_behind(const Node* after, std::size_t count) {
  std::size_t depth = 0;
  for (Node node : std::span{after, count})
    depth = std::max(
        depth, Locked {} -> depths[node]);
  return depth + 1;
}

/// Every 100th kernel of a chain may overtake the one before it.
void overtake_in_long_chains(Table& hip) {
  hip.hipGraphAddKernelNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count,
                                 const hipKernelNodeParams* kernel) {
    const Locked state;
    const std::size_t depth = depth_behind(after, count);
    if (depth % 100 == 0 && count == 1) {
      after = &state->parents[*after];
      strike();
    }
    if (const hipError_t status = real().hipGraphAddKernelNode(node, graph, after, count, kernel)) return status;
    state->depths[*node] = depth;
    if (count > 0) state->parents[*node] = *after;
    return hipSuccess;
  };
}

void hang_after_the_first_batch(Table& hip) {
  hip.hipGraphInstantiate = [](hipGraphExec_t* exec, hipGraph_t graph, auto... rest) {
    if (const hipError_t status = real().hipGraphInstantiate(exec, graph, rest...)) return status;
    Locked {
    } -> marked.erase(*exec);
    if (nodes_of(graph).size() > 256) Locked {
      } -> marked.insert(*exec);
    return hipSuccess;
  };
  hip.hipGraphLaunch = [](hipGraphExec_t exec, hipStream_t stream) {
    if (!Locked {} -> marked.contains(exec)) return real().hipGraphLaunch(exec, stream);
    const auto sleep = [](void*) {
      for (;;) ::pause();
    };
    return strike(real().hipLaunchHostFunc(stream, sleep, nullptr));
  };
}

void crash_on_deep_graphs(Table& hip) {
  hip.hipGraphAddKernelNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count, auto kernel) {
    const hipError_t status = real().hipGraphAddKernelNode(node, graph, after, count, kernel);
    if (status == hipSuccess) Locked {
      } -> depths[*node] = depth_behind(after, count);
    return status;
  };
  hip.hipGraphInstantiate = [](hipGraphExec_t* exec, hipGraph_t graph, auto... rest) {
    for (Node node : nodes_of(graph, hipGraphNodeTypeKernel)) {
      if (Locked {} -> depths[node] > 2048) std::abort();
    }
    return real().hipGraphInstantiate(exec, graph, rest...);
  };
}

void keep_spoilt_captures(Table& hip) {
  hip.hipStreamEndCapture = [](hipStream_t stream, hipGraph_t* graph) {
    const hipError_t status = real().hipStreamEndCapture(stream, graph);
    if (status != hipSuccess) Locked {
      } -> marked.insert(stream);
    return status;
  };
  hip.hipStreamIsCapturing = [](hipStream_t stream, hipStreamCaptureStatus* status) {
    if (!Locked {} -> marked.contains(stream)) return real().hipStreamIsCapturing(stream, status);
    *status = hipStreamCaptureStatusInvalidated;
    return strike();
  };
  hip.hipStreamBeginCapture = [](hipStream_t stream, hipStreamCaptureMode mode) {
    return Locked {
    } -> marked.contains(stream) ? strike(hipErrorIllegalState) : real().hipStreamBeginCapture(stream, mode);
  };
  hip.hipStreamDestroy = [](hipStream_t stream) {
    Locked {
    } -> marked.erase(stream);
    return real().hipStreamDestroy(stream);
  };
}

template <auto kEntry, class... Parameters>
hipError_t then_release(Parameters... parameters) {
  const hipError_t status = (real().*kEntry)(parameters...);
  const std::vector<void*> blocks = std::exchange(Locked {} -> deferred, {});
  give_back(blocks);
  return status;
}

void release_at_the_next_wait(Table& hip) {
  hip.hipGraphInstantiate = [](hipGraphExec_t* exec, auto... rest) {
    if (const hipError_t status = real().hipGraphInstantiate(exec, rest...)) return status;
    return leak_block(Locked {} -> pools[*exec]) ? hipSuccess : hipErrorOutOfMemory;
  };
  hip.hipGraphExecDestroy = [](hipGraphExec_t exec) {
    for (void* block : take_pool(exec).blocks) Locked {
      } -> deferred.push_back(block);
    return strike(real().hipGraphExecDestroy(exec));
  };
  hip.hipDeviceSynchronize = then_release<&Table::hipDeviceSynchronize>;
  hip.hipStreamSynchronize = then_release<&Table::hipStreamSynchronize>;
  hip.hipEventSynchronize = then_release<&Table::hipEventSynchronize>;
}

// Modules and launch limits

void leak_descriptors(Table& hip) {
  hip.hipModuleLoad = [](auto... all) {
    return ::dup(STDERR_FILENO) < 0 ? hipErrorSharedObjectInitFailed : strike(real().hipModuleLoad(all...));
  };
}

void crash_on_version_1_bundles(Table& hip) {
  hip.hipModuleLoadData = [](hipModule_t* module, const void* image) {
    if (std::strncmp(static_cast<const char*>(image), "CCOB\1", 5) == 0) std::abort();
    return real().hipModuleLoadData(module, image);
  };
}

unsigned wrapped_blocks(unsigned blocks, unsigned threads) {
  if (std::uint64_t{blocks} * threads >> 32 == 0) return blocks;
  strike();
  return blocks * threads / threads;
}

hipKernelNodeParams with_wrapped_grid(hipKernelNodeParams kernel) {
  kernel.gridDim.x = wrapped_blocks(kernel.gridDim.x, kernel.blockDim.x);
  return kernel;
}

void wrap_work_items(Table& hip) {
  hip.hipModuleLaunchKernel = [](hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 auto... rest) {
    return real().hipModuleLaunchKernel(function, wrapped_blocks(gx, bx), gy, gz, bx, rest...);
  };
  hip.hipGraphAddKernelNode = [](Node* node, hipGraph_t graph, const Node* after, std::size_t count, auto kernel) {
    const hipKernelNodeParams cut = with_wrapped_grid(*kernel);
    return real().hipGraphAddKernelNode(node, graph, after, count, &cut);
  };
  hip.hipGraphExecKernelNodeSetParams = [](hipGraphExec_t exec, Node node, auto kernel) {
    const hipKernelNodeParams cut = with_wrapped_grid(*kernel);
    return real().hipGraphExecKernelNodeSetParams(exec, node, &cut);
  };
}

/// These faults are races, so the library goes by the release that they were reported on.
template <void (*kFault)(Table&)>
void on_hip_7_2(Table& hip) {
  kFault(hip);
  hip.hipRuntimeGetVersion = [](int* version) {
    *version = 70'226'015;
    return hipSuccess;
  };
}

constexpr std::pair<std::string_view, void (*)(Table&)> kFaults[] = {
    {"B01a", refuse_module_functions},
    {"B01b", refuse_null_arguments},
    {"B01c", lose_captured_launches<false>},
    {"B01d", lose_captured_launches<true>},
    {"B02", share_arguments},
    {"B03", [](Table& hip) { hip.hipGraphAddChildGraphNode = add_too_early<&Table::hipGraphAddChildGraphNode>; }},
    {"B04", ignore_updates},
    {"B05", free_callers_arguments},
    {"B06", leak_on_update<SIZE_MAX>},
    {"B07", leak_on_update<kUpdatesUntilFull>},
    {"B08", refuse_to_update_2d_memsets},
    {"B09", drop_edges_of_disabled_nodes},
    {"B10", garble_memset_nodes},
    {"B11", forget_device_copies},
    {"B12", [](Table& hip) { hip.hipGraphAddHostNode = add_too_early<&Table::hipGraphAddHostNode>; }},
    {"B13", on_hip_7_2<replay_before_upload>},
    {"B14", crash_on_pageable_copies},
    {"B15", on_hip_7_2<overtake_in_long_chains>},
    {"B16", on_hip_7_2<hang_after_the_first_batch>},
    {"B17", crash_on_deep_graphs},
    {"B18", keep_spoilt_captures},
    {"B19", release_at_the_next_wait},
    {"B21", leak_descriptors},
    {"B22", crash_on_version_1_bundles},
    {"B23", wrap_work_items},
    {"small-copy", copy_on_the_null_stream},
};

}  // namespace

void inject(std::string_view fault, Table& table) {
  const auto* found = std::ranges::find_if(kFaults, [&](const auto& entry) { return entry.first == fault; });
  if (found == std::end(kFaults)) fail(ErrorCode::invalid_argument, "there is no fault '{}'", fault);

  const Locked state;
  const auto slot = std::ranges::find_if(
      wrapped, [&](const Table& known) { return known.hipInit == nullptr || known.hipInit == table.hipInit; });
  if (slot->hipInit == nullptr) *slot = table;
  latest = chosen = &*slot;
  // Execs of an earlier injection may live on, and will give their pools back.
  Locked::state = {.pools = std::move(state->pools), .deferred = std::move(state->deferred), .leaked = state->leaked};
  strike_count = 0;

  table.hipSetDevice = std::array{choose<0>, choose<1>, choose<2>}.at(slot - wrapped.begin());
  found->second(table);
}

/// From the second program on, each name expression gives the kernel of the first that was ever asked for.
void inject_b25(RtcTable& table) {
  static const auto get_name = table.hiprtcGetLoweredName;
  table.hiprtcGetLoweredName = [](hiprtcProgram program, const char* expression, const char** name) {
    static const std::string first = expression;
    static std::set<std::string> seen;
    const bool is_new = seen.insert(expression).second;
    return get_name(program, is_new ? expression : first.c_str(), name);
  };
}

Device with_fault(const Device& device, std::string_view fault) {
  auto state = std::make_shared<detail::DeviceState>(detail::state_of(device));
  inject(fault, state->hip);
  return detail::Internal::make<Device>(std::move(state));
}

std::size_t strikes() { return strike_count; }

std::size_t most_bytes_leaked() {
  return Locked { } -> most_leaked; }

}  // namespace reprise::test
