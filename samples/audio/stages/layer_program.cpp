#include "stages/layer_program.hpp"

#include <algorithm>
#include <bit>

#include "mistake.hpp"

namespace audio {
namespace {

constexpr std::size_t kMostState = 1 << 28;

/// How the later layers read one.
struct Demand {
  int delay = 0;
  std::size_t last_reader = 0;
};

std::vector<Demand> demands_of(const std::vector<LayerGraph::Layer>& layers) {
  std::vector<Demand> demands(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const LayerGraph::Step& step : layers[i].steps) {
      if (step.source.layer >= 0)
        demands[step.source.layer] = {std::max(demands[step.source.layer].delay, step.oldest()), i};
    }
  }
  return demands;
}

/// Hands out the first range of scratch that no live layer holds.
class Scratch {
 public:
  int take(int size, std::size_t layer, std::size_t last_reader) {
    std::erase_if(held_, [&](const Held& each) { return each.last_reader < layer; });
    int first = 0;
    auto next = held_.begin();
    for (; next != held_.end() && next->first < first + size; ++next) first = next->end;
    if (std::size_t{1} * first + size > kMostState) fail("its layers need more memory than the limit");
    held_.insert(next, {first, first + size, last_reader});
    size_ = std::max(size_, first + size);
    return first;
  }
  int size() const { return size_; }

 private:
  struct Held {
    int first;
    int end;
    std::size_t last_reader;
  };
  std::vector<Held> held_;
  int size_ = 0;
};

/// Every part starts on a cache line.
int extend(std::vector<float>& state, std::size_t count) {
  const std::size_t first = state.size();
  if (first + count > kMostState) fail("its layers' history takes more than the limit of {} bytes", 4 * kMostState);
  state.resize(first + (count + 31) / 32 * 32);
  return static_cast<int>(first);
}

void append_tiles(std::vector<float>& to, const std::vector<float>& rows, int channels) {
  for (int first = 0; first < channels; first += kTile) {
    for (std::size_t row = 0; row < rows.size(); row += channels) {
      for (int channel = first; channel < first + kTile; ++channel)
        to.push_back(channel < channels ? rows[row + channel] : 0);
    }
  }
}

}  // namespace

LayerProgram::LayerProgram(const LayerGraph& graph, int chunk, int stride) {
  const std::vector<LayerGraph::Layer>& layers = graph.layers();
  const std::vector<Demand> demands = demands_of(layers);
  Scratch rows;
  std::vector<Place> places;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const auto& [channels, steps, history] = layers[i];
    widest = std::max(widest, channels);
    if (demands[i].delay > 0) {
      const auto length = static_cast<int>(std::bit_ceil(static_cast<unsigned>(demands[i].delay + chunk)));
      const int offset = extend(state, std::size_t{1} * channels * (length + kRingPadding));
      places.push_back(rings.emplace_back(Place{offset, length + kRingPadding, length - 1, channels}));
    } else {
      places.push_back({rows.take(channels * stride, i, std::max(demands[i].last_reader, i)), stride, -1, channels});
    }
    code.push_back({.place = places.back(), .op = steps.front().op, .count = static_cast<int>(steps.size())});
    for (const LayerGraph::Step& step : steps) {
      Instruction instruction{.op = step.op,
                              .count = step.taps,
                              .dilation = step.dilation,
                              .delay = step.oldest(),
                              .weights = static_cast<int>(weights.size()),
                              .rows = static_cast<int>(step.weights.size()) / channels};
      if (step.source.layer >= 0) {
        const Place& whole = places[step.source.layer];
        instruction.place = {whole.offset + step.source.first * whole.stride, whole.stride, whole.mask,
                             step.source.channels};
      }
      if (step.op == Op::lstm) {
        instruction.work = rows.take(3 * channels, i, i);
        instruction.memory = extend(state, step.initial.size());
        std::ranges::copy(step.initial, state.begin() + instruction.memory);
      }
      append_tiles(weights, step.weights, channels);
      code.push_back(instruction);
    }
  }
  scratch = rows.size();
}

}  // namespace audio
