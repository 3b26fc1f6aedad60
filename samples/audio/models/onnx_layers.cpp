// Follows the sound through a model's nodes at one input length. Padding and slicing along time only renumber the
// samples, and what they line up differently becomes a delay.
#include "models/onnx_layers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "files.hpp"
#include "models/onnx_constants.hpp"

namespace audio {
namespace {

using onnx::Call;
using onnx::Constant;
using onnx::Ints;

constexpr std::size_t kMostModelBytes = 64 << 20;
/// One thread sums a tap after another. A longer filter is faster as a matrix product.
constexpr std::int64_t kMostStreamedTaps = 256;

/// A tensor that carries sound. Besides time, one axis at most is longer than 1, and holds the channels.
struct Sound {
  Ints shape;
  std::size_t time;
  View view;
  std::int64_t start;  ///< Element i is the view's sample at the time of the input's element start + i.
  std::int64_t first;  ///< Elements outside first..end come from padding.
  std::int64_t end;

  std::int64_t length() const { return shape[time]; }
  std::int64_t channels() const { return onnx::count_of(shape) / length(); }
  Sound with(View other) const { return {shape, time, other, start, first, end}; }

  /// Adds elements at the ends of the time axis, or removes them.
  Sound padded(std::int64_t before, std::int64_t after) const {
    Sound result{shape, time, view, start - before, std::max<std::int64_t>(first + before, 0), end + before};
    result.shape[time] += before + after;
    result.end = std::min(result.end, result.length());
    return result;
  }
};

void require(bool holds, std::string_view otherwise) {
  if (!holds) fail("{}", otherwise);
}

void check_shape(const Sound& sound) {
  require(sound.length() > 1 && sound.length() <= 8 * kMostHistory && std::abs(sound.start) <= 8 * kMostHistory,
          "it does not keep the time axis");
  require(std::ssize(sound.shape) - std::ranges::count(sound.shape, 1) <= 2 && sound.channels() == sound.view.channels,
          "it has more axes than time and channels");
}

class Translator {
 public:
  Translator(const ModelFile& file, const Window& window)
      : window_{window},
        model_{onnx::parse_model(read_file(file.path, kMostModelBytes))},
        input_time_{onnx::axis_in(window.shape.size(), window.input_axis)},
        graph_{static_cast<int>(onnx::count_of(window.shape) / window.shape[input_time_])} {
    for (const auto& [name, numbers] : file.values)
      constants_[name] = {window.value_shapes.at(name), {numbers.begin(), numbers.end()}};
    keep(window.input, {window.shape, input_time_, graph_.input(), 0, 0, window.shape[input_time_]});
  }

  LayerGraph translate() && {
    for (const onnx::Node* node : needed_nodes()) {
      try {
        visit(*node);
      } catch (const std::exception& error) {
        fail("{} ({}): {}", node->name.empty() ? node->outputs.front() : node->name, node->type, error.what());
      }
    }
    require(sounds_.contains(window_.output), "its output does not depend on the sound");
    const Sound& y = sounds_.at(window_.output);
    const std::int64_t end = y.length() - window_.dropped;
    const std::int64_t delay = window_.shape[input_time_] - (end + y.start);
    require(y.time == onnx::axis_in(y.shape.size(), window_.output_axis) && y.channels() == graph_.input().channels,
            "its output's channels are not those of its input");
    require(end - window_.block >= y.first && end <= y.end && delay >= 0, "its output depends on padding");
    graph_.finish(y.view.delayed(static_cast<int>(delay)));
    return std::move(graph_);
  }

 private:
  std::vector<const onnx::Node*> needed_nodes() const {
    std::set<std::string> names{window_.output};
    std::vector<const onnx::Node*> nodes;
    for (auto node = model_.nodes.rbegin(); node != model_.nodes.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, [&](const auto& name) { return names.contains(name); })) continue;
      names.insert(node->inputs.begin(), node->inputs.end());
      names.erase("");
      nodes.push_back(&*node);
    }
    return {nodes.rbegin(), nodes.rend()};
  }

  void keep(const std::string& name, const Sound& sound) {
    check_shape(sound);
    sounds_.insert_or_assign(name, sound);
    constants_[name] = {.shape = sound.shape, .is_readable = false};
  }

  bool is_sound(const Call& call, std::size_t input) const {
    return call.has(input) && sounds_.contains(call.node.inputs[input]);
  }
  const Sound& sound(const Call& call, std::size_t input = 0) const {
    require(is_sound(call, input), "the sound is not its first input");
    return sounds_.at(call.node.inputs[input]);
  }

  void visit(const onnx::Node& node) {
    require(node.domain.empty() || node.domain == "ai.onnx", "that operator is not streamed");
    require(!node.attributes.contains("broadcast"), "its operator set is too old");
    Call call{node, {}};
    bool hears = false;
    for (const std::string& name : node.inputs) {
      require(name.empty() || constants_.contains(name), "it comes before one of its inputs");
      call.inputs.push_back(name.empty() ? nullptr : &constants_.at(name));
      hears = hears || sounds_.contains(name);
    }
    if (node.type == "Split") return split(call);
    if (hears && node.type != "Shape") return keep(node.outputs.front(), layer(call));
    constants_[node.outputs.front()] = onnx::fold(call);
  }

  Sound layer(const Call& call) {
    const std::string& type = call.node.type;
    if (type == "Add" || type == "Sub" || type == "Mul" || type == "Div" || type == "PRelu") return binary(call);
    if (type == "Concat") return concat(call);
    const Sound& x = sound(call);
    if (onnx::is_reshape(call.node)) return reshape(x, onnx::reshaped(call));
    if (type == "Transpose") return transpose(x, onnx::permutation(call));
    if (type == "Slice") return slice(x, onnx::sliced(call));
    if (type == "Gather") return gather(call, x);
    if (type == "Pad") return pad(call, x);
    if (type == "Conv") return conv(call, x);
    if (type == "MatMul") return matmul(x, call.constant(1));
    return x.with(function(call, x));
  }

  View function(const Call& call, const Sound& sound) {
    static const std::map<std::string, Op> kPlain{
        {"Tanh", Op::tanh}, {"Sigmoid", Op::sigmoid}, {"Softsign", Op::softsign}, {"Sin", Op::sin},
        {"Exp", Op::exp},   {"Log", Op::log},         {"Erf", Op::erf},           {"Sqrt", Op::sqrt}};
    constexpr float kLargest = std::numeric_limits<float>::max();
    const std::string& type = call.node.type;
    const View x = sound.view;
    const auto number = [&](const char* key, float fallback, std::size_t input = -1) {
      return static_cast<float>(call.has(input) ? call.constant(input).numbers.at(0) : call.node.number(key, fallback));
    };
    if (kPlain.contains(type)) return graph_.apply(kPlain.at(type), x);
    if (type == "Cast" && number("to", 0) == 1) return x;
    if (type == "Neg") return graph_.affine(x, {-1});
    if (type == "Abs") return graph_.leaky_relu(x, {-1});
    if (type == "Relu") return graph_.leaky_relu(x, {0});
    if (type == "LeakyRelu") return graph_.leaky_relu(x, {number("alpha", 0.01F)});
    if (type == "Clip") return graph_.bend(x, number("min", -kLargest, 1), number("max", kLargest, 2));
    if (type == "HardSwish") return graph_.hard_swish(x);
    if (type == "HardSigmoid")
      return graph_.bend(graph_.affine(x, {number("alpha", 0.2F)}, {number("beta", 0.5F)}), 0, 1);
    if (type == "Pow" && call.shape(1).size() <= sound.shape.size() && call.constant(1).numbers == std::vector{2.0})
      return graph_.combine(Op::multiply, x, x);
    if (type == "Elu") {
      const float alpha = number("alpha", 1);
      const View below = graph_.affine(graph_.apply(Op::exp, graph_.bend(x, -kLargest, 0)), {alpha}, {-alpha});
      return graph_.combine(Op::add, below, graph_.leaky_relu(x, {0}));
    }
    require(type == "BatchNormalization" && sound.time != 1 && number("training_mode", 0) == 0 &&
                call.node.outputs.size() == 1,
            "that operator is not streamed");
    LayerGraph::Numbers scale = call.constant(1).floats();
    LayerGraph::Numbers shift = call.constant(2).floats();
    for (std::size_t c = 0; c < scale.size(); ++c) {
      scale[c] /= static_cast<float>(std::sqrt(call.constant(4).numbers.at(c) + number("epsilon", 1e-5F)));
      shift.at(c) -= static_cast<float>(call.constant(3).numbers.at(c) * scale[c]);
    }
    return graph_.affine(x, scale, shift);
  }

  Sound conv(const Call& call, const Sound& x) {
    const onnx::Node& node = call.node;
    const Constant& weights = call.constant(1);
    require(x.shape.size() == 3 && x.time == 2 && x.shape[0] == 1, "it does not run along time alone");
    require(node.ints("strides", {1}) == Ints{1}, "it has a stride");
    require(weights.shape.at(2) <= kMostStreamedTaps, "it has too many taps");
    const std::int64_t dilation = node.ints("dilations", {1}).at(0);
    require(dilation >= 1 && dilation <= kMostHistory && node.number("group", 1) >= 1, "it is too wide");
    const std::int64_t span = (weights.shape[2] - 1) * dilation;
    const std::string rule = node.texts.contains("auto_pad") ? node.texts.at("auto_pad") : "NOTSET";
    Ints pads = rule == "NOTSET" ? node.ints("pads", {0, 0}) : Ints{0, 0};
    if (rule == "SAME_UPPER") pads = {span / 2, span - span / 2};
    if (rule == "SAME_LOWER") pads = {span - span / 2, span / 2};
    Sound y = x.padded(pads.at(0), pads.at(1));
    y.view = graph_.conv(x.view,
                         {static_cast<int>(weights.shape[0]), static_cast<int>(weights.shape[2]),
                          static_cast<int>(dilation), static_cast<int>(node.number("group", 1))},
                         weights.floats(), call.has(2) ? call.constant(2).floats() : std::vector<float>{});
    y.shape = {1, weights.shape[0], y.length() - span};
    y.start += span;
    y.end -= span;
    return y;
  }

  Sound matmul(Sound x, const Constant& weights) {
    require(weights.shape.size() == 2 && x.time + 1 < x.shape.size() && x.shape.back() == x.channels(),
            "it does not mix the channels alone");
    const std::int64_t outputs = x.shape.back() = weights.shape[1];
    std::vector<float> turned(weights.numbers.size());
    for (std::int64_t i = 0; i < std::ssize(turned); ++i)
      turned[i % outputs * weights.shape[0] + i / outputs] = static_cast<float>(weights.numbers[i]);
    return x.with(graph_.conv(x.view, {static_cast<int>(outputs)}, turned));
  }

  /// Gives the sound a shape that it broadcasts to.
  Sound widened(Sound x, const Ints& shape) {
    x.time += shape.size() - x.shape.size();
    x.shape = shape;
    require(x.channels() <= kMostLayerChannels, "it has too many channels");
    if (const auto channels = static_cast<int>(x.channels()); channels > 1 && x.view.channels == 1)
      x.view = graph_.conv(x.view, {channels}, std::vector<float>(channels, 1));
    check_shape(x);
    return x;
  }

  /// Delays the earlier ones, so that the same element has the same time in all.
  static void align(std::vector<Sound>& sounds) {
    Sound common = sounds.front();
    for (const Sound& each : sounds) {
      require(each.time == common.time && each.length() == common.length(), "it mixes time with another axis");
      common.start = std::max(common.start, each.start);
      common.first = std::max(common.first, each.first);
      common.end = std::min(common.end, each.end);
    }
    for (Sound& each : sounds) {
      common.shape = each.shape;
      each = common.with(each.view.delayed(static_cast<int>(common.start - each.start)));
    }
  }

  Sound binary(const Call& call) {
    const std::string& type = call.node.type;
    const Ints shape = onnx::broadcast(call.shape(0), call.shape(1));
    if (!is_sound(call, 0) || !is_sound(call, 1)) return with_constant(call, shape);
    require(type != "PRelu", "its slope depends on the sound");
    std::vector<Sound> both{widened(sound(call, 0), shape), widened(sound(call, 1), shape)};
    align(both);
    const View second = type == "Sub" ? graph_.affine(both[1].view, {-1}) : both[1].view;
    const Op op = type == "Mul" ? Op::multiply : type == "Div" ? Op::divide : Op::add;
    return both[0].with(graph_.combine(op, both[0].view, second));
  }

  Sound with_constant(const Call& call, const Ints& shape) {
    const std::string& type = call.node.type;
    const bool is_first = is_sound(call, 0);
    const Sound x = widened(sound(call, is_first ? 0 : 1), shape);
    const Constant& other = call.constant(is_first ? 1 : 0);
    const std::size_t from_end = shape.size() - x.time;
    LayerGraph::Numbers numbers = other.floats();
    if (std::ranges::count(numbers, numbers.at(0)) == std::ssize(numbers)) numbers.resize(1);
    require(numbers.size() == 1 || from_end > other.shape.size() || other.shape[other.shape.size() - from_end] == 1,
            "its constant changes over time");
    if (type == "Add") return x.with(graph_.affine(x.view, {1}, numbers));
    if (type == "Mul") return x.with(graph_.affine(x.view, numbers));
    if (type == "Sub" && !is_first) return x.with(graph_.affine(x.view, {-1}, numbers));
    require(is_first, "the sound is not its first input");
    if (type == "PRelu") return x.with(graph_.leaky_relu(x.view, numbers));
    for (float& number : numbers) number = type == "Sub" ? -number : 1 / number;
    return x.with(type == "Sub" ? graph_.affine(x.view, {1}, numbers) : graph_.affine(x.view, numbers));
  }

  static Sound reshape(Sound x, const Ints& shape) {
    const auto long_axes = [](const Ints& all) {
      std::vector<std::size_t> axes;
      for (std::size_t axis = 0; axis < all.size(); ++axis) {
        if (all[axis] != 1) axes.push_back(axis);
      }
      return axes;
    };
    const std::vector<std::size_t> before = long_axes(x.shape);
    const std::vector<std::size_t> after = long_axes(shape);
    require(before.size() == after.size() && x.shape[before.front()] == shape[after.front()],
            "it splits or joins axes");
    x.time = x.time == before.front() ? after.front() : after.back();
    x.shape = shape;
    return x;
  }

  static Sound transpose(const Sound& x, const Ints& order) {
    Sound y = x;
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      const std::size_t from = onnx::axis_in(x.shape.size(), order.at(axis));
      y.shape[axis] = x.shape[from];
      if (from == x.time) y.time = axis;
    }
    return y;
  }

  static Sound part(Sound x, std::size_t axis, onnx::Range range) {
    const std::int64_t extent = x.shape.at(axis);
    require(range.step == 1 || extent == 1, "it has a step");
    require(range.first >= 0 && range.count > 0 && range.first + range.count <= extent, "it is empty");
    if (axis == x.time) return x.padded(-range.first, range.first + range.count - extent);
    if (extent > 1) x.view = x.view.part(static_cast<int>(range.first), static_cast<int>(range.count));
    x.shape[axis] = range.count;
    return x;
  }

  static Sound slice(Sound x, const std::vector<onnx::Range>& ranges) {
    for (std::size_t axis = 0; axis < ranges.size(); ++axis) x = part(x, axis, ranges[axis]);
    return x;
  }

  static Sound gather(const Call& call, const Sound& x) {
    const std::size_t axis = onnx::axis_in(x.shape.size(), static_cast<std::int64_t>(call.node.number("axis", 0)));
    require(axis != x.time && call.shape(1).empty(), "it takes more than one channel");
    const std::size_t index = onnx::axis_in(x.shape[axis], call.constant(1).ints().at(0));
    const Sound y = part(x, axis, {static_cast<std::int64_t>(index), 1});
    Ints shape = y.shape;
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    return reshape(y, shape);
  }

  void split(const Call& call) {
    const std::vector<std::string>& outputs = call.node.outputs;
    const std::size_t axis = onnx::axis_in(call.shape().size(), static_cast<std::int64_t>(call.node.number("axis", 0)));
    const std::int64_t extent = call.shape()[axis];
    const Ints sizes = call.ints(1, "split", Ints(outputs.size(), (extent - 1) / std::ssize(outputs) + 1));
    std::int64_t first = 0;
    for (std::size_t i = 0; i < outputs.size(); first += sizes[i++]) {
      const onnx::Range range{first, std::min(sizes.at(i), extent - first)};
      if (is_sound(call, 0)) {
        keep(outputs[i], part(sound(call), axis, range));
      } else {
        constants_[outputs[i]] = onnx::part_of(call.constant(0), axis, range);
      }
    }
  }

  static Sound pad(const Call& call, const Sound& x) {
    const Ints pads = call.ints(1, "pads");
    const Ints axes = call.ints(3, "axes");
    require(!pads.empty(), "its operator set is too old");
    Sound y = x;
    for (std::size_t i = 0; i < pads.size() / 2; ++i) {
      const std::int64_t after = pads[pads.size() / 2 + i];
      const bool is_time = (axes.empty() ? i : onnx::axis_in(x.shape.size(), axes.at(i))) == x.time;
      require(is_time || (pads[i] == 0 && after == 0), "it pads the channels");
      if (is_time) y = x.padded(pads[i], after);
    }
    return y;
  }

  /// Along time, constants beside the sound are padding.
  Sound concat(const Call& call) {
    const std::size_t axis = onnx::axis_in(call.shape().size(), static_cast<std::int64_t>(call.node.number("axis", 0)));
    std::vector<Sound> parts;
    std::int64_t before = 0;
    std::int64_t after = 0;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (is_sound(call, i)) {
        parts.push_back(sound(call, i));
      } else {
        (parts.empty() ? before : after) += call.shape(i).at(axis);
      }
    }
    if (axis == parts.front().time && parts.size() == 1) return parts.front().padded(before, after);
    require(axis != parts.front().time && before + after == 0, "it does not join channels of sound");
    align(parts);
    Sound y = parts.front();
    y.shape[axis] = 0;
    std::vector<View> views;
    for (const Sound& each : parts) {
      y.shape[axis] += each.shape.at(axis);
      views.push_back(each.view);
    }
    return y.with(graph_.concat(views));
  }

  const Window& window_;
  onnx::Graph model_;
  std::size_t input_time_;
  LayerGraph graph_;
  std::map<std::string, Constant>& constants_ = model_.initializers;
  std::map<std::string, Sound> sounds_;
};

}  // namespace

LayerGraph onnx_layers(const ModelFile& file, const Window& window) { return Translator{file, window}.translate(); }

}  // namespace audio
