#include "stages/model_ports.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace audio {
namespace {

using reprise::TensorInfo;

/// The tensor of that name, or the first one that the chain has no other use for.
const TensorInfo& find(const std::vector<TensorInfo>& tensors, std::string_view role, const std::string& name,
                       const std::set<std::string>& taken = {}) {
  std::vector<std::string> names;
  for (const TensorInfo& tensor : tensors) {
    names.push_back(tensor.name);
    if (name.empty() ? taken.contains(tensor.name) : tensor.name != name) continue;
    if (tensor.type != reprise::ElementType::float32) fail("its {} '{}' is not float32", role, tensor.name);
    return tensor;
  }
  fail("it has no {} {}; it has {}", role, name.empty() ? "left for the sound" : "'" + name + "'",
       fmt::join(names, ", "));
}

reprise::Shape closed(reprise::Shape shape) {
  for (std::int64_t& extent : shape) extent = std::max<std::int64_t>(extent, 1);
  return shape;
}

}  // namespace

ModelPorts::ModelPorts(const reprise::Device& device, const ModelFile& file)
    : file_{file}, model_{reprise::Model::load(device, file.path)} {
  std::set<std::string> inputs;
  std::set<std::string> outputs;
  for (const auto& [input, output] : file.state) {
    state_shapes_[input] = closed(find(model_.inputs(), "input", input).shape);
    inputs.insert(input);
    outputs.insert(find(model_.outputs(), "output", output).name);
  }
  for (const auto& [input, numbers] : file.values) {
    values_[input] = reprise::view(numbers, closed(find(model_.inputs(), "input", input).shape));
    inputs.insert(input);
  }
  input_ = find(model_.inputs(), "input", file.input, inputs);
  output_ = find(model_.outputs(), "output", file.output, outputs).name;
  for (const TensorInfo& input : model_.inputs()) {
    if (input.name != input_.name && !inputs.contains(input.name))
      fail(R"(its input '{}' must be named under "state" or "values")", input.name);
  }
}

std::optional<int> ModelPorts::fixed_length() const {
  if (input_.shape.empty() || input_.shape.back() < 0) return std::nullopt;
  if (input_.shape.back() > 2 * kMostHistory)
    fail("its input is fixed at {} samples, and the limit of a history is {}", input_.shape.back(), kMostHistory);
  return static_cast<int>(input_.shape.back());
}

reprise::Shapes ModelPorts::shapes_for(int length) const {
  reprise::Shapes shapes = state_shapes_;
  reprise::Shape& shape = shapes[input_.name] = input_.shape.empty() ? reprise::Shape{1, 1, 1} : closed(input_.shape);
  shape.back() = length;
  return shapes;
}

reprise::Plan ModelPorts::prepare(int length) const {
  return reprise::Session{model_}.prepare(shapes_for(length), values_);
}

reprise::Reach ModelPorts::reach(int length, const std::string& output) const {
  reprise::ReachQuery query{.input = input_.name, .output = output, .shapes = shapes_for(length), .values = values_};
  for (const auto& link : file_.state) query.state.insert(link.first);
  return model_.reach(query);
}

bool ModelPorts::keeps_sound(int length) const {
  return std::ranges::any_of(file_.state, [&](const auto& link) {
    return std::ranges::any_of(reach(length, link.second).spans, [](const auto& span) { return span.has_value(); });
  });
}

}  // namespace audio
