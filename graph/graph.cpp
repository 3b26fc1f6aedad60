#include "reprise/graph.hpp"

#include <algorithm>
#include <cstdint>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "graph/hazards.hpp"
#include "graph/recording.hpp"
#include "graph/services.hpp"

namespace reprise {

struct detail::GraphState {
  Recording recording;
  Hazards hazards;
};

namespace {

using detail::Hazards;

Hazards::Touch touch_of(const void* first, std::size_t bytes, bool writes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(first);
  return {begin, begin + bytes, writes};
}

/// One byte stands for all of a module's variables. A kernel that does not say which it uses writes that byte; a node
/// that names one reads it. Without its top bit the address could be device memory's too.
Hazards::Touch touch_of_globals(const void* module, bool writes) {
  const std::uintptr_t begin = reinterpret_cast<std::uintptr_t>(module) | std::uintptr_t{1} << 63;
  return {begin, begin + 1, writes};
}

std::vector<Hazards::Touch> touches_of(const std::vector<Use>& uses) {
  std::vector<Hazards::Touch> touches;
  for (const auto& [memory, access] : uses) {
    touches.push_back(touch_of(memory.device_address(), memory.size_bytes(), access != Access::read));
    const auto& allocation = detail::Internal::state(memory);
    if (allocation && allocation->module) touches.push_back(touch_of_globals(allocation->module.get(), false));
  }
  return touches;
}

void note_params(detail::Recording& recording, std::span<const Argument> arguments) {
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const auto* param = std::get_if<AnyParam>(&arguments[index]);
    if (param == nullptr) continue;
    const std::size_t position = std::ranges::find(recording.params, *param) - recording.params.begin();
    if (position == recording.params.size()) recording.params.push_back(*param);
    recording.param_uses.push_back({recording.nodes.size(), index, position});
  }
}

void expect_node(const detail::Recording& recording, Node node) {
  if (node.index >= recording.nodes.size()) {
    fail(ErrorCode::invalid_argument, "there is no node {} in a graph of {}", node.index, recording.nodes.size());
  }
}

const LaunchOptions& service_options() {
  static const auto& options = *new LaunchOptions{.early_start = true, .other_uses = std::vector<Use>{}};
  return options;
}

}  // namespace

Graph::Graph(const Device& device, GraphOptions options)
    : state_{std::make_unique<detail::GraphState>(
          detail::GraphState{{.device = device, .chain = options.chain || detail::state_of(device).is_amd()}})} {}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Node Graph::launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                           const LaunchOptions& options) {
  detail::Recording& recording = state_->recording;
  const detail::ModuleState& module = *detail::state_of(function).module;
  if (module.device != recording.device) {
    fail(ErrorCode::invalid_argument, "kernel '{}' was loaded on {}, and this graph is for {}", function.name(),
         module.device.info().spec, recording.device.info().spec);
  }
  detail::check_geometry(function, geometry);

  detail::KernelNode node{.function = function, .geometry = geometry, .early_start = options.early_start};
  std::vector<Use> uses = options.other_uses.value_or(std::vector<Use>{});
  bool has_opaque_pointer = false;
  for (const Argument& argument : arguments) {
    if (const auto* value = std::get_if<ByValue>(&argument)) {
      node.arguments.append(value->bytes);
      has_opaque_pointer = has_opaque_pointer || value->opaque_pointer;
    } else if (const auto* use = std::get_if<Use>(&argument)) {
      node.arguments.append_pointer(use->memory.device_address());
      uses.push_back(*use);
    } else {
      node.arguments.append_pointer(nullptr);
    }
  }
  detail::state_of(function).expect_arguments(node.arguments.sizes());
  for (const Use& use : uses) detail::expect_on(recording.device, use.memory);

  const bool is_declared = options.other_uses.has_value();
  std::vector<Hazards::Touch> touches = touches_of(uses);
  if (!is_declared && module.has_mutable_globals) touches.push_back(touch_of_globals(&module, true));
  const bool is_barrier = !is_declared && (uses.empty() || has_opaque_pointer);
  node.dependencies = is_barrier ? state_->hazards.add_barrier() : state_->hazards.add(touches);

  note_params(recording, arguments);
  for (Use& use : uses) recording.memory.push_back(std::move(use.memory));
  recording.nodes.push_back(std::move(node));
  return {recording.nodes.size() - 1};
}

Node Graph::copy(const Memory& from, const Memory& to) {
  const std::uint64_t bytes = from.size_bytes();
  if (to.size_bytes() != bytes) fail(ErrorCode::invalid_argument, "cannot copy {} bytes to {}", bytes, to.size_bytes());
  const Hazards::Touch source = touch_of(from.device_address(), bytes, false);
  const Hazards::Touch target = touch_of(to.device_address(), bytes, true);
  if (source.begin < target.end && target.begin < source.end) {
    fail(ErrorCode::invalid_argument, "cannot copy between ranges that overlap");
  }
  const Device& device = state_->recording.device;
  return launch_untyped(detail::services_of(device).copy, detail::geometry_for_bytes(device, bytes),
                        std::array<Argument, 3>{reads(from), writes(to), by_value(bytes)}, service_options());
}

Node Graph::fill(const Memory& to, std::byte value) {
  const std::uint64_t bytes = to.size_bytes();
  const Device& device = state_->recording.device;
  return launch_untyped(
      detail::services_of(device).fill, detail::geometry_for_bytes(device, bytes),
      std::array<Argument, 3>{writes(to), by_value(bytes), by_value(std::to_integer<unsigned>(value))},
      service_options());
}

void Graph::order(Node before, Node after) {
  expect_node(state_->recording, after);
  if (before.index >= after.index) {
    fail(ErrorCode::invalid_argument, "node {} cannot wait for node {}, which was not added before it", after.index,
         before.index);
  }
  std::vector<std::size_t>& dependencies = state_->recording.nodes[after.index].dependencies;
  const auto place = std::ranges::lower_bound(dependencies, before.index);
  if (place == dependencies.end() || *place != before.index) dependencies.insert(place, before.index);
}

std::vector<Node> Graph::dependencies(Node node) const {
  expect_node(state_->recording, node);
  std::vector<Node> nodes;
  for (const std::size_t index : state_->recording.nodes[node.index].dependencies) nodes.push_back({index});
  return nodes;
}

std::size_t Graph::size() const noexcept { return state_->recording.nodes.size(); }

Executable Graph::instantiate() const { return detail::instantiate(state_->recording); }

}  // namespace reprise
