#include "stages/stage.hpp"

namespace audio {
namespace {

class Mixer : public Stage {
 public:
  Mixer(const Rig& rig, const StageSpec& spec, const Mix& mix) : Stage{rig, spec, mix.gains}, routes_{mix.routes} {
    std::vector<int> firsts(channels_ + 1);
    std::vector<int> inputs;
    for (const Mix::Route& route : routes_) {
      inputs.push_back(route.input);
      firsts[route.output + 1] = static_cast<int>(inputs.size());
    }
    firsts_ = rig.upload(firsts);
    inputs_ = rig.upload(inputs);
  }

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    rig_.launch(graph, "mix", rig_.over(samples()), in, out, channels_, firsts_, inputs_, param());
  }

  bool takes_any_count() const override { return true; }

  std::optional<std::vector<double>> targets_for(const StageSpec& spec) const override {
    const auto* mix = std::get_if<Mix>(&spec.what);
    return mix != nullptr && mix->routes == routes_ ? std::optional{mix->gains} : std::nullopt;
  }

 private:
  std::vector<Mix::Route> routes_;
  reprise::Array<int> firsts_;
  reprise::Array<int> inputs_;
};

}  // namespace

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Mix& mix) {
  return std::make_shared<Mixer>(rig, spec, mix);
}

}  // namespace audio
