// Checks a kernel's launch, for a graph or for a stream.

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/stream_state.hpp"
#include "graph/argument_check.hpp"
#include "graph/graph_state.hpp"
#include "graph/hidden_pointers.hpp"

namespace reprise {
namespace {

using detail::RecordedNode;

void check_types(const Function& function, std::span<const Argument> arguments) {
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const detail::ParameterType wanted = detail::state_of(function).type_at(index);
    if (const auto* value = std::get_if<ByValue>(&arguments[index])) {
      detail::check_value(function, index + 1, wanted.value, value->type, value->bytes);
    } else {
      const auto* use = std::get_if<Use>(&arguments[index]);
      detail::check_memory(function, index + 1, wanted,
                           use != nullptr ? use->element : std::get<AnyParam>(arguments[index]).type());
    }
  }
}

/// `owner` is "graph" or "stream".
RecordedNode checked_launch(const Device& device, const char* owner, const Function& function, const Geometry& geometry,
                            std::span<const Argument> arguments, const LaunchOptions& options) {
  const detail::FunctionState& kernel = detail::state_of(function);
  if (function.device() != device) {
    fail(ErrorCode::invalid_argument, "kernel '{}' was loaded on {}, and this {} is for {}", function.name(),
         function.device().info().spec, owner, device.info().spec);
  }
  detail::check_geometry(function, geometry, options.cooperative);

  RecordedNode node{detail::KernelNode{.function = function,
                                       .geometry = geometry,
                                       .early_start = options.early_start && !options.cooperative,
                                       .is_cooperative = options.cooperative}};
  detail::Arguments& values = std::get<detail::KernelNode>(node.work).arguments;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (const auto* value = std::get_if<ByValue>(&arguments[index])) {
      // Later values are checked against this type. For a structure, use the host's type: the kernel's has no size.
      const detail::ValueType wanted = kernel.type_at(index).value;
      values.append(value->bytes, detail::Arguments::Kind::value, wanted.size != 0 ? wanted : value->type);
      node.is_barrier = node.is_barrier || value->opaque_pointer;
    } else if (const auto* use = std::get_if<Use>(&arguments[index])) {
      values.append_pointer(use->memory.device_address());
      node.bindings.push_back({*use, index});
    } else {
      values.append_pointer(nullptr, detail::Arguments::Kind::param);
      node.params.push_back({std::get<AnyParam>(arguments[index]), index});
    }
  }
  kernel.expect_arguments(values.sizes());
  check_types(function, arguments);
  if (options.other_uses) {
    for (const Use& use : *options.other_uses) node.bindings.push_back({use});
  }
  for (const detail::Binding& binding : node.bindings) detail::expect_on(device, binding.use.memory);
  return node;
}

}  // namespace

Node Graph::launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                           const LaunchOptions& options) {
  RecordedNode node = checked_launch(device(), "graph", function, geometry, arguments, options);
  if (!options.other_uses) {
    for (detail::Binding& binding : node.bindings) {
      if (detail::state_of(function).type_at(*binding.argument).may_write) binding.use.access = Access::read_write;
    }
  }
  node.is_barrier = !options.other_uses && (node.is_barrier || node.bindings.empty() || detail::may_hide_pointer(node));
  state_->recording.nodes.push_back(std::move(node));
  return {size() - 1};
}

void Stream::launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                            const LaunchOptions& options) const {
  const RecordedNode node = checked_launch(device(), "stream", function, geometry, arguments, options);
  if (!node.params.empty())
    fail(ErrorCode::invalid_argument, "only a graph holds a Param's value; give '{}' memory instead", function.name());
  detail::state_of(function).module->was_launched_alone = true;
  detail::state_of(device()).activate();
  std::vector<void*> scratch;
  detail::queue_kernel(std::get<detail::KernelNode>(node.work), detail::handle_of(*this), scratch);
}

}  // namespace reprise
