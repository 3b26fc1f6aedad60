#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "compiler/codegen/kernel_library.hpp"
#include "compiler/general/history.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/background_jobs.hpp"
#include "onnx/model.hpp"
#include "reprise/module.hpp"
#include "runtime/constant_store.hpp"

namespace reprise::runtime {

compiler::Target target_of(const DeviceInfo& device);

/// Into how many units to divide kernels, for the shortest compilation.
std::size_t unit_count(const DeviceInfo& device);

/// A schedule whose kernels and constants are on the device.
struct LoadedSchedule {
  compiler::Schedule schedule;  ///< Without kernel text; its program has only the ends' types and shapes.
  std::vector<compiler::KernelCall> calls;
  std::vector<Function> functions;  ///< One for each launch.
  Constants constants;
  double seconds = 0;  ///< Roughly what a run takes.
};

/// Compiles one model's programs for one device, and lets them share kernels and weights. Safe to use from several
/// threads.
class ScheduleLoader {
 public:
  /// The programs' weights may lie in `files`.
  explicit ScheduleLoader(Device device, bool allows_tf32 = false, compiler::Answers answers = {},
                          std::filesystem::path cache_dir = {}, onnx::MappedFiles files = {});

  const Device& device() const { return device_; }
  const CompileOptions& compile_options() const { return compile_options_; }
  /// A thread that is cancelled returns at once, and the kernels that were being compiled serve a later call.
  LoadedSchedule load(ir::Program program);
  /// The kernels compiled so far.
  std::size_t function_count() const;
  /// The device memory that the plans' constants now take.
  std::size_t weight_bytes() const;

  /// Its `choices` are the loader's own: replace them before compiling with it.
  const compiler::Target& target() const { return target_; }
  compiler::Answers answers() const;
  /// Later programs are compiled with these, and as if none had come before.
  void settle(compiler::Answers answers);
  /// Gives its constants to a schedule that was compiled elsewhere.
  void share_constants(LoadedSchedule& loaded);

 private:
  LoadedSchedule compile_and_upload(ir::Program program);
  void compile(const std::vector<compiler::TranslationUnit>& units);

  Device device_;
  onnx::MappedFiles files_;
  CompileOptions compile_options_;
  compiler::Choices choices_;
  compiler::Target target_;
  mutable std::mutex mutex_;
  compiler::History history_;
  compiler::KernelLibrary library_;
  std::map<std::string, Function> functions_;
  ConstantStore constants_{device_};
  BackgroundJobs jobs_;  ///< Last, since they use the rest.
};

}  // namespace reprise::runtime
