#include <algorithm>

#include "stages/stage.hpp"

namespace audio {
namespace {

/// Uniformly partitioned convolution. Partitions of one block add no latency, and cost the same in every block.
class Convolver : public Stage {
 public:
  Convolver(const Rig& rig, const StageSpec& spec, const Convolve& convolve)
      : Stage{rig, spec, {convolve.wet, convolve.dry}}, response_{convolve.response}, inputs_{spec.inputs} {
    Signal taps{response_->channels, std::size_t{1} * partitions_ * rig.block()};
    for (int channel = 0; channel < taps.channels; ++channel)
      std::copy_n(response_->channel(channel), response_->frames, taps.channel(channel));
    reprise::Graph graph = rig.new_graph();
    rig.launch(graph, "transform_response", rig.blocks_of(std::size_t{1} * taps.channels * partitions_, rig.bins()),
               rig.upload(taps.samples), spectra_, turns_);
    rig.run(graph);
  }

  void record(reprise::Graph& graph, const Samples& in) const override {
    rig_.launch(graph, "convolve", rig_.blocks_of(channels_, rig_.bins()), in, inputs_, output(), window_.memory,
                past_.memory, spectra_, sums_, response_->channels, partitions_, slices_, turns_, param());
  }

  void record_ahead(reprise::Graph& graph) const override {
    rig_.launch(graph, "sum_past", rig_.over(threads_for_a_slice() * slices_), past_.memory, spectra_, sums_, channels_,
                response_->channels, partitions_, slices_);
  }

  std::optional<std::vector<double>> targets_for(const StageSpec& spec) const override {
    const auto* convolve = std::get_if<Convolve>(&spec.what);
    if (convolve == nullptr || convolve->response != response_) return std::nullopt;
    return std::vector{convolve->wet, convolve->dry};
  }

 private:
  std::size_t threads_for_a_slice() const { return std::size_t{1} * channels_ * rig_.bins() / rig_.group(); }
  std::size_t floats_in(int channels, int spectra) const { return std::size_t{2} * rig_.bins() * channels * spectra; }

  /// The number of partial sums: enough to fill the device, as long as each still covers a few partitions.
  int count_slices() const {
    const std::size_t wanted =
        rig_.is_host() ? 1 : rig_.device().info().compute_units * std::size_t{2048} / threads_for_a_slice();
    return std::clamp(std::min(static_cast<int>(wanted), partitions_ / 8), 1, 48);
  }

  std::shared_ptr<const Signal> response_;
  int inputs_;
  int partitions_ = static_cast<int>((response_->frames + rig_.block() - 1) / rig_.block());
  int slices_ = count_slices();
  Samples turns_ = rig_.turns(2 * rig_.bins(), 4 * rig_.bins());
  Samples spectra_ = rig_.allocate(floats_in(response_->channels, partitions_));
  Samples sums_ = add_state(floats_in(channels_, slices_));
  Ring window_ = add_sample_ring(2 * rig_.bins());
  Ring past_ = add_ring(partitions_, 2 * rig_.bins(), 1);
};

}  // namespace

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Convolve& convolve) {
  return std::make_shared<Convolver>(rig, spec, convolve);
}

}  // namespace audio
