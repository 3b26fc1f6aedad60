#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// A decision that changes only speed and rounding. Both texts are stored in tuning results, so they must keep their
/// meaning; an answer that is no longer among the options is ignored.
struct Question {
  std::string subject;               ///< "contraction float16 1x128x384x384". Like work shares one answer.
  std::vector<std::string> options;  ///< The expected best first, which is the default.
};

/// Options by subject.
using Answers = std::map<std::string, std::string>;

/// What measurement has settled, and what a compilation would like to know.
struct Choices {
  Answers answers;
  std::vector<Question> asked;  ///< Each subject once, in order.
  Answers taken;                ///< Since the present kernel was begun.
};

/// Among the options. Without an answer that is one of them, the default's.
std::size_t place_of_answer(const Question& question, const Answers& answers);

/// The place of the option to use.
std::size_t choose(const Target& target, Question question);

/// The same among `ranked`, each of which has a `name()`.
template <class Option>
Option choose(const Target& target, std::string subject, const std::vector<Option>& ranked) {
  Question question{std::move(subject)};
  for (const Option& option : ranked) question.options.push_back(option.name());
  return ranked[choose(target, std::move(question))];
}

}  // namespace reprise::compiler
