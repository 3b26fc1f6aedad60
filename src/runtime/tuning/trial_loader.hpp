#pragma once

#include "runtime/tuning/backlog.hpp"
#include "runtime/tuning/trial_kernels.hpp"

namespace reprise::runtime {

/// Loads a model's programs under many sets of answers. The weights are those of the model's own loader.
class TrialLoader {
 public:
  explicit TrialLoader(ScheduleLoader& loader);

  /// Adds the program's questions to `choices`.
  LoadedSchedule load(const ir::Program& program, compiler::Choices& choices);
  /// Compiles the programs seen so far under each set, on all cores. What fails is left for `load` to report.
  void prepare(const std::vector<compiler::Answers>& sets);
  /// Has their kernels compiled in the background, unless that would slow the device.
  void foresee(const std::vector<compiler::Answers>& sets);
  /// The coarsest rounding in those programs.
  int significant_bits() const;

 private:
  struct Compiled {
    compiler::Schedule schedule;
    std::vector<compiler::Question> asked;
  };
  using Key = std::pair<const ir::Program*, compiler::Answers>;

  Compiled compile(const Key& key) const;
  /// The schedules of those that do not fail, with their kernels compiled or under way.
  std::map<Key, Compiled> compile_all(const std::vector<Key>& keys, std::size_t most_threads);
  std::vector<Key> keys_for(std::span<const compiler::Answers> sets) const;

  ScheduleLoader& loader_;
  std::map<Digest, ir::Program> programs_;
  std::map<Key, Compiled> prepared_;
  TrialKernels kernels_;
  Backlog backlog_;  ///< Its jobs use all the above.
};

}  // namespace reprise::runtime
