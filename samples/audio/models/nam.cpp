// A .nam file is JSON: a configuration, and one flat list of weights in the order in which the modules are declared.
#include "models/nam.hpp"

#include <strings.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "files.hpp"
#include "models/layer_graph.hpp"

namespace audio {
namespace {

constexpr std::size_t kMostCaptureBytes = 64 << 20;
/// The trainer's rate before files stated theirs.
constexpr int kUnstatedRate = 48'000;
constexpr int kMostWidth = 512;
constexpr int kMostTaps = 4096;
constexpr std::size_t kMostLayers = 1024;
constexpr double kLargestWeight = 3e38;

bool is_given(const Field& field, const std::string& key) { return field.has(key) && !field[key].json().is_null(); }

int integer_or(const Field& field, const std::string& key, int fallback, int most = kMostWidth) {
  return is_given(field, key) ? field[key].integer(1, most) : fallback;
}

bool flag_or(const Field& field, const std::string& key, bool fallback) {
  return is_given(field, key) ? field[key].flag() : fallback;
}

/// An unknown feature would change the sound, unless it is switched off.
void refuse_unknown(const Field& field, std::initializer_list<std::string_view> known) {
  if (!field.json().is_object()) field.refuse("must be an object");
  for (const auto& [key, value] : field.json().items()) {
    const bool is_off = value.is_null() || value == false || (value.contains("active") && value["active"] == false);
    if (!is_off && std::ranges::count(known, key) == 0) field[key].refuse("this feature is not supported");
  }
}

void check_version(const Field& version) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  char more = 0;
  if (std::sscanf(version.text().c_str(), "%4u.%4u.%4u%c", &major, &minor, &patch, &more) != 3 || major != 0 ||
      minor < 5 || minor > 7)
    version.refuse(fmt::format("{} is not supported; 0.5, 0.6 and 0.7 are", version.shown()));
}

/// The item for one layer, of a field that has one value for all layers or a list.
Field for_layer(const Field& field, std::size_t layer, std::size_t layers) {
  return field.json().is_array() ? field.items(layers, layers)[layer] : field;
}

/// Adds one model to the graph. A model may hold others, which have weights of their own.
class ModelReader {
 public:
  ModelReader(LayerGraph& graph, Field model) : graph_{graph}, model_{std::move(model)} {}

  View read(View x) && {
    check_version(model_["version"]);
    const Field config = model_["config"];
    const Field architecture = model_["architecture"];
    if (architecture.text() == "SlimmableContainer")
      return ModelReader{graph_, config["submodels"].items(1, kMostLayers).back()["model"]}.read(x);
    if (architecture.text() != "WaveNet" && architecture.text() != "LSTM")
      architecture.refuse(
          fmt::format("{} is not supported; WaveNet, LSTM and SlimmableContainer are", architecture.shown()));
    if (integer_or(config, "in_channels", 1) != 1) config["in_channels"].refuse("only one input channel is supported");
    read_weights();
    const View y = architecture.text() == "LSTM" ? lstm(config, x) : wavenet(config, x);
    if (used_ != weights_.size())
      model_["weights"].refuse(fmt::format("there are {}, but the model takes {}", weights_.size(), used_));
    return y;
  }

 private:
  struct ConvWeights {
    LayerGraph::Conv shape;
    std::span<const float> weights;
    std::span<const float> bias;
  };

  /// What the layers of an array pass on.
  struct Flow {
    View x;
    std::optional<View> head{};
  };

  void read_weights() {
    const Json& list = model_["weights"].json();
    if (!list.is_array()) model_["weights"].refuse("must be a list");
    for (const Json& weight : list) {
      if (!weight.is_number() || std::abs(weight.get<double>()) > kLargestWeight)
        model_["weights"].refuse(fmt::format("item {} is not a float32 number", weights_.size()));
      weights_.push_back(weight.get<float>());
    }
  }

  std::span<const float> take(std::size_t count) {
    if (count > weights_.size() - used_)
      model_["weights"].refuse(fmt::format("there are {}, but the model takes more", weights_.size()));
    used_ += count;
    return std::span{weights_}.subspan(used_ - count, count);
  }

  ConvWeights take_conv(int inputs, const LayerGraph::Conv& shape, bool has_bias = true) {
    return {shape, take(std::size_t{1} * shape.outputs * (inputs / shape.groups) * shape.taps),
            take(has_bias ? shape.outputs : 0)};
  }

  View apply(View x, const ConvWeights& taken) { return graph_.conv(x, taken.shape, taken.weights, taken.bias); }
  View conv(View x, const LayerGraph::Conv& shape, bool has_bias = true) {
    return apply(x, take_conv(x.channels, shape, has_bias));
  }

  std::optional<ConvWeights> take_film(const Field& array, const std::string& key, View condition, int channels) {
    if (!is_given(array, key) || array[key].json() == false || !flag_or(array[key], "active", true)) return {};
    const Field film = array[key];
    refuse_unknown(film, {"active", "shift", "groups"});
    return take_conv(condition.channels, {.outputs = flag_or(film, "shift", true) ? 2 * channels : channels,
                                          .groups = integer_or(film, "groups", 1)});
  }

  /// FiLM: the condition gives each channel a scale, and perhaps a shift.
  View modulate(View x, const std::optional<ConvWeights>& film, View condition) {
    if (!film) return x;
    const View both = apply(condition, *film);
    const View scaled = graph_.combine(Op::multiply, x, both.part(0, x.channels));
    return both.channels == x.channels ? scaled : graph_.combine(Op::add, scaled, both.part(x.channels, x.channels));
  }

  View activate(View x, const Field& field) {
    const std::string type = (field.json().is_object() ? field["type"] : field)
                                 .choice({"Tanh", "Fasttanh", "Hardtanh", "LeakyHardtanh", "LeakyHardTanh", "ReLU",
                                          "LeakyReLU", "PReLU", "Sigmoid", "SiLU", "Hardswish", "Softsign"});
    const auto number = [&](const char* key, double fallback) {
      return static_cast<float>(field.number_or(key, fallback, -kLargestWeight, kLargestWeight));
    };
    if (type == "Tanh") return graph_.apply(Op::tanh, x);
    if (type == "Fasttanh") return graph_.apply(Op::fast_tanh, x);
    if (type == "Sigmoid") return graph_.apply(Op::sigmoid, x);
    if (type == "Softsign") return graph_.apply(Op::softsign, x);
    if (type == "SiLU") return graph_.combine(Op::multiply, graph_.apply(Op::sigmoid, x), x);
    if (type == "Hardswish") return graph_.hard_swish(x);
    if (type == "Hardtanh") return graph_.bend(x, -1, 1);
    if (type == "ReLU") return graph_.leaky_relu(x, {0});
    if (type.starts_with("LeakyHard"))
      return graph_.bend(x, number("min_val", -1), number("max_val", 1), {number("min_slope", 0.01)},
                         number("max_slope", 0.01));
    if (type != "PReLU" || field.has("negative_slope") || !field.has("negative_slopes"))
      return graph_.leaky_relu(x, {number("negative_slope", 0.01)});
    LayerGraph::Numbers slopes;
    for (const Field& slope : field["negative_slopes"].items(1, kMostWidth))
      slopes.push_back(static_cast<float>(slope.number(-kLargestWeight, kLargestWeight)));
    return graph_.leaky_relu(x, slopes);
  }

  /// With gating, the second half of the channels decides how much of the first half's activation passes.
  View gate(View z, const std::string& gating, const Field& array, std::size_t layer, std::size_t layers) {
    const Field activation = for_layer(array["activation"], layer, layers);
    if (gating == "none") return activate(z, activation);
    const View first = z.part(0, z.channels / 2);
    const View second = z.part(first.channels, first.channels);
    const View active = activate(first, activation);
    const View share = array.has("gating_mode") && array.has("secondary_activation")
                           ? activate(second, for_layer(array["secondary_activation"], layer, layers))
                           : graph_.apply(Op::sigmoid, second);
    const View passed = graph_.combine(Op::multiply, active, share);
    if (gating == "gated") return passed;
    return graph_.combine(Op::add, passed, graph_.combine(Op::multiply, graph_.affine(share, {-1}, {1}), first));
  }

  std::optional<ConvWeights> take_1x1(const Field& array, const std::string& key, int inputs, int outputs) {
    if (!is_given(array, key)) return key == "layer1x1" ? std::optional{take_conv(inputs, {outputs})} : std::nullopt;
    const Field field = array[key];
    refuse_unknown(field, {"active", "out_channels", "groups"});
    if (!field["active"].flag()) return {};
    return take_conv(inputs,
                     {.outputs = integer_or(field, "out_channels", outputs), .groups = integer_or(field, "groups", 1)});
  }

  Flow residual_layer(const Field& array, std::size_t layer, std::size_t layers, const Flow& in, View condition) {
    const int channels = in.x.channels;
    const int bottleneck = integer_or(array, "bottleneck", channels);
    const std::string gating = array.has("gating_mode")
                                   ? for_layer(array["gating_mode"], layer, layers).choice({"none", "gated", "blended"})
                               : flag_or(array, "gated", false) ? "gated"
                                                                : "none";
    const int wide = gating == "none" ? bottleneck : 2 * bottleneck;
    const Field taps = array[array.has("kernel_sizes") ? "kernel_sizes" : "kernel_size"];

    const ConvWeights dilated =
        take_conv(channels, {wide, for_layer(taps, layer, layers).integer(1, kMostTaps),
                             for_layer(array["dilations"], layer, layers).integer(1, kMostHistory),
                             integer_or(array, "groups_input", 1)});
    const ConvWeights mixin =
        take_conv(condition.channels, {.outputs = wide, .groups = integer_or(array, "groups_input_mixin", 1)}, false);
    const auto to_next = take_1x1(array, "layer1x1", bottleneck, channels);
    const auto to_head = take_1x1(array, "head1x1", bottleneck, channels);
    const auto film = [&](const char* key, int size) { return take_film(array, key, condition, size); };
    const auto before_conv = film("conv_pre_film", channels);
    const auto after_conv = film("conv_post_film", wide);
    const auto before_mixin = film("input_mixin_pre_film", condition.channels);
    const auto after_mixin = film("input_mixin_post_film", wide);
    const auto before_gate = film("activation_pre_film", wide);
    const auto after_gate = film("activation_post_film", bottleneck);
    const auto after_next = to_next ? film("layer1x1_post_film", channels) : std::nullopt;
    const auto after_head = to_head ? film("head1x1_post_film", to_head->shape.outputs) : std::nullopt;

    const auto with = [&](View x, const auto& weights) { return modulate(x, weights, condition); };
    const View heard = with(apply(with(in.x, before_conv), dilated), after_conv);
    const View mixed = with(apply(with(condition, before_mixin), mixin), after_mixin);
    const View sum = with(graph_.combine(Op::add, heard, mixed), before_gate);
    const View z = with(gate(sum, gating, array, layer, layers), after_gate);
    const View skip = to_head ? with(apply(z, *to_head), after_head) : z;
    Flow out{in.x, in.head ? graph_.combine(Op::add, *in.head, skip) : skip};
    // NeuralAmpModelerCore reads this FiLM's weights for every layer, but applies it only in a blended one.
    if (to_next)
      out.x = graph_.combine(Op::add, in.x, with(apply(z, *to_next), gating == "blended" ? after_next : std::nullopt));
    return out;
  }

  Flow layer_array(const Field& array, Flow flow, View condition) {
    refuse_unknown(array, {"input_size",
                           "condition_size",
                           "channels",
                           "bottleneck",
                           "kernel_size",
                           "kernel_sizes",
                           "dilations",
                           "activation",
                           "secondary_activation",
                           "gated",
                           "gating_mode",
                           "groups_input",
                           "groups_input_mixin",
                           "layer1x1",
                           "head1x1",
                           "head",
                           "head_size",
                           "head_bias",
                           "slimmable",
                           "conv_pre_film",
                           "conv_post_film",
                           "input_mixin_pre_film",
                           "input_mixin_post_film",
                           "activation_pre_film",
                           "activation_post_film",
                           "layer1x1_post_film",
                           "head1x1_post_film"});
    // A slimmable model's weights are those of its full size, which is the one that is played.
    if (is_given(array, "slimmable") && array["slimmable"].has("method"))
      array["slimmable"]["method"].choice({"slice_channels_uniform", ""});
    require_size(array["input_size"], flow.x);
    require_size(array["condition_size"], condition);
    flow.x = conv(flow.x, {array["channels"].integer(1, kMostWidth)}, false);
    const std::size_t layers = array["dilations"].items(1, kMostLayers).size();
    for (std::size_t layer = 0; layer < layers; ++layer) flow = residual_layer(array, layer, layers, flow, condition);
    if (!is_given(array, "head"))
      return {flow.x, conv(*flow.head, {array["head_size"].integer(1, kMostWidth)}, array["head_bias"].flag())};
    const Field head = array["head"];
    refuse_unknown(head, {"out_channels", "kernel_size", "head_dilation", "bias"});
    return {flow.x, conv(*flow.head,
                         {head["out_channels"].integer(1, kMostWidth), head["kernel_size"].integer(1, kMostTaps),
                          integer_or(head, "head_dilation", 1, kMostHistory)},
                         head["bias"].flag())};
  }

  View wavenet(const Field& config, View x) {
    refuse_unknown(config, {"layers", "head", "head_scale", "condition_dsp", "in_channels"});
    const View condition = is_given(config, "condition_dsp") ? ModelReader{graph_, config["condition_dsp"]}.read(x) : x;
    Flow flow{x};
    for (const Field& array : config["layers"].items(1, kMostLayers)) flow = layer_array(array, flow, condition);
    // The scale that counts is the last weight, and not the configuration's.
    View y = graph_.affine(*flow.head, {weights_.back()});
    if (is_given(config, "head")) {
      const Field head = config["head"];
      refuse_unknown(head, {"in_channels", "channels", "out_channels", "kernel_sizes", "activation"});
      const std::vector<Field> sizes = head["kernel_sizes"].items(1, kMostLayers);
      for (const Field& taps : sizes) {
        const int outputs = head[&taps == &sizes.back() ? "out_channels" : "channels"].integer(1, kMostWidth);
        y = conv(activate(y, head["activation"]), {outputs, taps.integer(1, kMostTaps)});
      }
    }
    take(1);
    return y;
  }

  View lstm(const Field& config, View x) {
    refuse_unknown(config, {"input_size", "hidden_size", "num_layers", "in_channels", "out_channels"});
    require_size(config["input_size"], x);
    const int size = config["hidden_size"].integer(1, kMostWidth);
    for (int layers = config["num_layers"].integer(1, 64); layers > 0; --layers) {
      const ConvWeights gates = take_conv(x.channels + size, {4 * size});
      x = graph_.lstm(x, size, gates.weights, gates.bias, take(2 * size));
    }
    return conv(x, {integer_or(config, "out_channels", 1)});
  }

  static void require_size(const Field& size, View x) {
    if (size.integer(1, kMostWidth) != x.channels)
      size.refuse(fmt::format("is {}, but {} channels come in; knobs are not supported", size.shown(), x.channels));
  }

  LayerGraph& graph_;
  Field model_;
  std::vector<float> weights_;
  std::size_t used_ = 0;
};

/// A container may leave its rate to the model that is played.
int rate_of(const Field& model) {
  if (is_given(model, "sample_rate") && model["sample_rate"].json() != -1)
    return model["sample_rate"].integer(kLeastRate, kMostRate);
  if (!model["config"].has("submodels")) return kUnstatedRate;
  return rate_of(model["config"]["submodels"].items(1, kMostLayers).back()["model"]);
}

}  // namespace

bool is_capture(const std::filesystem::path& path) { return ::strcasecmp(path.extension().c_str(), ".nam") == 0; }

Capture read_capture(const std::filesystem::path& path) {
  const std::string name = fmt::format("'{}'", path.string());
  const Json json = parse_json(read_file(path, kMostCaptureBytes), name);
  const Field root{json, name};
  auto graph = std::make_shared<LayerGraph>(1);
  try {
    const View y = ModelReader{*graph, root}.read(graph->input());
    if (y.channels != 1) fail("it has {} output channels, and only one is supported", y.channels);
    graph->finish(y);
  } catch (const std::runtime_error& error) {
    // The graph's own errors do not know the file.
    if (std::string_view{error.what()}.starts_with(name)) throw;
    root.refuse(error.what());
  }
  return {graph, rate_of(root)};
}

}  // namespace audio
