#pragma once

#include "runtime/tuning/backlog.hpp"
#include "runtime/tuning/trial_kernels.hpp"

namespace reprise::runtime {

/// Compiles and loads a model's programs under many sets of answers. The weights are those of the model's own loader.
class TrialLoader {
 public:
  explicit TrialLoader(LoadedModel& model);

  /// These two stand in for the model's builder and loader. The program gets its kernel calls when it is loaded.
  plan::Program compile(const ir::Program& program, const compiler::Answers& answers);
  Resources load(plan::Program& program);
  /// Compiles the programs seen so far under each set, on all cores. What fails is left for `load` to report.
  void prepare(const std::vector<compiler::Answers>& sets);
  /// Has their kernels compiled in the background, unless that would slow the device.
  void foresee(const std::vector<compiler::Answers>& sets);
  /// The significand's width in the least precise type that those programs use.
  int significant_bits() const;

 private:
  using Key = std::pair<const ir::Program*, compiler::Answers>;

  plan::Program compile(const Key& key) const;
  /// The programs that do not fail. Their kernels are compiled, or another thread is compiling them.
  std::map<Key, plan::Program> compile_all(const std::vector<Key>& keys, std::size_t most_threads);
  std::vector<Key> keys_for(std::span<const compiler::Answers> sets) const;

  LoadedModel& model_;
  std::map<Digest, ir::Program> programs_;
  std::map<Key, plan::Program> prepared_;
  TrialKernels kernels_;
  Backlog backlog_;  ///< Its jobs use all the above.
};

}  // namespace reprise::runtime
