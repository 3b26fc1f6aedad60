#pragma once

#include <map>
#include <mutex>

#include "plan/builder.hpp"
#include "reprise/module.hpp"
#include "runtime/constant_store.hpp"

namespace reprise::runtime {

compiler::Target target_of(const DeviceInfo& device, bool allows_tf32 = false);

/// Over how many translation units to spread kernels, for the shortest compilation.
std::size_t translation_unit_count(const DeviceInfo& device);

/// A program's kernels and constants on the device.
struct Resources {
  std::vector<Function> functions;  ///< One for each launch.
  Constants constants;
};

/// Puts the kernels and the weights of one builder's programs on a device, each only once. Safe from several threads.
class Loader {
 public:
  /// The programs' weights may lie in `files`.
  Loader(Device device, plan::Builder& builder, std::filesystem::path cache_dir = {}, onnx::MappedFiles files = {});

  const Device& device() const { return device_; }
  const CompileOptions& compile_options() const { return compile_options_; }

  /// Drops from `program` what only loading needs; if it throws, `program` is lost. On a thread that is cancelled, it
  /// throws Cancelled at once, and the kernels that were being compiled serve a later call.
  Resources load(plan::Program& program);
  /// For a schedule whose kernels are loaded elsewhere.
  Constants load_constants(const compiler::Schedule& schedule);

  /// The number of kernels loaded so far.
  std::size_t function_count() const;
  /// The device memory that the plans' constants now take.
  std::size_t weight_bytes() const;

 private:
  Resources load_now(const plan::Program& program);
  void load_kernels(const plan::Sources& sources);

  Device device_;
  plan::Builder& builder_;
  onnx::MappedFiles files_;
  CompileOptions compile_options_;
  mutable std::mutex mutex_;
  std::map<std::string, Function> functions_;
  ConstantStore constants_{device_};
  BackgroundJobs jobs_;  ///< Last, because they use the rest.
};

}  // namespace reprise::runtime
