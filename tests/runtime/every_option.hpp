#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>

#include "runtime/compile_options.hpp"
#include "runtime/options.hpp"

namespace reprise::testing {

using Case = std::function<std::vector<ir::Value>(Programs&, const Size& size)>;

/// Runs a program with each option that its kernels offer, and compares with the host's evaluator.
class EveryOption : public ::testing::Test {
 protected:
  /// Options for large work then come at sizes that a posed device runs quickly.
  void shrink_device() { target_.compute_units = 1; }

  /// `sizes` is one size, or the two ends of a symbol's range. Gives the names of the options, joined.
  std::string check(const Case& build, const std::vector<std::int64_t>& sizes, double tolerance) {
    Programs p;
    const ir::Program program = p.with_outputs(build(p, p.symbol(sizes.front(), sizes.back())));
    const auto schedule_with = [&](compiler::Choices& choices) {
      target_.choices = &choices;
      return compiler::compile(program, target_);
    };
    compiler::Choices defaults;
    std::vector<LoadedProgram> variants(1);
    variants[0].schedule = schedule_with(defaults);
    const std::vector<compiler::Answers> answers = every_option(defaults.asked);
    for (std::size_t place = 1; place < answers.size(); ++place) {
      compiler::Choices forced;
      forced.answers = answers[place];
      variants.emplace_back().schedule = schedule_with(forced);
    }
    load(variants);
    const std::vector<Sample> samples = samples_of(p, program);
    std::string names;
    for (const LoadedProgram& variant : variants) {
      std::string name;
      for (const auto& [subject, option] : variant.schedule.launches[0].work.choices)
        name += fmt::format("{}: {}\n", subject, option);
      SCOPED_TRACE(name);
      expect_results(variant, samples, tolerance);
      names += name;
    }
    return names;
  }

  compiler::Target target_ = runtime::target_of(test_device().info());

 private:
  /// In few units: compiling is what takes the time.
  void load(std::vector<LoadedProgram>& variants) const {
    compiler::Schedule all;
    for (const LoadedProgram& variant : variants)
      all.launches.insert(all.launches.end(), variant.schedule.launches.begin(), variant.schedule.launches.end());
    const auto [calls, units] = compiler::KernelLibrary{target_}.link(all);
    std::map<std::string, Module> module_of;
    for (const compiler::TranslationUnit& unit : units) {
      const Module module = Module::compile(test_device(), unit.source, runtime::model_compile_options());
      for (const std::string& name : unit.functions) module_of.emplace(name, module);
    }
    ProgramLoader loader{test_device()};
    auto call = calls.begin();
    for (LoadedProgram& variant : variants) {
      for (std::size_t i = 0; i < variant.schedule.launches.size(); ++i, ++call) {
        variant.calls.push_back(*call);
        variant.functions.push_back(module_of.at(call->function).function(call->function));
      }
      loader.load_constants(variant);
    }
  }
};

inline bool has(const std::string& names, std::string_view word) { return names.find(word) != std::string::npos; }

}  // namespace reprise::testing
