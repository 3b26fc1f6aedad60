#include "graph/driver_graph.hpp"

#include <cstdint>
#include <cstdlib>

namespace reprise::detail {
namespace {

driver::hipKernelNodeParams parameters_of(const KernelNode& node, std::vector<void*>& arguments) {
  const auto& [grid, block, shared_bytes] = node.geometry;
  return {.blockDim = {block.x, block.y, block.z},
          .func = state_of(node.function).handle,
          .gridDim = {grid.x, grid.y, grid.z},
          .kernelParams = arguments.data(),
          .sharedMemBytes = shared_bytes};
}

bool has_early_edges(const DeviceState& device) {
  const std::string& architecture = device.info.architecture;
  return device.extensions.add_early_edge != nullptr && architecture.starts_with("sm_") &&
         std::strtol(architecture.c_str() + 3, nullptr, 10) >= 90;
}

}  // namespace

Digest structure_of(const Device& device, const std::vector<KernelNode>& nodes) {
  Hasher hasher;
  hasher.add(reinterpret_cast<std::uintptr_t>(&state_of(device)));
  for (const KernelNode& node : nodes) {
    const FunctionState& function = state_of(node.function);
    hasher.add(reinterpret_cast<std::uintptr_t>(function.module.get())).add(function.name);
    hasher.add(node.early_start).add(node.dependencies);
  }
  return hasher.digest();
}

DriverGraph::DriverGraph(const Device& device, std::vector<KernelNode> nodes)
    : device_{device}, nodes_{std::move(nodes)}, structure_{structure_of(device, nodes_)} {
  const DeviceState& state = state_of(device);
  state.activate();
  driver::hipGraph_t graph = nullptr;
  REPRISE_HIP(state, hipGraphCreate, &graph, 0);
  graph_ = own(device, graph, state.hip.hipGraphDestroy);

  // Early edges are kept to simple paths, where they mean what programmatic launch means in a stream.
  std::vector<bool> may_release(nodes_.size(), has_early_edges(state));
  for (const KernelNode& node : nodes_) {
    const bool is_early = node.early_start && node.dependencies.size() == 1 && may_release[node.dependencies.front()];
    std::vector<driver::hipGraphNode_t> dependencies;
    dependencies.reserve(node.dependencies.size());
    for (const std::size_t dependency : node.dependencies) dependencies.push_back(handles_[dependency]);
    std::vector<void*> arguments = node.arguments.pointers();
    const driver::hipKernelNodeParams parameters = parameters_of(node, arguments);
    driver::hipGraphNode_t handle = nullptr;
    REPRISE_HIP(state, hipGraphAddKernelNode, &handle, graph, dependencies.data(), is_early ? 0 : dependencies.size(),
                &parameters);
    handles_.push_back(handle);
    if (is_early) {
      state.check(state.extensions.add_early_edge(graph, dependencies.front(), handle), "add_early_edge");
      may_release[node.dependencies.front()] = false;
    }
  }

  driver::hipGraphExec_t exec = nullptr;
  REPRISE_HIP(state, hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
  exec_ = own(device, exec, state.hip.hipGraphExecDestroy);
}

std::size_t DriverGraph::update(const std::vector<KernelNode>& nodes) {
  const DeviceState& state = state_of(device_);
  state.activate();
  std::size_t updates = 0;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    KernelNode& node = nodes_[index];
    if (node.geometry == nodes[index].geometry && node.arguments == nodes[index].arguments) continue;
    node.geometry = nodes[index].geometry;
    node.arguments = nodes[index].arguments;
    std::vector<void*> arguments = node.arguments.pointers();
    const driver::hipKernelNodeParams parameters = parameters_of(node, arguments);
    REPRISE_HIP(state, hipGraphExecKernelNodeSetParams, exec_.get(), handles_[index], &parameters);
    ++updates;
  }
  lifetime_updates_ += updates;
  return updates;
}

}  // namespace reprise::detail
