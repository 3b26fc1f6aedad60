#pragma once

#include <functional>
#include <optional>

#include "compiler/schedule/choices.hpp"
#include "reprise/session.hpp"

namespace reprise::runtime {

/// A whole plan under some answers.
struct Candidate {
  compiler::Answers answers;
  std::vector<compiler::Question> questions;
  std::function<double()> sample;  ///< One quick measurement, in microseconds.
};

/// The search's interface to plans, devices and clocks. Tests replace it with a model.
struct Laboratory {
  /// A hint that these answers will be tried later, so their kernels may compile in the background.
  std::function<void(const std::vector<compiler::Answers>&)> foresee;
  /// These will be built next.
  std::function<void(const std::vector<compiler::Answers>&)> prepare;
  /// Nothing for a plan that must not be used. The text names what is being tried.
  std::function<std::optional<Candidate>(const compiler::Answers&, const std::string&)> build;
  std::function<std::chrono::duration<double>()> elapsed;
  std::size_t foresight = 0;            ///< How many trials ahead `foresee` is called.
  std::map<std::string, double> costs;  ///< The time that each subject's kernels take.
  compiler::Answers forced;             ///< These subjects are left alone.
};

struct SearchResult {
  compiler::Answers winners;  ///< Of the questions that were measured, also where the default has won.
  TuneReport report;
};

/// Changes one answer at a time, and keeps a change only if fresh measurements confirm it.
SearchResult search(const Laboratory& laboratory, const Candidate& start, const TuneOptions& options);

}  // namespace reprise::runtime
