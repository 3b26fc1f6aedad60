#pragma once

#include "stages/rig.hpp"

namespace audio {

/// Resamples on the device, around stages that have a rate of their own. A replay has a fixed number of *slots*, each
/// with one block of those stages, and a slot is idle if too few samples have arrived for it.
class RateConverter {
 public:
  /// The block for stages at `rate`.
  static int block_for(const Rig& session, int rate);

  struct Stages {
    int inputs;
    int outputs;
    int latency;  ///< At their own rate.
    /// They can run a part of a block, so no sample waits for one to fill.
    bool take_any_count;
  };
  RateConverter(const Rig& session, const Rig& own, const Stages& stages);

  int slots() const { return (most_ - 1) / own_.block() + 1; }
  bool gives_any_count() const { return grain_ == 1; }
  /// In the session's samples, with that of the stages. It is a whole number, so a dry signal can be lined up exactly.
  int latency() const { return latency_; }
  /// How many samples the stages have run after that many replays.
  std::int64_t samples_after(std::int64_t replays) const;

  void record_input(reprise::Graph& graph, const Samples& in) const;
  /// Returns the stages' input.
  const Samples& begin_slot(reprise::Graph& graph, int slot) const;
  void end_slot(reprise::Graph& graph, const Samples& result) const;
  void record_output(reprise::Graph& graph, const Samples& out) const;
  void record_reset(reprise::Graph& graph) const;
  const Samples& output() const { return output_; }

 private:
  /// One direction: a ring of the source's samples, and the filter's phases.
  struct Side {
    int taps = 0;
    int length = 0;
    Samples table;
    Samples ring;
  };
  Side side(const std::vector<float>& filter, int step, int channels, int backlog) const;

  const Rig& session_;
  const Rig& own_;
  Stages stages_;
  // These count ticks, of which a sample at either rate is a whole number.
  int session_step_;
  int own_step_;
  int half_;       ///< Half the filter's length.
  int delay_ = 0;  ///< Added to the output, so that it never needs a sample that is still waiting.
  int most_;       ///< The most samples that one replay brings.
  int grain_;
  int latency_ = 0;
  Side in_;
  Side out_;
  Samples input_;
  Samples output_;
};

}  // namespace audio
