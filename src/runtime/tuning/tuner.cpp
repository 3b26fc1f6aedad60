#include "runtime/tuning/tuner.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "core/tensor.hpp"
#include "core/thread_pool.hpp"
#include "runtime/profile.hpp"
#include "runtime/tuning/agreement.hpp"
#include "runtime/tuning/search.hpp"
#include "runtime/tuning/trial_loader.hpp"

namespace reprise::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Enough to keep the compilers busy. Those further ahead are more often made useless by a change before them.
constexpr std::size_t kTrialsPerCore = 4;

struct TrialPlan {
  compiler::Choices choices;
  std::optional<BoundPlan> plan;
};

/// Builds, checks and times plans for one signature. They take turns in one workspace.
class Trials {
 public:
  Trials(const std::shared_ptr<LoadedModel>& model, const std::vector<ops::InputSignature>& signature)
      : model_{model},
        signature_{signature},
        loader_{model->loader},
        stream_{model->loader.device()},
        workspace_{std::make_shared<Workspace>(stream_.device(), std::vector<State::Link>{})},
        first_{plan_for(model->loader.answers())} {
    for (const Tensor& output : results_of(*first_->plan)) expected_.push_back(clone(output));
    significant_bits_ = loader_.significant_bits();
  }

  Candidate first() const { return candidate_of(first_); }
  void foresee(const std::vector<compiler::Answers>& sets) { loader_.foresee(sets); }
  void prepare(const std::vector<compiler::Answers>& sets) { loader_.prepare(sets); }

  std::optional<Candidate> build(const compiler::Answers& answers, const std::string& change) try {
    const log::Stopwatch stopwatch{"building a trial"};
    const std::shared_ptr<TrialPlan> trial = plan_for(answers);
    const std::vector<Tensor>& results = results_of(*trial->plan);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!agree(results[i], expected_[i], significant_bits_))
        fail(ErrorCode::internal, "it changes the output '{}' by more than rounding", model_->outputs[i].name);
    }
    return candidate_of(trial);
  } catch (const Error& error) {
    stream_.wait();  // Throws if the device is lost.
    log::warning("tuning drops {}: {}", change, error.what());
    return std::nullopt;
  }

  std::map<std::string, double> costs() const {
    std::map<std::string, double> costs;
    if (!can_profile(*first_->plan)) return costs;
    for (const ProfileStep& step : profile(*first_->plan, 50ms)) {
      if (step.launch == nullptr) continue;
      for (const auto& choice : step.launch->work.choices) costs[choice.first] += step.microseconds;
    }
    return costs;
  }

 private:
  std::shared_ptr<TrialPlan> plan_for(const compiler::Answers& answers) {
    auto trial = std::make_shared<TrialPlan>();
    trial->choices.answers = answers;
    const auto load = [this, &choices = trial->choices](const ir::Program& program) {
      return loader_.load(program, choices);
    };
    trial->plan.emplace(model_, workspace_, signature_, BoundPlan::Options{.load = load});
    return trial;
  }

  const std::vector<Tensor>& results_of(BoundPlan& plan) {
    // Another plan's results must not pass for this one's, and random operators must draw the same numbers.
    for (const Tensor& output : plan.outputs())
      std::fill_n(const_cast<std::byte*>(output.bytes().data()), output.bytes().size(), std::byte{0xff});
    Graph poison{stream_.device(), {.chain = true}};
    for (const Memory& chunk : workspace_->on_device.chunks()) poison.fill(chunk, std::byte{0xff});
    poison.instantiate().launch(stream_);
    constexpr std::array<std::uint64_t, 2> kRandomState{0, 0x9e3779b97f4a7c15};
    stream_.upload(std::as_bytes(std::span{kRandomState}), workspace_->random());
    plan.start(stream_, true);
    plan.wait();
    return plan.outputs();
  }

  Candidate candidate_of(const std::shared_ptr<TrialPlan>& trial) const {
    return {trial->choices.answers, trial->choices.asked, [this, trial] { return sample(*trial->plan); }};
  }

  /// The median of about a millisecond's replays. The first only warms the caches.
  double sample(BoundPlan& plan) const {
    const auto replay = [&] {
      const Clock::time_point start = Clock::now();
      plan.start(stream_, true);
      plan.wait();
      return std::chrono::duration<double, std::micro>{Clock::now() - start}.count();
    };
    std::vector<double> times(static_cast<std::size_t>(std::clamp(1e3 / replay(), 1.0, 24.0)) | 1U);
    std::ranges::generate(times, replay);
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  std::shared_ptr<LoadedModel> model_;
  const std::vector<ops::InputSignature>& signature_;
  TrialLoader loader_;
  Stream stream_;
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<TrialPlan> first_;
  std::vector<Tensor> expected_;
  int significant_bits_ = 0;
};

}  // namespace

TuneReport tune(const std::shared_ptr<LoadedModel>& model, const std::vector<ops::InputSignature>& signature,
                const TuneOptions& options) {
  if (!(options.budget.count() >= 0)) fail(ErrorCode::invalid_argument, "the budget for tuning must be 0 or more");
  const Clock::time_point start = Clock::now();
  if (options.progress) options.progress(0);
  Trials trials{model, signature};
  const Laboratory laboratory{.foresee = std::bind_front(&Trials::foresee, &trials),
                              .prepare = std::bind_front(&Trials::prepare, &trials),
                              .build = std::bind_front(&Trials::build, &trials),
                              .elapsed = [start] { return Clock::now() - start; },
                              .foresight = kTrialsPerCore * core_count(),
                              .costs = trials.costs(),
                              .forced = model->tuning.forced()};
  auto [winners, report] = search(laboratory, trials.first(), options);
  if (!winners.empty()) report.file = model->tuning.keep(winners);
  winners.merge(model->loader.answers());
  model->loader.settle(std::move(winners));
  return std::move(report);
}

}  // namespace reprise::runtime
