#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "plan/builder.hpp"
#include "reprise/model.hpp"
#include "runtime/constant_store.hpp"
#include "runtime/kernel_store.hpp"

namespace reprise::runtime {

compiler::Target target_of(const DeviceInfo& device, bool allows_tf32 = false);
/// `target` with the user's choices of precision, for the programs of one model.
compiler::Target with_precision(compiler::Target target, const ModelOptions& options);

/// A program's kernels and constants on the device.
struct Resources {
  std::vector<Function> functions;  ///< One for each launch.
  Constants constants;
};

/// A plan whose programs are on the device. Any number of executors can be made from copies of it.
struct LoadedPlan {
  plan::Plan plan;
  std::map<plan::SegmentId, std::vector<Resources>> resources;  ///< For each of a segment's programs.
};

/// Puts the kernels and the weights of one builder's programs on a device, each only once. Safe from several threads.
class Loader {
 public:
  /// The programs' weights may lie in `files`. With `stored`, they are that model's programs.
  Loader(Device device, plan::Builder& builder, std::filesystem::path cache_dir = {}, onnx::MappedFiles files = {},
         const plan::StoredModel* stored = nullptr);

  /// Traffic that keeps making new plans must not fill memory with kernels. So past this many, the loader forgets them
  /// all, and those that no plan uses are unloaded.
  static constexpr std::size_t kMostKernels = 4096;
  void set_most_kernels(std::size_t most) { most_kernels_ = most; }

  const Device& device() const { return device_; }
  const CompileOptions& compile_options() const { return kernels_.options(); }

  /// Drops from `program` what only loading needs; if it throws, `program` is lost. On a thread that is cancelled, it
  /// throws Cancelled at once, and the kernels that were being compiled serve a later call.
  Resources load(plan::Program& program);
  /// Loads many plans at once, which is much faster than one by one.
  std::vector<LoadedPlan> load(std::vector<plan::Plan> plans, Steps& steps);
  /// For a schedule whose kernels are loaded elsewhere.
  Constants load_constants(const compiler::Schedule& schedule);

  /// The number of kernels loaded so far. It does not wait for a compilation.
  std::size_t function_count() const { return function_count_; }
  /// The device memory that the plans' constants now take.
  std::size_t weight_bytes() const;

 private:
  using LoadKernels = std::function<void(const plan::Sources&)>;
  std::vector<Resources> load_now(std::span<plan::Program* const> programs, const LoadKernels& load_kernels);

  void bound_kernels(std::span<plan::Program* const> programs);

  Device device_;
  plan::Builder& builder_;
  onnx::MappedFiles files_;
  const plan::StoredModel* stored_;
  mutable std::mutex mutex_;
  KernelStore kernels_;
  std::atomic<std::size_t> function_count_ = 0;
  std::size_t most_kernels_ = kMostKernels;
  std::size_t forgotten_ = 0;
  ConstantStore constants_{device_};
  BackgroundJobs jobs_;  ///< Last, because they use the rest.
};

}  // namespace reprise::runtime
