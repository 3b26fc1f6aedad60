#include "stages/network.hpp"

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

Network::Network(const Rig& rig, const ModelFile& file, int length, int channels, bool may_join,
                 const AddState& add_state)
    : rig_{rig} {
  try {
    prepare(file, length, channels, may_join);
  } catch (const std::runtime_error& error) {
    fail("{}: '{}': {}", file.place, file.path.string(), error.what());
  }
  for (Link& link : links_) {
    for (int run = 0; run < channels / width_; ++run) link.kept.push_back(add_state(link.next.size()));
  }
}

void Network::prepare(const ModelFile& file, int length, int channels, bool may_join) {
  const reprise::Model model = reprise::Model::load(rig_.device(), file.path);
  reprise::Shapes shapes;
  reprise::Tensors values;
  std::set<std::string> inputs;
  std::set<std::string> outputs;
  for (const auto& [input, output] : file.state) {
    shapes[input] = closed(find(model.inputs(), "input", input).shape);
    inputs.insert(input);
    outputs.insert(find(model.outputs(), "output", output).name);
  }
  for (const auto& [input, numbers] : file.values) {
    values[input] = reprise::view(numbers, closed(find(model.inputs(), "input", input).shape));
    inputs.insert(input);
  }
  const TensorInfo& sound = find(model.inputs(), "input", file.input, inputs);
  input_name_ = sound.name;
  output_name_ = find(model.outputs(), "output", file.output, outputs).name;
  for (const TensorInfo& input : model.inputs()) {
    if (input.name != input_name_ && !inputs.contains(input.name))
      fail(R"(its input '{}' must be named under "state" or "values")", input.name);
  }
  reprise::Shape shape = sound.shape.empty() ? reprise::Shape{1, 1, 1} : closed(sound.shape);
  shape.back() = length;
  shapes[input_name_] = shape;
  plan_ = reprise::Session{model}.prepare(shapes, values);
  if (plan_->has_cuts()) fail("a shape or a branch in it depends on the sound, so it cannot be part of one graph");

  width_ = static_cast<int>(plan_->input_tensor(input_name_).size()) / length;
  if (width_ != 1 && (!may_join || width_ != channels))
    fail("it takes {} channels, but must take {}", width_,
         may_join && channels > 1 ? fmt::format("1 or {}", channels) : "1");
  const reprise::Tensor& result = plan_->output_tensor(output_name_);
  if (result.shape().empty() || std::cmp_not_equal(result.size(), width_ * result.shape().back()))
    fail("its output '{}' must have {} channels, with time last, but is [{}]", output_name_, width_,
         fmt::join(result.shape(), ", "));
  input_ = rig_.allocate(std::size_t{1} * width_ * length);
  output_ = rig_.allocate(result.size());
  for (const auto& [input, output] : file.state) {
    if (plan_->output_tensor(output).size() != plan_->input_tensor(input).size())
      fail("its output '{}' is not the size of its input '{}'", output, input);
    links_.push_back({input, output, rig_.allocate(plan_->input_tensor(input).size())});
  }
}

void Network::record(reprise::Graph& graph, int channel, int hop, int slot) const {
  reprise::Bindings inputs{{input_name_, input_}};
  reprise::Bindings outputs{{output_name_, output_}};
  for (const Link& link : links_) {
    inputs[link.input] = link.kept[channel / width_];
    outputs[link.output] = link.next;
  }
  plan_->add_to(graph, inputs, outputs);
  for (const Link& link : links_) {
    rig_.launch(graph, "keep_state", rig_.over(link.next.size()), link.next, link.kept[channel / width_],
                static_cast<int>(link.next.size()), hop, slot);
  }
}

}  // namespace audio
