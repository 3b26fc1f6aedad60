#include "compiler/schedule/choices.hpp"

#include <algorithm>

namespace reprise::compiler {

std::size_t place_of_answer(const Question& question, const Answers& answers) {
  const auto answer = answers.find(question.subject);
  if (answer == answers.end()) return 0;
  const auto option = std::ranges::find(question.options, answer->second);
  return option == question.options.end() ? 0 : option - question.options.begin();
}

std::size_t choose(const Target& target, Question question) {
  if (target.choices == nullptr || question.options.size() < 2) return 0;
  Choices& choices = *target.choices;
  const std::size_t place = place_of_answer(question, choices.answers);
  choices.taken[question.subject] = question.options[place];
  if (std::ranges::count(choices.asked, question.subject, &Question::subject) == 0)
    choices.asked.push_back(std::move(question));
  return place;
}

}  // namespace reprise::compiler
