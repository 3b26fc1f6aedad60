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

/// The axis that the chain names, or else `likely` if it can hold `least` samples, or else the last one that can.
int time_axis_of(const TensorInfo& tensor, std::optional<int> given, int likely, int least) {
  const auto rank = static_cast<int>(tensor.shape.size());
  if (given && rank > 0 && (*given < -rank || *given >= rank))
    fail(R"("time_axis" is {}, but '{}' has {} axes)", *given, tensor.name, rank);
  if (given || rank == 0) return given.value_or(likely);
  const auto fits = [&](int axis) {
    return axis >= -rank && (tensor.shape[rank + axis] < 0 || tensor.shape[rank + axis] >= least);
  };
  if (fits(likely)) return likely;
  for (int axis = -1; axis >= -rank; --axis) {
    if (fits(axis)) return axis;
  }
  return -1;
}

}  // namespace

ModelPorts::ModelPorts(const reprise::Device& device, const ModelFile& file, int least_length)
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
  const TensorInfo& output = find(model_.outputs(), "output", file.output, outputs);
  output_ = output.name;
  if (input_.shape.empty()) {
    input_.shape = {1, 1, 1};
    input_.shape[axis_from_start(file.input_axis.value_or(-1), 3)] = -1;
  }
  input_axis_ = time_axis_of(input_, file.input_axis, -1, least_length);
  output_axis_ = time_axis_of(output, file.output_axis, input_axis_, least_length);
  for (const TensorInfo& input : model_.inputs()) {
    if (input.name != input_.name && !inputs.contains(input.name))
      fail(R"(its input '{}' must be named under "state" or "values")", input.name);
  }
}

std::size_t ModelPorts::time() const { return axis_from_start(input_axis_, input_.shape.size()); }

std::optional<int> ModelPorts::fixed_length() const {
  const std::int64_t length = input_.shape[time()];
  if (length > 2 * kMostHistory)
    fail("its input is fixed at {} samples, and the limit of a history is {}", length, kMostHistory);
  return length < 0 ? std::nullopt : std::optional{static_cast<int>(length)};
}

reprise::Shapes ModelPorts::shapes_for(int length, int batch) const {
  reprise::Shapes shapes = state_shapes_;
  reprise::Shape& shape = shapes[input_.name] = closed(input_.shape);
  shape.front() *= batch;
  shape[time()] = length;
  return shapes;
}

reprise::Plan ModelPorts::prepare(int length, int batch) const {
  return reprise::Session{model_}.prepare(shapes_for(length, batch), values_);
}

bool ModelPorts::takes_batches(int length) const try {
  constexpr int kTried = 3;
  if (!file_.state.empty() || time() == 0 || input_.shape.front() >= 0) return false;
  for (std::size_t axis = 1; axis < input_.shape.size(); ++axis) {
    if (axis != time() && input_.shape[axis] > 1) return false;
  }
  const reprise::Reach reach = model_.reach({input_.name, output_, 0, 0, shapes_for(length, kTried), values_});
  for (std::int64_t i = 0; const auto& span : reach.spans) {
    if (!span || span->first != i || span->last != i++) return false;
  }
  return reach.spans.size() == kTried;
} catch (const reprise::Error&) {
  // The graph fixes an extent that its input declares as open.
  return false;
}

reprise::Reach ModelPorts::reach(int length, const std::string& output) const {
  reprise::ReachQuery query{.input = input_.name,
                            .output = output,
                            .input_axis = input_axis_,
                            .output_axis = output == output_ ? output_axis_ : -1,
                            .shapes = shapes_for(length),
                            .values = values_};
  for (const auto& link : file_.state) query.state.insert(link.first);
  return model_.reach(query);
}

bool ModelPorts::keeps_sound(int length) const {
  return std::ranges::any_of(file_.state, [&](const auto& link) {
    return std::ranges::any_of(reach(length, link.second).spans, [](const auto& span) { return span.has_value(); });
  });
}

}  // namespace audio
