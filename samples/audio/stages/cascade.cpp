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
      const std::size_t count = std::bit_floor(std::min<std::size_t>(sections_ - first, 8));
      parts_.push_back({static_cast<int>(first), count, add_state<double>((2 * count + 2) * channels_)});
    }
  }

  void record(reprise::Graph& graph, const Samples& in) const override {
    for (const Part& part : parts_) {
      rig_.launch(graph, fmt::format("filter<{}>", part.count), rig_.over(channels_, 32),
                  part.first == 0 ? in : output(), output(), channels_, part.state, param(), part.first);
    }
  }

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
