#pragma once

#include "cli/commands.hpp"
#include "plan/plan.hpp"

namespace reprise::cli {

/// The command line's model, and plans of it that still have their kernel source.
struct BuiltPlan {
  onnx::Model model;
  std::string target;
  compiler::Answers answers;  ///< What --choose and the tuning results say.
  bool is_range = false;
  std::vector<plan::Plan> plans;  ///< One, or those of the range from the smallest shapes up.

  const std::string& answer_to(const compiler::Question& question) const {
    return question.options[compiler::place_of_answer(question, answers)];
  }
};

/// Builds the plan for --arch, or else for the device, up to its first cut. With --arch that needs no device. With
/// `follow_cuts`, a model that has a cut is run once in a Session, and the plan gets the branches that the run took.
/// For a range, it builds the plans that Session::run would use, each up to its first cut.
BuiltPlan build_plan(const Options& options, bool follow_cuts);

/// The device, unless --arch stands in for it.
std::optional<Device> device_unless_arch(const Options& options);

/// The If and Loop nodes of a segment that the device tests.
std::vector<std::string> conditionals_of(const plan::Plan& plan, const plan::Segment& segment);

}  // namespace reprise::cli
