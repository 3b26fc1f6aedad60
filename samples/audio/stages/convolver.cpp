#include <algorithm>

#include "stages/stage.hpp"

namespace audio {
namespace {

/// Non-uniformly partitioned convolution, as kernels/convolve.hip describes it. The partitions' sizes do not depend on
/// the response, so a replacement can take over the input's spectra.
class Convolver : public Stage {
 public:
  Convolver(const Rig& rig, const StageSpec& spec, const Convolve& convolve)
      : Stage{rig, spec, {convolve.wet, convolve.dry}},
        response_{convolve.response},
        inputs_{spec.inputs},
        fan_{is_true_stereo(convolve, spec.inputs) ? 2 : 1} {
    const Samples taps = rig.upload(response_->samples);
    head_ = partition(taps, 0, std::min(frames_, head_taps_), 1);
    if (!has_tail()) return;
    tail_ = partition(taps, head_taps_, frames_, rig.period());
    tail_sound_ = add_state(samples() * rig.period());
  }

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    rig_.launch(graph, "convolve_head", rig_.blocks_of(channels_, rig_.bins()), in, inputs_, out, window_.memory,
                window_.length, tail_sound_, head_.past.memory, head_.spectra, head_.sums, head_.past.length,
                head_.slices, head_.turns, response_->channels, fan_, param());
  }

  void record_ahead(reprise::Graph& graph) const override {
    sum_past(graph, head_);
    if (!has_tail()) return;
    const int pairs = (channels_ - 1) / (2 * rig_.period()) + 1;
    rig_.launch(graph, "convolve_tail", rig_.blocks_of(2 * pairs, rig_.period() * rig_.bins()), window_.memory,
                tail_sound_, channels_, tail_.past.memory, tail_.spectra, tail_.sums, tail_.past.length, tail_.slices,
                tail_.turns, response_->channels, fan_);
    sum_past(graph, tail_);
  }

  std::optional<std::vector<double>> targets_for(const StageSpec& spec) const override {
    const auto* convolve = std::get_if<Convolve>(&spec.what);
    if (convolve == nullptr || convolve->response != response_) return std::nullopt;
    return std::vector{convolve->wet, convolve->dry};
  }

  bool can_receive() const override { return inputs_ == channels_; }
  /// The tail is right from the end of the first long partition whose bands have all been summed.
  int lead_in(const Stage& /*leaving*/) const override { return has_tail() ? 2 * head_taps_ : 0; }

 private:
  struct Partitions {
    Ring past;
    int slices = 0;
    Samples turns;
    Samples spectra;
    Samples sums;
  };

  bool has_tail() const { return frames_ > head_taps_; }
  std::size_t threads_for_a_slice() const { return std::size_t{1} * channels_ * rig_.bins() / rig_.group(); }

  /// The taps from `first` to `end`, in partitions of `period` blocks.
  Partitions partition(const Samples& taps, int first, int end, int period) {
    const int count = (end - first - 1) / (period * rig_.block()) + 1;
    const int bins = period * rig_.bins();
    // Enough partial sums to fill the device, as long as each still covers a few partitions.
    const std::size_t wanted =
        rig_.is_host() ? 1 : rig_.device().info().compute_units * std::size_t{2048} / threads_for_a_slice();
    const int slices = std::clamp(std::min(static_cast<int>(wanted), count / 8), 1, 32);
    const std::size_t all = std::size_t{1} * response_->channels * count;
    Partitions partitions{add_ring(count, 2 * rig_.bins(), 1, period), slices, rig_.turns(2 * bins, 4 * bins),
                          rig_.allocate(all * 2 * bins), add_state(std::size_t{2} * bins * channels_ * slices)};
    reprise::Graph graph = rig_.new_graph();
    rig_.launch(graph, fmt::format("transform_response<{}>", period), rig_.blocks_of(all, bins), taps, frames_, first,
                partitions.spectra, count, partitions.turns);
    rig_.run(graph);
    return partitions;
  }

  void sum_past(reprise::Graph& graph, const Partitions& partitions) const {
    rig_.launch(graph, fmt::format("sum_past<{}>", partitions.past.period),
                rig_.over(threads_for_a_slice() * partitions.slices), partitions.past.memory, partitions.spectra,
                partitions.sums, partitions.past.length, partitions.slices, channels_, response_->channels, fan_);
  }

  std::shared_ptr<const Signal> response_;
  int inputs_;
  int fan_;
  int frames_ = static_cast<int>(response_->frames);
  int head_taps_ = rig_.period() * rig_.block();
  Ring window_ = add_sample_ring(2 * rig_.bins() * (has_tail() ? rig_.period() : 1));
  Partitions head_;
  Partitions tail_;
  Samples tail_sound_;
};

}  // namespace

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Convolve& convolve) {
  return std::make_shared<Convolver>(rig, spec, convolve);
}

}  // namespace audio
