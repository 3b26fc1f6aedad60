#include "stages/stage.hpp"

namespace audio {
namespace {

/// All channels get the same gain, so that the stereo image does not move.
class Limiter : public Stage {
 public:
  Limiter(const Rig& rig, const StageSpec& spec, const Limit& limit)
      : Stage{rig, spec, {limit.ceiling, limit.kept}}, ahead_{limit.ahead} {}

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    rig_.launch(graph, "remember", rig_.over(samples()), in, delayed_.memory, delayed_.length, channels_);
    rig_.launch(graph, "plan_gains", rig_.blocks_of(1, rig_.block()), in, channels_, needed_, held_, delayed_.length,
                ahead_, gains_, param());
    rig_.launch(graph, "apply_gains", rig_.over(samples()), delayed_.memory, delayed_.length, out, channels_, ahead_,
                gains_);
  }

  std::optional<std::vector<double>> targets_for(const StageSpec& spec) const override {
    const auto* limit = std::get_if<Limit>(&spec.what);
    if (limit == nullptr || limit->ahead != ahead_) return std::nullopt;
    return std::vector{limit->ceiling, limit->kept};
  }

  int latency() const override { return ahead_; }

 private:
  int ahead_;
  Ring delayed_ = add_sample_ring(rig_.block() + ahead_ + 1);
  reprise::Array<double> needed_ = add_state<double>(delayed_.length);
  reprise::Array<double> held_ = add_state<double>(delayed_.length);
  reprise::Array<double> gains_ = rig_.allocate<double>(rig_.block());
};

}  // namespace

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Limit& limit) {
  return std::make_shared<Limiter>(rig, spec, limit);
}

}  // namespace audio
