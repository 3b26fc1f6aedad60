#include "stages/network.hpp"

#include <utility>

namespace audio {
namespace {

int extents_after(const reprise::Shape& shape, int axis) {
  std::int64_t count = 1;
  for (std::size_t later = axis_from_start(axis, shape.size()) + 1; later < shape.size(); ++later)
    count *= shape[later];
  return static_cast<int>(count);
}

}  // namespace

Network::Network(const Rig& rig, const ModelPorts& model, int length, int channels, bool may_join,
                 const AddState& add_state)
    : rig_{rig},
      name_{fmt::format("{}: '{}'", model.file().place, model.file().path.string())},
      plan_{model.prepare(length, may_join && channels > 1 && model.takes_batches(length) ? channels : 1)},
      input_name_{model.input()},
      output_name_{model.output()} {
  if (plan_.has_cuts()) fail("a shape or a branch in it depends on the sound, so it cannot be part of one graph");

  width_ = static_cast<int>(plan_.input_tensor(input_name_).size()) / length;
  if (width_ != 1 && (!may_join || width_ != channels))
    fail("it takes {} channels, but must take {}", width_,
         may_join && channels > 1 ? fmt::format("1 or {}", channels) : "1");
  const reprise::Tensor& result = plan_.output_tensor(output_name_);
  const std::size_t time = axis_from_start(model.output_axis(), result.shape().size());
  if (std::cmp_not_equal(result.size(), width_ * result.shape()[time]))
    fail("its output '{}' must have {} channels, with time as its axis {}, but is [{}]", output_name_, width_, time,
         fmt::join(result.shape(), ", "));
  input_inner_ = extents_after(plan_.input_tensor(input_name_).shape(), model.input_axis());
  output_inner_ = extents_after(result.shape(), model.output_axis());
  input_ = rig_.allocate(std::size_t{1} * width_ * length);
  output_ = rig_.allocate(result.size());
  for (const auto& [input, output] : model.file().state) {
    if (plan_.output_tensor(output).size() != plan_.input_tensor(input).size())
      fail("its output '{}' is not the size of its input '{}'", output, input);
    Link& link = links_.emplace_back(Link{input, output, rig_.allocate(plan_.input_tensor(input).size())});
    for (int run = 0; run < channels / width_; ++run) link.kept.push_back(add_state(link.next.size()));
  }
  if (plan_.can_fail()) failed_ = rig_.allocate<int>(1);
}

void Network::record(reprise::Graph& graph, int channel, int hop, int slot) const {
  reprise::Bindings inputs{{input_name_, input_}};
  reprise::Bindings outputs{{output_name_, output_}};
  for (const Link& link : links_) {
    inputs[link.input] = link.kept[channel / width_];
    outputs[link.output] = link.next;
  }
  plan_.add_to(graph, inputs, outputs, failed_);
  if (failed_.size() > 0)
    rig_.launch(graph, "silence_if", rig_.over(output_.size()), failed_, output_, static_cast<int>(output_.size()));
  for (const Link& link : links_) {
    rig_.launch(graph, "keep_state", rig_.over(link.next.size()), link.next, link.kept[channel / width_],
                static_cast<int>(link.next.size()), hop, slot, failed_);
  }
}

void Network::check() {
  try {
    plan_.check();
  } catch (const reprise::Error& error) {
    throw reprise::Error{error.code(), fmt::format("{}: {}", name_, error.what()), error.call(), error.node()};
  }
}

}  // namespace audio
