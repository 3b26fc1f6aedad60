#include <cmath>
#include <numbers>
#include <numeric>

#include "models/onnx_layers.hpp"
#include "stages/context.hpp"
#include "stages/layers.hpp"
#include "stages/network.hpp"
#include "stages/stage.hpp"

namespace audio {
namespace {

/// Runs a model on each block together with its history. That serves any model whose receptive field is bounded.
class Windower : public Stage {
 public:
  Windower(const Rig& rig, const StageSpec& spec, const ModelPorts& model, const Context& context, std::string note)
      : Stage{rig, spec},
        context_{context},
        note_{std::move(note)},
        network_{rig, model, length_, channels_, true, [this](std::size_t count) { return add_state(count); }} {
    if (network_.output_length() < rig.block() + context.dropped)
      fail("it gives {} samples for {}, which is less than a block", network_.output_length(), length_);
  }

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    const int block = rig_.block();
    const int width = network_.width();
    rig_.launch(graph, "remember", rig_.over(samples()), in, past_.memory, past_.length, channels_);
    for (int channel = 0; channel < channels_; channel += width) {
      rig_.launch(graph, "recall", rig_.over(network_.input().size()), past_.channel(channel, width), past_.length,
                  width, network_.input(), length_, network_.input_inner(), Samples{}, block, 0);
      network_.record(graph, channel, block, 0);
      const Samples part = out.subarray(std::size_t{1} * channel * block, std::size_t{1} * width * block);
      rig_.launch(graph, "take_last", rig_.over(part.size()), network_.output(), network_.output_length(),
                  network_.output_inner(), context_.dropped, part, width);
    }
  }

  int latency() const override { return context_.latency; }
  int lead_in(const Stage& leaving) const override {
    return leaving.rings().empty() ? std::min(context_.history, rig_.rate() / 2) : 0;
  }
  std::string note() const override { return note_; }
  void check() override { network_.check(); }

 private:
  Context context_;
  std::string note_;
  int length_ = context_.history + rig_.block();
  Ring past_ = add_sample_ring(length_);
  Network network_;
};

class Framer : public Stage {
 public:
  Framer(const Rig& rig, const StageSpec& spec, const Frames& frames)
      : Stage{rig, spec}, size_{frames.size}, hop_{frames.hop} {
    for (const ModelFile& file : frames.files) {
      const int length = file.masks ? size_ / 2 + 1 : size_;
      const auto state = [this](std::size_t count) { return add_state(count); };
      blaming(file, [&] {
        steps_.push_back({file.masks, {rig, {rig.device(), file, length}, length, channels_, false, state}});
      });
      if (const int given = steps_.back().network.output_length(); given != length)
        fail("{}: it takes {} values of a frame, but gives {}", file.place, length, given);
    }
    if (!frames.is_windowed) return;
    // Used at both ends, the windows of overlapping frames add up to one.
    std::vector<float> window(size_);
    std::vector<float> scaled(size_);
    for (int n = 0; n < size_; ++n) {
      window[n] = static_cast<float>(std::sin(std::numbers::pi * n / size_));
      scaled[n] = window[n] * static_cast<float>(2.0 * hop_ / size_);
    }
    analysis_ = rig.upload(window);
    synthesis_ = rig.upload(scaled);
  }

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    rig_.launch(graph, "remember", rig_.over(samples()), in, past_.memory, past_.length, channels_);
    for (int slot = 0; slot * hop_ < rig_.block(); ++slot) {
      for (int channel = 0; channel < channels_; ++channel) record_frame(graph, channel, slot);
    }
    rig_.launch(graph, "drain", rig_.over(samples()), sums_.memory, sums_.length, out, channels_, latency());
  }

  /// A sample waits for the last frame that covers it, and then for the end of that block.
  int latency() const override { return size_ - std::gcd(hop_, rig_.block()); }

  void check() override {
    for (Step& step : steps_) step.network.check();
  }

 private:
  struct Step {
    bool masks;
    Network network;
  };

  void record_frame(reprise::Graph& graph, int channel, int slot) const {
    const reprise::Geometry geometry = rig_.over(size_, 64);
    rig_.launch(graph, "recall", geometry, past_.channel(channel), past_.length, 1, frame_, size_, 1, analysis_, hop_,
                slot);
    for (const auto& [masks, network] : steps_) {
      if (masks) {
        rig_.launch(graph, "analyse", geometry, frame_, size_, spectrum_, network.input(), turns_);
        network.record(graph, channel, hop_, slot);
        rig_.launch(graph, "synthesise", geometry, spectrum_, network.output(), frame_, size_, turns_);
      } else {
        graph.copy(frame_, network.input());
        network.record(graph, channel, hop_, slot);
        graph.copy(network.output(), frame_);
      }
    }
    rig_.launch(graph, "overlap_add", geometry, frame_, size_, synthesis_, sums_.channel(channel), sums_.length, hop_,
                slot);
  }

  int size_;
  int hop_;
  Ring past_ = add_sample_ring(size_ + rig_.block());
  Ring sums_ = add_sample_ring(size_ + rig_.block());
  Samples frame_ = rig_.allocate(size_);
  Samples spectrum_ = rig_.allocate(size_ + 2);
  Samples turns_ = rig_.turns(size_, size_);
  Samples analysis_;
  Samples synthesis_;
  std::vector<Step> steps_;
};

/// One thread block runs all of an instance's layers. With more weights than this, a short history costs less than
/// leaving the rest of the device idle.
constexpr std::size_t kManyWeights = 1 << 17;
constexpr int kLongHistory = 2048;

/// Throws, with the reason, if the model is not to be streamed layer by layer.
LayerGraph layers_of(const ModelPorts& model, const Context& context, int block, int channels) {
  if (!model.file().state.empty()) fail("it has state");
  Window window{model.input(),
                model.output(),
                model.shapes_for(context.history + block).at(model.input()),
                {},
                model.input_axis(),
                model.output_axis(),
                block,
                context.dropped};
  for (const auto& [name, value] : model.values()) window.value_shapes[name] = value.shape();
  LayerGraph layers = onnx_layers(model.file(), window);
  if (const int width = layers.input().channels; width != 1 && width != channels) fail("it takes {} channels", width);
  if (layers.weight_count() > kManyWeights && context.history < kLongHistory)
    fail("that is faster for so wide a model");
  return layers;
}

}  // namespace

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Model& model) {
  return blaming(model.file, [&]() -> std::shared_ptr<Stage> {
    const ModelPorts ports{rig.device(), model.file, kLeastBlock};
    const Context context = context_for(ports, rig.block(), model.history);
    std::optional<LayerGraph> layers;
    std::string note;
    try {
      layers = layers_of(ports, context, rig.block(), spec.inputs);
    } catch (const std::exception& reason) {
      if (context.history > 0)
        note = fmt::format("'{}' recomputes {} earlier samples in each block: {}", model.file.path.string(),
                           context.history, reason.what());
    }
    if (layers) return make_layers(rig, spec, *layers, context.latency);
    return std::make_shared<Windower>(rig, spec, ports, context, note);
  });
}

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Frames& frames) {
  return std::make_shared<Framer>(rig, spec, frames);
}

}  // namespace audio
