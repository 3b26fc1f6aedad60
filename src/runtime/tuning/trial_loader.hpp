#pragma once

#include "runtime/schedule_loader.hpp"

namespace reprise::runtime {

/// Loads a model's programs under many sets of answers. Every kernel is as a first plan would have it, and is compiled
/// once. The weights are those of the model's own loader.
class TrialLoader {
 public:
  explicit TrialLoader(ScheduleLoader& loader) : loader_{loader} {}

  /// Adds the program's questions to `choices`.
  LoadedSchedule load(const ir::Program& program, compiler::Choices& choices);
  /// Compiles the programs seen so far under each set, on all cores. What fails is left for `load` to report.
  void prepare(const std::vector<compiler::Answers>& sets);
  /// The coarsest rounding in those programs.
  int significant_bits() const;

 private:
  struct Compiled {
    compiler::Schedule schedule;
    std::vector<compiler::Question> asked;
    std::vector<Digest> kernels;  ///< One for each launch.
  };
  struct Ready {
    Function function;
    compiler::KernelCall call;
  };
  using Key = std::pair<Digest, compiler::Answers>;

  Compiled compile(const Key& key) const;
  /// Gives the first failure, having compiled all that it could.
  std::exception_ptr compile_kernels(const std::vector<const Compiled*>& trials);

  ScheduleLoader& loader_;
  std::map<Digest, ir::Program> programs_;
  std::map<Key, Compiled> prepared_;
  std::map<Digest, Ready> kernels_;
};

}  // namespace reprise::runtime
