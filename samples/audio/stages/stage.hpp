#pragma once

#include <optional>

#include "chain.hpp"
#include "control.hpp"
#include "stages/rig.hpp"

namespace audio {

/// A ring buffer of a stage's recent input, which a replacement stage takes over.
struct Ring {
  Samples memory;
  int channels = 0;
  int length = 0;  ///< In items.
  int width = 1;   ///< The floats in an item.
  int pace = 0;    ///< The items that are added in `period` blocks.
  int period = 1;  ///< A channel has this many rings.

  Samples channel(int index, int count = 1) const {
    return memory.subarray(std::size_t{1} * index * length, std::size_t{1} * count * length);
  }
};

/// One step of a chain, with its memory on the device. It may be recorded into several graphs, which share its state.
class Stage {
 public:
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// Adds the nodes that turn `in` into `out`, which is output() or the host's memory. They write each sample once.
  virtual void record(reprise::Graph& graph, const Samples& in, const Samples& out) const = 0;
  /// Adds the nodes that precompute for the next block, without its input. They may write only to the stage's state.
  virtual void record_ahead(reprise::Graph& /*graph*/) const {}
  virtual void record_reset(reprise::Graph& graph) const {
    for (const reprise::Memory& state : state_) graph.fill(state, {});
  }
  /// Whether `in` may be the host's memory.
  virtual bool can_receive() const { return false; }
  /// Whether it can run a part of a block, as a resampler gives them.
  virtual bool takes_any_count() const { return false; }
  /// How many samples it must run unheard, when it replaces that stage, to sound as if it had been running.
  virtual int lead_in(const Stage& /*leaving*/) const { return 0; }
  /// What a user should know about its speed, or nothing.
  virtual std::string note() const { return {}; }
  /// The control values that would turn this stage into `spec`. Nothing if that needs a new stage.
  virtual std::optional<std::vector<double>> targets_for(const StageSpec& /*spec*/) const { return std::nullopt; }
  virtual int latency() const { return 0; }
  /// Throws if a model's run has failed since the last call. The device may be running.
  virtual void check() {}

  const Samples& output() const { return output_; }
  Control& control() { return control_; }
  const std::vector<Ring>& rings() const { return rings_; }

 protected:
  Stage(const Rig& rig, const StageSpec& spec, const std::vector<double>& values = {})
      : rig_{rig}, channels_{spec.outputs}, output_{rig.allocate(samples())}, control_{values} {}

  std::size_t samples() const { return std::size_t{1} * channels_ * rig_.block(); }
  const reprise::AnyParam& param() const { return control_.param(); }

  /// Memory that a reset sets to zero.
  template <class T = float>
  reprise::Array<T> add_state(std::size_t count) {
    return reprise::Array<T>{state_.emplace_back(rig_.allocate<T>(count))};
  }
  Ring add_ring(int length, int width, int pace, int period = 1) {
    return rings_.emplace_back(
        Ring{add_state(std::size_t{1} * channels_ * period * length * width), channels_, length, width, pace, period});
  }
  /// Adds a ring of at least `least` samples.
  Ring add_sample_ring(int least) {
    return add_ring(static_cast<int>(std::bit_ceil(static_cast<unsigned>(least))), 1, rig_.block());
  }

  const Rig& rig_;
  int channels_;  ///< The number of output channels.

 private:
  Samples output_;
  Control control_;
  std::vector<reprise::Memory> state_;
  std::vector<Ring> rings_;
};

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Mix& mix);
std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Filter& filter);
std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Convolve& convolve);
std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Limit& limit);
std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Model& model);
std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Frames& frames);
std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Capture& capture);

}  // namespace audio
