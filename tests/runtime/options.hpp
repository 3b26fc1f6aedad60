#pragma once

#include <algorithm>

#include "compiler/compile.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {

/// The questions whose subjects begin with `topic`, when the program is compiled for the test device.
inline std::vector<compiler::Question> questions_on(std::string_view topic, ir::Program program) {
  compiler::Choices choices;
  compiler::Target target = runtime::target_of(test_device().info());
  target.choices = &choices;
  compiler::compile(std::move(program), target);
  std::erase_if(choices.asked, [&](const compiler::Question& each) { return !each.subject.starts_with(topic); });
  return choices.asked;
}

/// Sets of answers in which each option of each question is taken at least once. Without questions, the empty set.
inline std::vector<compiler::Answers> every_option(const std::vector<compiler::Question>& questions) {
  std::vector<compiler::Answers> sets(1);
  for (const compiler::Question& question : questions) {
    sets.resize(std::max(sets.size(), question.options.size()));
    for (std::size_t i = 0; i < question.options.size(); ++i) sets[i][question.subject] = question.options[i];
  }
  return sets;
}

}  // namespace reprise::testing
