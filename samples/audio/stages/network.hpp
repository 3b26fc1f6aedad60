#pragma once

#include <functional>

#include "stages/model_ports.hpp"
#include "stages/rig.hpp"

namespace audio {

/// An ONNX model, compiled for one length, that runs on a stage's channels together or in turn.
class Network {
 public:
  using AddState = std::function<Samples(std::size_t count)>;

  /// If `may_join`, a model takes all channels at once if it has an axis that is fixed at `channels`, or takes batches.
  Network(const Rig& rig, const ModelPorts& model, int length, int channels, bool may_join, const AddState& add_state);

  /// The channels in one run.
  int width() const { return width_; }
  const Samples& input() const { return input_; }
  const Samples& output() const { return output_; }
  /// The channels that lie side by side, because their axis follows that of time.
  int input_inner() const { return input_inner_; }
  int output_inner() const { return output_inner_; }
  /// The number of output samples for each channel.
  int output_length() const { return static_cast<int>(output_.size()) / width_; }
  /// Records one run, for the channels from `channel` on. Its state advances only if a frame ends in that slot. A run
  /// that fails gives zeros, and leaves the state unchanged.
  void record(reprise::Graph& graph, int channel, int hop, int slot) const;
  /// Throws if a run has failed since the last call.
  void check();

 private:
  struct Link {
    std::string input;
    std::string output;
    Samples next;
    std::vector<Samples> kept;  ///< For each run.
  };

  const Rig& rig_;
  std::string name_;
  reprise::Plan plan_;
  int width_ = 1;
  int input_inner_ = 1;
  int output_inner_ = 1;
  std::string input_name_;
  std::string output_name_;
  Samples input_;
  Samples output_;
  reprise::Array<int> failed_;  ///< Empty if the model cannot fail.
  std::vector<Link> links_;
};

}  // namespace audio
