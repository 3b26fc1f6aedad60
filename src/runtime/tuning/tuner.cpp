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

/// Enough to keep the compilers busy. Trials further ahead are often wasted, because an earlier trial wins first.
constexpr std::size_t kTrialsPerCore = 4;

/// Builds, checks and times plans for one signature. They take turns in one workspace.
class Trials {
 public:
  Trials(const std::shared_ptr<LoadedModel>& model, const std::vector<ops::InputSignature>& signature)
      : model_{model},
        signature_{signature},
        loader_{*model},
        stream_{model->device()},
        workspace_{std::make_shared<Workspace>(stream_.device(), std::vector<State::Link>{})},
        first_answers_{model->builder.answers()},
        first_{executor_for(first_answers_)} {
    for (const IoTensor& output : results_of(*first_)) expected_.push_back(clone(output.host));
    significant_bits_ = loader_.significant_bits();
  }

  Candidate first() const { return candidate_of(first_answers_, first_); }
  void foresee(const std::vector<compiler::Answers>& sets) { loader_.foresee(sets); }
  void prepare(const std::vector<compiler::Answers>& sets) { loader_.prepare(sets); }

  std::optional<Candidate> build(const compiler::Answers& answers, const std::string& change) try {
    const log::Stopwatch stopwatch{"building a trial"};
    const std::shared_ptr<Executor> trial = executor_for(answers);
    const std::vector<IoTensor>& results = results_of(*trial);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!agree(results[i].host, expected_[i], significant_bits_))
        fail(ErrorCode::internal, "it changes the output '{}' by more than rounding", model_->outputs[i].name);
    }
    return candidate_of(answers, trial);
  } catch (const Error& error) {
    stream_.wait();  // Throws if the device is lost.
    log::warning("tuning drops {}: {}", change, error.what());
    return std::nullopt;
  }

  std::map<std::string, double> costs() const {
    std::map<std::string, double> costs;
    if (!can_profile(*first_)) return costs;
    for (const ProfileStep& step : profile(*first_, 50ms)) {
      if (!step.launch) continue;
      for (const auto& choice : step.launch->work.choices) costs[choice.first] += step.microseconds;
    }
    return costs;
  }

 private:
  std::shared_ptr<Executor> executor_for(const compiler::Answers& answers) {
    const Executor::Options options{
        .compile = [this, answers](const ir::Program& program) { return loader_.compile(program, answers); },
        .load = [this](plan::Program& program) { return loader_.load(program); }};
    return std::make_shared<Executor>(model_, workspace_, signature_, options);
  }

  const std::vector<IoTensor>& results_of(Executor& executor) {
    // Another plan's results must not pass for this one's, and random operators must draw the same numbers.
    for (const IoTensor& output : executor.outputs())
      std::fill_n(output.memory.host_address(), output.memory.size_bytes(), std::byte{0xff});
    Graph poison{stream_.device(), {.chain = true}};
    for (const Memory& chunk : workspace_->on_device.chunks()) poison.fill(chunk, std::byte{0xff});
    poison.instantiate().launch(stream_);
    constexpr std::array<std::uint64_t, 2> kRandomState{0, 0x9e3779b97f4a7c15};
    stream_.upload(std::as_bytes(std::span{kRandomState}), workspace_->random());
    executor.start(stream_, true);
    executor.wait();
    return executor.outputs();
  }

  Candidate candidate_of(const compiler::Answers& answers, const std::shared_ptr<Executor>& trial) const {
    return {answers, trial->plan().questions(), [this, trial] { return sample(*trial); }};
  }

  /// The median of about a millisecond's replays. The first only warms the caches.
  double sample(Executor& executor) const {
    const auto replay = [&] {
      const Clock::time_point start = Clock::now();
      executor.start(stream_, true);
      executor.wait();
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
  compiler::Answers first_answers_;
  std::shared_ptr<Executor> first_;
  std::vector<Tensor> expected_;
  int significant_bits_ = 0;
};

TuneReport tune_one(const std::shared_ptr<LoadedModel>& model, const std::vector<ops::InputSignature>& signature,
                    const TuneOptions& options) {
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
  winners.merge(model->builder.answers());
  model->builder.set_answers(std::move(winners));
  return std::move(report);
}

}  // namespace

TuneReport tune(const std::shared_ptr<LoadedModel>& model, std::span<const std::vector<ops::InputSignature>> signatures,
                const TuneOptions& options) {
  if (!(options.budget.count() >= 0)) fail(ErrorCode::invalid_argument, "the budget for tuning must be 0 or more");
  TuneReport all{.is_complete = true};
  const auto count = static_cast<double>(signatures.size());
  for (double done = 0; const std::vector<ops::InputSignature>& signature : signatures) {
    TuneOptions share{.budget = std::max(options.budget - all.duration, {}) / (count - done)};
    if (options.progress) share.progress = [&](double part) { options.progress((done + part) / count); };
    TuneReport next = tune_one(model, signature, share);
    next.duration += all.duration;
    next.is_complete = next.is_complete && all.is_complete;
    next.trials.insert(next.trials.begin(), all.trials.begin(), all.trials.end());
    if (next.file.empty()) next.file = all.file;
    all = std::move(next);
    ++done;
  }
  return all;
}

}  // namespace reprise::runtime
