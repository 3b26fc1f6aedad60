#include "models/layer_graph.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "limits.hpp"
#include "mistake.hpp"

namespace audio {
namespace {

using Layer = LayerGraph::Layer;
using Step = LayerGraph::Step;

constexpr std::size_t kMostOperations = 1 << 16;
constexpr std::size_t kMostWeights = 1 << 24;

/// How many steps read each layer, of those that the last layer needs.
std::vector<int> count_readers(const std::vector<Layer>& layers) {
  std::vector<int> readers(layers.size());
  readers.back() = 1;
  for (std::size_t i = layers.size(); i-- > 0;) {
    for (const Step& step : layers[i].steps) {
      if (readers[i] > 0 && step.source.layer >= 0) ++readers[step.source.layer];
    }
  }
  return readers;
}

/// Replaces a step that adds all of `before` with that layer's own steps, if there is one that allows it.
bool fuse(Layer& layer, Layer& before, int index) {
  const auto step = std::ranges::find_if(layer.steps, [&](const Step& each) {
    return each.op == Op::add && each.source.layer == index && each.source.channels == before.channels &&
           each.source.delay == 0;
  });
  if (step == layer.steps.end() || before.steps.front().op >= Op::lstm) return false;
  const bool only_adds = std::ranges::all_of(before.steps, [](const Step& each) { return each.op <= Op::add; });
  if (step != layer.steps.begin() && !only_adds) return false;
  layer.steps.insert(layer.steps.erase(step), std::move_iterator{before.steps.begin()},
                     std::move_iterator{before.steps.end()});
  return true;
}

}  // namespace

LayerGraph::LayerGraph(int inputs) { append(inputs, {{Op::input}}); }

View LayerGraph::append(int channels, std::vector<Step> steps) {
  if (channels < 1 || channels > kMostLayerChannels)
    fail("a layer has {} channels, and the limit is {}", channels, kMostLayerChannels);
  if (layers_.size() >= kMostOperations) fail("it has more than the limit of {} operations", kMostOperations);
  std::int64_t history = 0;
  for (const Step& step : steps) {
    if (step.source.layer < 0) continue;
    history = std::max(
        history, std::int64_t{step.taps - 1} * step.dilation + step.source.delay + layers_[step.source.layer].history);
  }
  if (history > kMostHistory) fail("it needs a history of over {} samples, which is the limit", kMostHistory);
  layers_.push_back({channels, std::move(steps), static_cast<int>(history)});
  return {static_cast<int>(layers_.size()) - 1, 0, channels};
}

std::vector<float> LayerGraph::reserve_weights(std::size_t rows, int channels) {
  weight_count_ += rows * channels;
  if (weight_count_ > kMostWeights) fail("it has more than the limit of {} weights", kMostWeights);
  return std::vector<float>(rows * channels);
}

std::vector<float> LayerGraph::rows_of(int channels, std::initializer_list<Numbers> rows) {
  std::vector<float> all = reserve_weights(rows.size(), channels);
  auto next = all.begin();
  for (const Numbers& row : rows) {
    if (row.size() != 1 && std::ssize(row) != channels)
      fail("{} numbers are given for {} channels", row.size(), channels);
    for (int channel = 0; channel < channels; ++channel) *next++ = row[channel % row.size()];
  }
  return all;
}

// Groups become zeros in a full matrix, since a thread computes several outputs from each input.
View LayerGraph::conv(View x, const Conv& shape, std::span<const float> weights, std::span<const float> bias) {
  const auto [outputs, taps, dilation, groups] = shape;
  if (x.channels % groups != 0 || outputs % groups != 0)
    fail("{} groups do not divide {} inputs and {} outputs", groups, x.channels, outputs);
  const int inputs = x.channels / groups;
  if (weights.size() != std::size_t{1} * outputs * inputs * taps || (!bias.empty() && std::ssize(bias) != outputs))
    fail("a convolution's weights do not fit its {} inputs and {} outputs", x.channels, outputs);
  std::vector<float> rows = reserve_weights(std::size_t{1} * taps * x.channels + 1, outputs);
  auto next = weights.begin();
  for (int output = 0; output < outputs; ++output) {
    const int first = output / (outputs / groups) * inputs;
    for (int input = first; input < first + inputs; ++input) {
      for (int tap = 0; tap < taps; ++tap) rows[(tap * x.channels + input) * outputs + output] = *next++;
    }
  }
  std::ranges::copy(bias, rows.end() - outputs);
  return append(outputs, {{Op::conv, x, taps, dilation, std::move(rows)}});
}

View LayerGraph::combine(Op op, View a, View b) {
  if (a.channels != b.channels) fail("{} channels are combined with {}", a.channels, b.channels);
  // The first operand is the one that can be fused.
  if (op != Op::divide && a.layer < b.layer) std::swap(a, b);
  return append(a.channels, {{Op::add, a}, {op, b}});
}

View LayerGraph::affine(View x, const Numbers& scale, const Numbers& shift) {
  return append(x.channels, {{Op::add, x}, {.op = Op::affine, .weights = rows_of(x.channels, {scale, shift})}});
}

View LayerGraph::bend(View x, float low, float high, const Numbers& below, float above) {
  if (low > high) fail("a range starts at {} but ends at {}", low, high);
  return append(x.channels,
                {{Op::add, x}, {.op = Op::bend, .weights = rows_of(x.channels, {{low}, {high}, below, {above}})}});
}

View LayerGraph::leaky_relu(View x, const Numbers& slope) {
  return bend(x, 0, std::numeric_limits<float>::max(), slope, 1);
}

View LayerGraph::hard_swish(View x) { return combine(Op::multiply, bend(affine(x, {1.0F / 6}, {0.5}), 0, 1), x); }

View LayerGraph::apply(Op op, View x) {
  return op > Op::lstm ? append(x.channels, {{op, x}}) : append(x.channels, {{Op::add, x}, {op}});
}

View LayerGraph::concat(const std::vector<View>& parts) {
  int channels = 0;
  for (const View& part : parts) channels += part.channels;
  std::vector<Step> steps;
  for (int first = 0; const View& part : parts) {
    std::vector<float> rows = reserve_weights(part.channels + 1, channels);
    for (int input = 0; input < part.channels; ++input) rows[input * channels + first++] = 1;
    steps.push_back({.op = Op::conv, .source = part, .weights = std::move(rows)});
  }
  return append(channels, std::move(steps));
}

// The input's share of the gates does not depend on the state, so it is a layer that takes all samples at once.
View LayerGraph::lstm(View x, int size, std::span<const float> weights, std::span<const float> bias,
                      std::span<const float> initial) {
  std::vector<float> from_input;
  std::vector<float> from_state = reserve_weights(4 * size, size);
  for (int row = 0; row < 4 * size; ++row) {
    const std::span<const float> own = weights.subspan(row * (x.channels + size), x.channels + size);
    from_input.insert(from_input.end(), own.begin(), own.begin() + x.channels);
    for (int from = 0; from < size; ++from)
      from_state[(4 * from + row / size) * size + row % size] = own[x.channels + from];
  }
  return append(size, {{.op = Op::lstm,
                        .source = conv(x, {4 * size}, from_input, bias),
                        .weights = std::move(from_state),
                        .initial = {initial.begin(), initial.end()}}});
}

// Only neighbours are fused. Moving a layer further would keep its sources in scratch for longer.
void LayerGraph::finish(View output) {
  append(output.channels, {{Op::output, output}});
  const std::vector<int> readers = count_readers(layers_);
  std::vector<int> moved_to(layers_.size());
  std::vector<Layer> kept;
  std::vector<int> kept_readers;
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (readers[i] == 0) continue;
    Layer& layer = layers_[i];
    for (Step& step : layer.steps) {
      if (step.source.layer >= 0) step.source.layer = moved_to[step.source.layer];
    }
    while (!kept.empty() && kept_readers.back() == 1 && fuse(layer, kept.back(), static_cast<int>(kept.size()) - 1)) {
      kept.pop_back();
      kept_readers.pop_back();
    }
    moved_to[i] = static_cast<int>(kept.size());
    kept.push_back(std::move(layer));
    kept_readers.push_back(readers[i]);
  }
  layers_ = std::move(kept);
}

}  // namespace audio
