#pragma once

#include <condition_variable>

#include "runtime/loaded_model.hpp"

namespace reprise::runtime {

/// The kernels of many schedules, each compiled once, with every integer baked in as a first plan would have it.
class TrialKernels {
 public:
  explicit TrialKernels(const LoadedModel& model)
      : device_{model.device()}, target_{model.builder.target()}, options_{model.loader.compile_options()} {}

  /// Compiles those that no call has begun. Safe from any thread, and leaves the driver alone, so that it does not
  /// hold up a launch. Gives the first failure; the next call tries those kernels again.
  std::exception_ptr compile(const std::vector<const compiler::Schedule*>& schedules, std::size_t most_units);
  /// Sets the program's calls and returns their functions, compiling or waiting as needed. For one thread at a time.
  std::vector<Function> load(plan::Program& program);

 private:
  /// One compiled translation unit.
  struct Code {
    std::vector<std::byte> image;
    std::optional<Module> module;
  };
  struct Entry {
    std::shared_ptr<Code> code;  ///< Null while it is being compiled.
    compiler::KernelCall call;
    std::optional<Function> function;
  };

  /// Null if the kernel has failed to compile.
  Entry* await(const Digest& key);

  Device device_;
  compiler::Target target_;
  CompileOptions options_;
  std::mutex mutex_;
  std::condition_variable compiled_;
  std::map<Digest, Entry> entries_;
};

}  // namespace reprise::runtime
