#pragma once

#include <span>
#include <vector>

#include "kernels/instruction.hpp"

namespace audio {

inline constexpr int kMostLayerChannels = 4096;

/// Some of a layer's channels, `delay` samples ago.
struct View {
  int layer = -1;
  int first = 0;
  int channels = 0;
  int delay = 0;

  View part(int from, int count) const { return {layer, first + from, count, delay}; }
  View delayed(int samples) const { return {layer, first, channels, delay + samples}; }
};

/// A causal network, in which each layer has one value for each of its channels and each sample. Captures and ONNX
/// models are both read into this. A call that passes a limit on the network's size throws.
class LayerGraph {
 public:
  struct Step {
    Op op;
    View source{};  ///< A convolution's newest tap.
    int taps = 1;
    int dilation = 1;
    std::vector<float> weights{};  ///< Rows with a number for each of the layer's channels.
    std::vector<float> initial{};  ///< An LSTM's hidden state, and then its cell.

    int oldest() const { return source.delay + (taps - 1) * dilation; }
  };

  struct Layer {
    int channels;
    std::vector<Step> steps;
    int history = 0;  ///< The earlier input samples that it depends on, other than through an LSTM.
  };

  struct Conv {
    int outputs;
    int taps = 1;
    int dilation = 1;
    int groups = 1;
  };

  /// One number for all channels, or one for each.
  using Numbers = std::vector<float>;

  explicit LayerGraph(int inputs);

  View input() const { return {0, 0, layers_.front().channels}; }
  /// `weights` is [outputs][inputs / groups][taps], oldest tap first. `bias` may be empty.
  View conv(View x, const Conv& shape, std::span<const float> weights, std::span<const float> bias = {});
  /// Add, multiply or divide.
  View combine(Op op, View a, View b);
  View affine(View x, const Numbers& scale, const Numbers& shift = {0});
  /// Leaves x as it is from `low` to `high`, and has the slopes `below` and `above` outside.
  View bend(View x, float low, float high, const Numbers& below = {0}, float above = 0);
  View leaky_relu(View x, const Numbers& slope);
  View hard_swish(View x);
  /// A function of one number, without parameters.
  View apply(Op op, View x);
  View concat(const std::vector<View>& parts);
  /// `weights` is [4 * size][inputs + size], for the gates i, f, g and o.
  View lstm(View x, int size, std::span<const float> weights, std::span<const float> bias,
            std::span<const float> initial);

  /// Sets the result, drops the layers that it does not need, and fuses neighbours. Earlier views become invalid.
  void finish(View output);

  /// The first is the input and, after finish(), the last is the output.
  const std::vector<Layer>& layers() const { return layers_; }
  std::size_t weight_count() const { return weight_count_; }

 private:
  View append(int channels, std::vector<Step> steps);
  std::vector<float> reserve_weights(std::size_t rows, int channels);
  std::vector<float> rows_of(int channels, std::initializer_list<Numbers> rows);

  std::vector<Layer> layers_;
  std::size_t weight_count_ = 0;
};

}  // namespace audio
