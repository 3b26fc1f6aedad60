#include "runtime/tuning/search.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

namespace reprise::runtime {
namespace {

using compiler::Answers;
using compiler::Question;

constexpr std::size_t kHeatRounds = 3;
constexpr std::size_t kFinalRounds = 4;
constexpr std::size_t kFinalists = 3;
constexpr std::size_t kConfirmingRounds = 9;
constexpr double kLeastGain = 5e-4;
constexpr std::size_t kRunnersUp = 2;
/// Each further tier has as many options as all before it.
constexpr std::size_t kFirstTier = 4;
constexpr std::size_t kLastTier = std::numeric_limits<std::size_t>::max();

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Rival {
  std::string option;
  Candidate plan;
  std::vector<double>
      losses;  ///< Times are relative to the current best plan's in the same round, so that clock drift cancels.

  double loss() const { return median(losses); }
};

/// Gives the incumbent's times.
std::vector<double> run_rounds(const Candidate& incumbent, std::span<Rival> rivals, std::size_t rounds) {
  std::vector<double> times(rounds);
  for (std::size_t round = 0; round < rounds; ++round) {
    // Vary the order, so that no candidate gains from running first.
    if (round % 2 == 0) times[round] = incumbent.sample();
    for (Rival& rival : rivals) rival.losses.push_back(rival.plan.sample());
    if (round % 2 != 0) times[round] = incumbent.sample();
    for (Rival& rival : rivals) rival.losses.back() -= times[round];
  }
  return times;
}

/// The best of many noisy times is biased low, so it is measured again. An option that is no faster wins 8 of 9 rounds
/// only one time in 50.
bool is_confirmed(const Candidate& incumbent, const Candidate& challenger) {
  Rival rival{.plan = challenger};
  std::vector<double> times;
  while (times.size() < kConfirmingRounds) {
    std::ranges::copy(run_rounds(incumbent, {&rival, 1}, std::min<std::size_t>(kConfirmingRounds - times.size(), 2)),
                      std::back_inserter(times));
    if (std::ranges::count_if(rival.losses, [](double loss) { return loss >= 0; }) > 1) return false;
  }
  return rival.loss() < -kLeastGain * median(times);
}

/// Some options of one subject against the one that it holds.
struct Race {
  std::string subject;
  std::string held;
  std::vector<std::string> options;
  std::size_t tier = 0;
  double cost = 0;
};

/// What a subject's races have shown.
struct Record {
  std::set<std::string> tried;
  std::vector<std::string> runners_up;
  std::size_t changes = 0;  ///< How many the search had made by the end of the last.
  bool is_settled = false;  ///< The runners-up have had their last chance.
};

class Search {
 public:
  Search(const Laboratory& laboratory, const Candidate& start, const TuneOptions& options)
      : laboratory_{laboratory}, options_{options}, start_{start}, incumbent_{start} {}

  SearchResult run() && {
    TuneReport& report = result_.report;
    std::vector<Race> races = agenda();
    for (double done = 0; !races.empty() && has_time(); ++done, races = agenda()) {
      show(done / (done + static_cast<double>(races.size())));
      look_ahead(races);
      hold(races[0]);
    }
    report.is_complete = races.empty() || races[0].tier == kLastTier;

    Rival tuned{.plan = incumbent_};
    report.microseconds_before = median(run_rounds(start_, {&tuned, 1}, kConfirmingRounds));
    if (tuned.loss() >= 0) incumbent_ = start_;
    report.microseconds_after = report.microseconds_before + (incumbent_.answers == start_.answers ? 0 : tuned.loss());
    for (const Question& question : incumbent_.questions) {
      if (!records_[question.subject].tried.empty()) result_.winners[question.subject] = answer_to(question);
    }
    for (TuneReport::Trial& trial : report.trials) {
      const auto winner = result_.winners.find(trial.subject);
      trial.is_kept = winner != result_.winners.end() && winner->second == trial.option;
    }
    report.duration = laboratory_.elapsed();
    show(1);
    return std::move(result_);
  }

 private:
  const std::string& answer_to(const Question& question) const {
    return question.options[compiler::place_of_answer(question, incumbent_.answers)];
  }

  Answers with(const std::string& subject, const std::string& option) const {
    Answers answers = incumbent_.answers;
    answers[subject] = option;
    return answers;
  }

  std::vector<Answers> sets_for(const Race& race) const {
    std::vector<Answers> sets(race.options.size());
    for (std::size_t i = 0; i < sets.size(); ++i) sets[i] = with(race.subject, race.options[i]);
    return sets;
  }

  /// Every subject's likeliest options come before any subject's unlikely ones, so a short budget reaches them all.
  void add_races(const Question& question, std::vector<Race>& races) {
    const auto cost = laboratory_.costs.find(question.subject);
    // A subject that belongs to no kernel decides which kernels there are.
    const bool is_basic = cost == laboratory_.costs.end();
    Race race{.subject = question.subject,
              .held = answer_to(question),
              .cost = is_basic ? std::numeric_limits<double>::infinity() : cost->second};
    const Record& record = records_[question.subject];
    const std::size_t known = races.size();
    std::set<std::string> seen = record.tried;
    seen.insert(race.held);
    for (std::size_t place = 0; place < question.options.size(); ++place) {
      if (!seen.insert(question.options[place]).second) continue;
      race.tier = is_basic ? 0 : std::bit_width(place / kFirstTier);
      if (races.size() == known || races.back().tier != race.tier) races.push_back(race);
      races.back().options.push_back(question.options[place]);
    }
    // The best option depends on the neighbours, and some of those have changed since.
    if (races.size() == known && !record.is_settled && record.changes != changes_ && !record.runners_up.empty()) {
      race.tier = kLastTier;
      races.push_back(race);
    }
    if (races.size() != known) std::ranges::copy(record.runners_up, std::back_inserter(races[known].options));
  }

  /// All that is left to do, in order.
  std::vector<Race> agenda() {
    std::vector<Race> races;
    for (const Question& question : incumbent_.questions) {
      if (!laboratory_.forced.contains(question.subject)) add_races(question, races);
    }
    std::ranges::stable_sort(races, {}, [](const Race& race) { return std::pair{race.tier, -race.cost}; });
    return races;
  }

  void look_ahead(const std::vector<Race>& races) {
    std::size_t trials = 0;
    for (auto race = races.begin(); race != races.end() && trials < laboratory_.foresight; ++race) {
      trials += race->options.size();
      if (race->tier != kLastTier && foreseen_.emplace(race->subject, race->tier).second)
        laboratory_.foresee(sets_for(*race));
    }
  }

  std::vector<Rival> build_rivals(const Race& race) {
    const std::vector<Answers> sets = sets_for(race);
    laboratory_.prepare(sets);
    std::vector<Rival> rivals;
    for (std::size_t i = 0; i < sets.size(); ++i) {
      if (std::optional<Candidate> plan = laboratory_.build(sets[i], race.subject + "=" + race.options[i])) {
        rivals.push_back({race.options[i], std::move(*plan)});
      } else {
        result_.report.trials.push_back({race.subject, race.options[i]});
      }
    }
    return rivals;
  }

  void hold(const Race& race) {
    Record& record = records_[race.subject];
    record.tried.insert(race.options.begin(), race.options.end());
    record.tried.insert(race.held);
    record.is_settled = race.tier == kLastTier;
    record.runners_up.clear();
    std::vector<Rival> rivals = build_rivals(race);
    if (rivals.empty()) return;
    const double time = median(run_rounds(incumbent_, rivals, kHeatRounds));
    std::ranges::sort(rivals, {}, &Rival::loss);
    std::span finalists = std::span{rivals}.first(std::min(rivals.size(), kFinalists));
    while (!finalists.empty() && std::ranges::min(finalists.back().losses) > 0)
      finalists = finalists.first(finalists.size() - 1);
    if (!finalists.empty()) run_rounds(incumbent_, finalists, kFinalRounds);
    std::ranges::sort(finalists, {}, &Rival::loss);

    result_.report.trials.push_back({race.subject, race.held, time});
    for (const Rival& rival : rivals) {
      result_.report.trials.push_back({race.subject, rival.option, time + rival.loss()});
      if (record.runners_up.size() < kRunnersUp) record.runners_up.push_back(rival.option);
    }
    if (rivals[0].loss() < 0 && is_confirmed(incumbent_, rivals[0].plan)) {
      incumbent_ = std::move(rivals[0].plan);
      record.runners_up[0] = race.held;
      ++changes_;
    }
    record.changes = changes_;
  }

  bool has_time() const { return laboratory_.elapsed() < options_.budget; }

  void show(double fraction) {
    shown_ = std::max({shown_, fraction, has_time() ? laboratory_.elapsed() / options_.budget : 1});
    if (options_.progress) options_.progress(shown_);
  }

  const Laboratory& laboratory_;
  const TuneOptions& options_;
  const Candidate& start_;
  Candidate incumbent_;
  std::size_t changes_ = 0;
  std::map<std::string, Record> records_;                   ///< By subject.
  std::set<std::pair<std::string, std::size_t>> foreseen_;  ///< Subjects and tiers.
  SearchResult result_;
  double shown_ = 0;
};

}  // namespace

SearchResult search(const Laboratory& laboratory, const Candidate& start, const TuneOptions& options) {
  return Search{laboratory, start, options}.run();
}

}  // namespace reprise::runtime
