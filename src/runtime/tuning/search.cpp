#include "runtime/tuning/search.hpp"

#include <algorithm>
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
constexpr double kFirstPassShare = 0.9;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Rival {
  std::string option;
  Candidate plan;
  std::vector<double> losses;  ///< Against the incumbent's time in the same round, so that drift cancels.

  double loss() const { return median(losses); }
};

/// Gives the incumbent's times.
std::vector<double> run_rounds(const Candidate& incumbent, std::span<Rival> rivals, std::size_t rounds) {
  std::vector<double> times(rounds);
  for (std::size_t round = 0; round < rounds; ++round) {
    // Going first must be no advantage.
    if (round % 2 == 0) times[round] = incumbent.sample();
    for (Rival& rival : rivals) rival.losses.push_back(rival.plan.sample());
    if (round % 2 != 0) times[round] = incumbent.sample();
    for (Rival& rival : rivals) rival.losses.back() -= times[round];
  }
  return times;
}

/// The best of many noisy figures is too good, so it takes new ones. Chance wins 8 rounds of 9 one time in 50.
bool is_confirmed(const Candidate& incumbent, const Candidate& challenger) {
  Rival rival{.plan = challenger};
  const double time = median(run_rounds(incumbent, {&rival, 1}, kConfirmingRounds));
  return rival.loss() < -kLeastGain * time &&
         std::ranges::count_if(rival.losses, [](double loss) { return loss >= 0; }) <= 1;
}

class Search {
 public:
  Search(const Laboratory& laboratory, const Candidate& start, const TuneOptions& options)
      : laboratory_{laboratory}, options_{options}, start_{start}, incumbent_{start} {}

  SearchResult run() && {
    TuneReport& report = result_.report;
    report.is_complete = pass(0, kFirstPassShare);
    // The best option depends on the neighbours, and some of those have changed since.
    if (report.is_complete && incumbent_.answers != start_.answers) pass(kFirstPassShare, 1);

    Rival tuned{.plan = incumbent_};
    report.microseconds_before = median(run_rounds(start_, {&tuned, 1}, kConfirmingRounds));
    if (tuned.loss() >= 0) incumbent_ = start_;
    report.microseconds_after = report.microseconds_before + (incumbent_.answers == start_.answers ? 0 : tuned.loss());
    for (const Question& question : incumbent_.questions) {
      if (beaten_.contains(question.subject)) result_.winners[question.subject] = answer_to(question);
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

  /// The options that are still worth a trial.
  std::vector<std::string> rivals_of(const Question& question) const {
    const auto beaten = beaten_.find(question.subject);
    std::vector<std::string> rivals;
    for (const std::string& option : question.options) {
      const bool is_beaten = beaten != beaten_.end() && beaten->second.contains(option);
      if (option != answer_to(question) && !is_beaten && std::ranges::count(rivals, option) == 0)
        rivals.push_back(option);
    }
    return rivals;
  }

  Answers with(const std::string& subject, const std::string& option) const {
    Answers answers = incumbent_.answers;
    answers[subject] = option;
    return answers;
  }

  /// Most time first. Those that belong to no kernel come before all, since they decide which kernels there are.
  std::vector<Question> open_questions(const std::set<std::string>& done) const {
    std::vector<Question> open = incumbent_.questions;
    std::erase_if(open, [&](const Question& question) {
      return done.contains(question.subject) || laboratory_.forced.contains(question.subject);
    });
    std::ranges::stable_sort(open, std::greater{}, [&](const Question& question) {
      const auto cost = laboratory_.costs.find(question.subject);
      return cost == laboratory_.costs.end() ? std::numeric_limits<double>::infinity() : cost->second;
    });
    return open;
  }

  /// False if the time ran out.
  bool pass(double first_share, double last_share) {
    std::set<std::string> done;
    std::set<std::string> prepared;
    for (std::vector<Question> open; !(open = open_questions(done)).empty(); done.insert(open[0].subject)) {
      const double part = static_cast<double>(done.size()) / static_cast<double>(done.size() + open.size());
      show(first_share + part * (last_share - first_share));
      if (!prepared.contains(open[0].subject) && has_time()) prepare_ahead(open, prepared);
      if (!has_time()) return false;
      race(open[0]);
    }
    return true;
  }

  void prepare_ahead(const std::vector<Question>& open, std::set<std::string>& prepared) const {
    std::vector<Answers> batch;
    for (auto question = open.begin(); question != open.end() && batch.size() < laboratory_.batch; ++question) {
      if (!prepared.insert(question->subject).second) continue;
      for (const std::string& option : rivals_of(*question)) batch.push_back(with(question->subject, option));
    }
    laboratory_.prepare(batch);
  }

  std::vector<Rival> build_rivals(const Question& question) {
    const std::vector<std::string> options = rivals_of(question);
    std::vector<Answers> batch(options.size());
    for (std::size_t i = 0; i < options.size(); ++i) batch[i] = with(question.subject, options[i]);
    laboratory_.prepare(batch);
    std::vector<Rival> rivals;
    for (std::size_t i = 0; i < options.size(); ++i) {
      if (std::optional<Candidate> plan = laboratory_.build(batch[i], question.subject + "=" + options[i])) {
        rivals.push_back({options[i], std::move(*plan)});
      } else {
        result_.report.trials.push_back({question.subject, options[i]});
        beaten_[question.subject].insert(options[i]);
      }
    }
    return rivals;
  }

  void race(const Question& question) {
    std::vector<Rival> rivals = build_rivals(question);
    if (rivals.empty()) return;
    const double time = median(run_rounds(incumbent_, rivals, kHeatRounds));
    std::ranges::sort(rivals, {}, &Rival::loss);
    const std::span finalists = std::span{rivals}.first(std::min(rivals.size(), kFinalists));
    run_rounds(incumbent_, finalists, kFinalRounds);
    std::ranges::sort(finalists, {}, &Rival::loss);

    result_.report.trials.push_back({question.subject, answer_to(question), time});
    std::set<std::string>& beaten = beaten_[question.subject];
    for (std::size_t i = 0; i < rivals.size(); ++i) {
      result_.report.trials.push_back({question.subject, rivals[i].option, time + rivals[i].loss()});
      if (i > kRunnersUp) beaten.insert(rivals[i].option);
    }
    if (rivals[0].loss() < 0 && is_confirmed(incumbent_, rivals[0].plan)) incumbent_ = std::move(rivals[0].plan);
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
  /// For each subject that has been tried, the options that need no second chance.
  std::map<std::string, std::set<std::string>> beaten_;
  SearchResult result_;
  double shown_ = 0;
};

}  // namespace

SearchResult search(const Laboratory& laboratory, const Candidate& start, const TuneOptions& options) {
  return Search{laboratory, start, options}.run();
}

}  // namespace reprise::runtime
