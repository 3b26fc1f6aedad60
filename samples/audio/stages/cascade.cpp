#include "stages/stage.hpp"

namespace audio {
namespace {

std::vector<double> weights_of(const Filter& filter) {
  std::vector<double> weights;
  for (const Biquad& section : filter.sections) weights.insert(weights.end(), section.begin(), section.end());
  return weights;
}

class Cascade : public Stage {
 public:
  Cascade(const Rig& rig, const StageSpec& spec, const Filter& filter)
      : Stage{rig, spec, weights_of(filter)}, sections_{filter.sections.size()} {
    for (std::size_t first = 0; first < sections_; first += parts_.back().count) {
      const std::size_t most = std::min<std::size_t>(sections_ - first, 8);
      const std::size_t count = rig.is_host() ? std::bit_floor(most) : most;
      const std::size_t lanes = rig.is_host() ? 1 : count;
      parts_.push_back({static_cast<int>(first), count, lanes, add_state<double>(2 * (count + lanes) * channels_)});
    }
  }

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    constexpr int kChannelsInABlock = 4;
    const reprise::Geometry geometry =
        rig_.is_host() ? reprise::Geometry{}
                       : rig_.blocks_of((channels_ - 1) / kChannelsInABlock + 1, kChannelsInABlock * rig_.block());
    for (const Part& part : parts_) {
      const Samples& from = part.first == 0 ? in : output();
      rig_.launch(graph, fmt::format("filter<{}>", part.count / part.lanes), geometry, from,
                  &part == &parts_.back() ? out : output(), channels_, part.state, param(), part.first,
                  static_cast<int>(part.lanes), from.host_address() != nullptr ? 1 : 0);
    }
  }

  bool can_receive() const override { return true; }
  bool takes_any_count() const override { return true; }

  std::optional<std::vector<double>> targets_for(const StageSpec& spec) const override {
    const auto* filter = std::get_if<Filter>(&spec.what);
    return filter != nullptr && filter->sections.size() == sections_ ? std::optional{weights_of(*filter)}
                                                                     : std::nullopt;
  }

 private:
  /// As many sections as one kernel keeps in registers.
  struct Part {
    int first;
    std::size_t count;
    std::size_t lanes;  ///< The threads that share them.
    reprise::Array<double> state;
  };

  std::size_t sections_;
  std::vector<Part> parts_;
};

}  // namespace

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Filter& filter) {
  return std::make_shared<Cascade>(rig, spec, filter);
}

}  // namespace audio
