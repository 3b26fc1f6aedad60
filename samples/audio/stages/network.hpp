#pragma once

#include <functional>
#include <reprise/session.hpp>

#include "chain.hpp"
#include "stages/rig.hpp"

namespace audio {

/// An ONNX model, compiled for one length, that runs on a stage's channels in turn. Errors name the chain's field.
class Network {
 public:
  using AddState = std::function<Samples(std::size_t count)>;

  /// A model whose last axis but one is fixed at `channels` takes them all at once, if `may_join`.
  Network(const Rig& rig, const ModelFile& file, int length, int channels, bool may_join, const AddState& add_state);

  /// The channels in one run.
  int width() const { return width_; }
  const Samples& input() const { return input_; }
  const Samples& output() const { return output_; }
  /// For each channel.
  int output_length() const { return static_cast<int>(output_.size()) / width_; }
  /// The run for the channels from `channel` on. Its state advances if that slot is due.
  void record(reprise::Graph& graph, int channel, int hop, int slot) const;

 private:
  struct Link {
    std::string input;
    std::string output;
    Samples next;
    std::vector<Samples> kept;  ///< For each run.
  };

  void prepare(const ModelFile& file, int length, int channels, bool may_join);

  const Rig& rig_;
  std::optional<reprise::Plan> plan_;
  int width_ = 1;
  std::string input_name_;
  std::string output_name_;
  Samples input_;
  Samples output_;
  std::vector<Link> links_;
};

}  // namespace audio
