#include "graph/driver_graph.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/log.hpp"
#include "device/event_state.hpp"
#include "device/reclaim.hpp"
#include "graph/conditions.hpp"

namespace reprise::detail {
namespace {

using driver::hipGraphNode_t;

driver::hipKernelNodeParams parameters_of(const KernelNode& node, std::vector<void*>& scratch) {
  const auto& [grid, block, shared_bytes] = node.geometry;
  return {.blockDim = {block.x, block.y, block.z},
          .func = state_of(node.function).handle,
          .gridDim = {grid.x, grid.y, grid.z},
          .kernelParams = node.arguments.pointers(scratch),
          .sharedMemBytes = shared_bytes};
}

bool has_early_edges(const DeviceState& device) {
  const std::string& architecture = device.info.architecture;
  return device.extensions.add_early_edge != nullptr && architecture.starts_with("sm_") &&
         std::strtol(architecture.c_str() + 3, nullptr, 10) >= 90;
}

/// HIP keeps a graph's arguments in device memory. If there is none, instantiating or updating crashes, or keeps the
/// old arguments and reports success (B07).
driver::hipError_t find_room_for_arguments(const DeviceState& device) {
  constexpr std::size_t kEnough = std::size_t{16} << 20;
  if (device.info.provider != Provider::hip) return driver::hipSuccess;
  std::size_t available = 0;
  std::size_t total = 0;
  const driver::hipError_t asked = device.hip.hipMemGetInfo(&available, &total);
  if (asked == driver::hipSuccess && available >= kEnough) return driver::hipSuccess;
  // An integrated GPU may have more than it reports.
  void* trial = nullptr;
  const driver::hipError_t status = device.hip.hipMalloc(&trial, kEnough);
  return status == driver::hipSuccess ? device.hip.hipFree(trial) : status;
}

hipGraphNode_t add_node(const DeviceState& device, driver::hipGraph_t graph, RecordedNode& node,
                        std::span<const hipGraphNode_t> after, std::vector<void*>& scratch) {
  hipGraphNode_t added = nullptr;
  const std::size_t count = after.size();
  const hipGraphNode_t* first = count == 0 ? nullptr : after.data();
  if (const auto* kernel = std::get_if<KernelNode>(&node.work)) {
    const driver::hipKernelNodeParams parameters = parameters_of(*kernel, scratch);
    REPRISE_HIP(device, hipGraphAddKernelNode, &added, graph, first, count, &parameters);
    if (kernel->is_cooperative)
      device.check(device.extensions.make_cooperative(added), "hipGraphKernelNodeSetAttribute");
  } else if (auto* callback = std::get_if<CallbackNode>(&node.work)) {
    const driver::hipHostNodeParams parameters{CallbackNode::run, callback};
    REPRISE_HIP(device, hipGraphAddHostNode, &added, graph, first, count, &parameters);
  } else if (const auto* foreign = std::get_if<ForeignNode>(&node.work)) {
    const std::scoped_lock lock{(*foreign)->mutex};
    REPRISE_HIP(device, hipGraphAddChildGraphNode, &added, graph, first, count, (*foreign)->handle.get());
  } else if (const auto& [event, records] = std::get<EventNode>(node.work); records) {
    REPRISE_HIP(device, hipGraphAddEventRecordNode, &added, graph, first, count, handle_of(event));
  } else {
    REPRISE_HIP(device, hipGraphAddEventWaitNode, &added, graph, first, count, handle_of(event));
  }
  return added;
}

/// Adds a conditional and all that is in it, and returns the node for later ones to wait for.
hipGraphNode_t add_conditional_node(const Device& owner, driver::hipGraph_t graph, std::span<RecordedNode> nodes,
                                    std::span<const hipGraphNode_t> after, std::vector<void*>& scratch) {
  const DeviceState& device = state_of(owner);
  const auto& test = std::get<TestNode>(nodes.front().work);
  const bool repeats = test.kind == TestNode::Kind::run_while;
  std::uint64_t handle = 0;
  device.check(device.extensions.make_condition(&handle, graph), "hipGraphConditionalHandleCreate");
  RecordedNode opening{test_kernel(owner, nodes.front(), {.handle = handle})};
  hipGraphNode_t conditional = nullptr;
  driver::hipGraph_t body = nullptr;
  device.check(device.extensions.add_conditional(&conditional, graph, add_node(device, graph, opening, after, scratch),
                                                 handle, repeats, &body),
               "hipGraphAddNode");
  std::vector<hipGraphNode_t> last;
  for (std::size_t at = 1; at + 1 < nodes.size(); at += length_of(nodes[at])) {
    last = {opens_conditional(nodes[at])
                ? add_conditional_node(owner, body, nodes.subspan(at, length_of(nodes[at])), last, scratch)
                : add_node(device, body, nodes[at], last, scratch)};
  }
  if (repeats) {
    RecordedNode closing{test_kernel(owner, nodes.back(), {.before = test.latch, .handle = handle})};
    add_node(device, body, closing, last, scratch);
  }
  return conditional;
}

}  // namespace

std::optional<Digest> structure_of(const Device& device, const Section& section) {
  Hasher hasher;
  hasher.add(reinterpret_cast<std::uintptr_t>(&state_of(device)));
  for (std::size_t index = 0; index < section.nodes.size(); ++index) {
    const auto* kernel = std::get_if<KernelNode>(&section.nodes[index].work);
    if (kernel == nullptr) return std::nullopt;
    const FunctionState& function = state_of(kernel->function);
    hasher.add(reinterpret_cast<std::uintptr_t>(function.module.get()))
        .add(function.name)
        .add(kernel->early_start)
        .add(kernel->is_cooperative);
    for (const std::size_t before : section.edges[index]) {
      if (before >= section.first) hasher.add(before - section.first);
    }
    hasher.add(SIZE_MAX);
  }
  return hasher.digest();
}

Handle<driver::hipGraph_t> make_empty_graph(const Device& device) {
  const DeviceState& state = state_of(device);
  state.activate();
  driver::hipGraph_t graph = nullptr;
  REPRISE_HIP(state, hipGraphCreate, &graph, 0);
  return own(device, graph, state.hip.hipGraphDestroy);
}

Handle<driver::hipGraphExec_t> make_exec(const Device& device, driver::hipGraph_t graph) {
  const DeviceState& state = state_of(device);
  driver::hipGraphExec_t exec = nullptr;
  const auto instantiate = [&] {
    const driver::hipError_t room = find_room_for_arguments(state);
    return room != driver::hipSuccess ? room : state.hip.hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0);
  };
  state.check(call_with_room(state, instantiate), "hipGraphInstantiate");
  return own(device, exec, state.hip.hipGraphExecDestroy);
}

SourceGraph::SourceGraph(const Device& device, const Section& section) : handle{make_empty_graph(device)} {
  const DeviceState& state = state_of(device);
  // Early-start edges are used only along unbranched paths of kernels, where they behave like programmatic dependent
  // launch in a stream.
  std::vector<bool> may_release(section.nodes.size(), has_early_edges(state));
  std::vector<hipGraphNode_t> after;
  std::vector<void*> scratch;
  nodes.reserve(section.nodes.size());
  while (nodes.size() < section.nodes.size()) {
    RecordedNode& node = section.nodes[nodes.size()];
    const Dependencies& dependencies = section.edges[nodes.size()];
    after.clear();
    for (const std::size_t before : dependencies) {
      if (before >= section.first) after.push_back(nodes[before - section.first]);
    }
    if (opens_conditional(node)) {
      const std::span conditional = section.nodes.subspan(nodes.size(), length_of(node));
      nodes.insert(nodes.end(), conditional.size(),
                   add_conditional_node(device, handle.get(), conditional, after, scratch));
      may_release[nodes.size() - 1] = false;
      continue;
    }
    const auto* kernel = std::get_if<KernelNode>(&node.work);
    if (kernel == nullptr || kernel->is_cooperative) may_release[nodes.size()] = false;
    if (kernel != nullptr && kernel->early_start && after.size() == 1 &&
        may_release[dependencies.back() - section.first]) {
      may_release[dependencies.back() - section.first] = false;
      nodes.push_back(add_node(state, handle.get(), node, {}, scratch));
      state.check(state.extensions.add_early_edge(handle.get(), after.front(), nodes.back()), "add_early_edge");
    } else {
      nodes.push_back(add_node(state, handle.get(), node, after, scratch));
    }
  }
}

DriverGraph::DriverGraph(const Device& device, const Section& section, std::optional<Digest> structure)
    : device_{device},
      structure_{structure},
      has_conditionals_{std::ranges::any_of(section.nodes, opens_conditional)},
      kernels_(section.nodes.size()),
      source_{device, section},
      exec_{make_exec(device, source_.handle.get())} {
  for (std::size_t index = 0; index < kernels_.size(); ++index) {
    if (const auto* kernel = std::get_if<KernelNode>(&section.nodes[index].work)) {
      kernels_[index] = {kernel->function, kernel->geometry, kernel->arguments.bytes()};
    }
  }
}

bool DriverGraph::has(std::size_t index, const KernelNode& kernel) const noexcept {
  const Held& held = kernels_[index];
  return !is_broken_ && held.arguments == kernel.arguments.bytes() && held.geometry == kernel.geometry;
}

bool DriverGraph::update(std::size_t index, const KernelNode& kernel) {
  if (is_broken_) return false;
  const DeviceState& state = state_of(device_);
  const driver::hipKernelNodeParams parameters = parameters_of(kernel, scratch_);
  is_broken_ = true;
  if (find_room_for_arguments(state) != driver::hipSuccess) {
    log::debug("instantiating a graph afresh: there is too little free memory to update it");
    return false;
  }
  if (const auto status = state.hip.hipGraphExecKernelNodeSetParams(exec_.get(), source_.nodes[index], &parameters)) {
    log::debug("instantiating a graph afresh: an update failed with {}", state.hip.hipGetErrorName(status));
    return false;
  }
  kernels_[index].geometry = kernel.geometry;
  kernels_[index].arguments = kernel.arguments.bytes();
  ++updates_;
  is_broken_ = false;
  return true;
}

}  // namespace reprise::detail
