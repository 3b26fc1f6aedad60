#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "runtime/tuning/search.hpp"

namespace reprise::runtime {
namespace {

using compiler::Answers;
using compiler::Question;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

/// Plans whose time is a formula. Building one takes a second by the only clock there is.
class TuningSearch : public ::testing::Test {
 protected:
  SearchResult run(const TuneOptions& options = {.budget = 1h}) {
    laboratory.foresee = [this](const std::vector<Answers>& sets) {
      for (const Answers& answers : sets) foreseen.emplace_back(built.size(), answers);
    };
    laboratory.prepare = [this](const std::vector<Answers>& sets) { batches.push_back(sets.size()); };
    laboratory.elapsed = [this] { return std::chrono::seconds{built.size()}; };
    laboratory.build = [this](const Answers& answers, const std::string& change) -> std::optional<Candidate> {
      built.push_back(change);
      return change == broken ? std::nullopt : std::optional{candidate(answers)};
    };
    return search(laboratory, candidate(laboratory.forced), options);
  }

  Candidate candidate(const Answers& answers) {
    Candidate plan{answers, questions(answers)};
    std::string taken;
    for (const Question& question : plan.questions)
      taken += question.options[compiler::place_of_answer(question, answers)];
    plan.sample = [this, taken] { return (times.contains(taken) ? times.at(taken) : 200) + noise(); };
    return plan;
  }

  std::function<std::vector<Question>(const Answers&)> questions = [](const Answers&) {
    return std::vector<Question>{{"first", {"a", "b", "c"}}, {"second", {"x", "y"}}};
  };
  std::map<std::string, double> times;  ///< By the options taken, joined.
  std::function<double()> noise = [] { return 0; };
  std::string broken;
  Laboratory laboratory;
  std::vector<std::string> built;
  std::vector<std::size_t> batches;
  std::vector<std::pair<std::size_t, Answers>> foreseen;  ///< With the number that had been built.
};

TEST_F(TuningSearch, FindsTheBestOfEachAndReportsEveryTrial) {
  times = {{"ax", 100}, {"bx", 110}, {"cx", 90}, {"cy", 85}};
  const auto [winners, report] = run();
  EXPECT_EQ(winners, (Answers{{"first", "c"}, {"second", "y"}}));
  EXPECT_EQ(report.microseconds_before, 100);
  EXPECT_EQ(report.microseconds_after, 85);
  EXPECT_TRUE(report.is_complete);
  using ::testing::FieldsAre;
  EXPECT_THAT(std::vector(report.trials.begin(), report.trials.begin() + 5),
              ElementsAre(FieldsAre("first", "a", 100.0, false), FieldsAre("first", "c", 90.0, true),
                          FieldsAre("first", "b", 110.0, false), FieldsAre("second", "x", 90.0, false),
                          FieldsAre("second", "y", 85.0, true)));
}

TEST_F(TuningSearch, TriesAgainOnceTheNeighboursHaveChanged) {
  times = {{"ax", 100}, {"bx", 101}, {"ay", 95}, {"by", 80}};
  EXPECT_EQ(run().winners, (Answers{{"first", "b"}, {"second", "y"}}));
}

TEST_F(TuningSearch, FollowsQuestionsThatComeAndGo) {
  questions = [](const Answers& answers) {
    const bool is_fused = answers.contains("fuse") && answers.at("fuse") == "F";
    return std::vector<Question>{{"fuse", {"U", "F"}}, {is_fused ? "joint" : "apart", {"1", "2"}}};
  };
  times = {{"U1", 100}, {"F1", 90}, {"F2", 70}};
  EXPECT_EQ(run().winners, (Answers{{"fuse", "F"}, {"joint", "2"}}));
  EXPECT_THAT(built, ::testing::Not(::testing::Contains("apart=2")));
}

TEST_F(TuningSearch, SpendsAShortBudgetWhereTheTimeIs) {
  times = {{"ax", 100}, {"cx", 50}, {"ay", 90}};
  laboratory.costs = {{"first", 10}, {"second", 60}};
  std::vector<double> shown;
  const auto [winners, report] = run({.budget = 1s, .progress = [&](double part) { shown.push_back(part); }});
  EXPECT_THAT(built, ElementsAre("second=y"));
  EXPECT_EQ(winners, (Answers{{"second", "y"}}));
  EXPECT_FALSE(report.is_complete);
  EXPECT_TRUE(std::ranges::is_sorted(shown));
  EXPECT_EQ(shown.front(), 0);
  EXPECT_EQ(shown.back(), 1);
}

TEST_F(TuningSearch, CompilesNothingWithoutABudget) {
  laboratory.foresight = 8;
  EXPECT_THAT(run({.budget = 0s}).winners, IsEmpty());
  EXPECT_THAT(foreseen, IsEmpty());
  EXPECT_THAT(batches, IsEmpty());
}

TEST_F(TuningSearch, TellsOfEachOptionOnceAndAhead) {
  laboratory.foresight = 8;
  times = {{"ax", 100}, {"ay", 90}};
  run();
  using ::testing::Pair;
  EXPECT_THAT(foreseen, ElementsAre(Pair(0, Answers{{"first", "b"}}), Pair(0, Answers{{"first", "c"}}),
                                    Pair(0, Answers{{"second", "y"}})));
}

TEST_F(TuningSearch, TriesEverySubjectsLikeliestOptionsFirstAndAllInTheEnd) {
  questions = [](const Answers&) {
    return std::vector<Question>{{"first", {"a", "b", "c", "d", "e", "f", "g", "h", "i"}}, {"second", {"x", "y"}}};
  };
  laboratory.costs = {{"first", 60}, {"second", 10}};
  times = {{"ax", 100}, {"iy", 50}, {"ay", 90}};
  const auto [winners, report] = run();
  EXPECT_THAT(std::vector(built.begin(), built.begin() + 5),
              ElementsAre("first=b", "first=c", "first=d", "second=y", "first=e"));
  EXPECT_EQ(winners, (Answers{{"first", "i"}, {"second", "y"}}));
  EXPECT_TRUE(report.is_complete);
}

TEST_F(TuningSearch, DropsWhatCannotBeBuiltOnce) {
  times = {{"ax", 100}, {"bx", 10}, {"cx", 90}};
  broken = "first=b";
  const auto [winners, report] = run();
  EXPECT_EQ(winners.at("first"), "c");
  EXPECT_EQ(std::ranges::count(built, broken), 1);
  EXPECT_EQ(std::ranges::find(report.trials, "b", &TuneReport::Trial::option)->microseconds, std::nullopt);
}

TEST_F(TuningSearch, LeavesForcedAnswersAloneAndDoesNotKeepThem) {
  times = {{"ax", 10}, {"bx", 100}, {"by", 90}};
  laboratory.forced = {{"first", "b"}};
  EXPECT_EQ(run().winners, (Answers{{"second", "y"}}));
}

TEST_F(TuningSearch, SeesThroughDriftAndSpikes) {
  times = {{"ax", 100}, {"bx", 101}, {"cx", 99}, {"ay", 101}, {"by", 102}, {"cy", 100}};
  noise = [count = 0]() mutable {
    ++count;
    return 0.1 * count + (count % 23 == 0 ? 500 : 0);
  };
  EXPECT_EQ(run().winners, (Answers{{"first", "c"}, {"second", "x"}}));
}

TEST_F(TuningSearch, SeldomTakesNoiseForAGain) {
  std::mt19937 generator{1};
  noise = [&] { return static_cast<double>(generator() % 1000) / 100; };
  int changes = 0;
  for (int i = 0; i < 200; ++i) changes += run().winners != Answers{{"first", "a"}, {"second", "x"}} ? 1 : 0;
  EXPECT_LE(changes, 10);
}

}  // namespace
}  // namespace reprise::runtime
