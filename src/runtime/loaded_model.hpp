#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "compiler/kernel_library.hpp"
#include "onnx/model.hpp"
#include "ops/lower.hpp"
#include "reprise/model.hpp"
#include "reprise/module.hpp"

namespace reprise::runtime {

compiler::Target target_of(const DeviceInfo& device);

/// A schedule whose kernels and constants are on the device.
struct LoadedSchedule {
  compiler::Schedule schedule;
  std::vector<compiler::KernelCall> calls;
  std::vector<Function> functions;                            ///< One for each launch.
  std::map<std::size_t, std::shared_ptr<Memory>> constants;  ///< By buffer.
  std::vector<std::size_t> fixed_inputs;                      ///< Their values are part of the schedule.
  std::vector<std::string> node_names;
};

/// What a model's plans share. Safe to use from several threads.
class LoadedModel {
 public:
  LoadedModel(Device device, onnx::Model model);

  const Device& device() const { return device_; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }

  LoadedSchedule load(const std::vector<ops::InputSignature>& signature);

 private:
  void load_kernels(LoadedSchedule& loaded);
  void load_constants(LoadedSchedule& loaded);

  Device device_;
  onnx::Model model_;
  compiler::Target target_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;

  std::mutex mutex_;
  compiler::KernelLibrary library_;
  std::map<std::string, Function> functions_;
  /// Plans own them: many depend on a shape, and would otherwise pile up.
  std::map<Digest, std::weak_ptr<Memory>> constants_;
};

}  // namespace reprise::runtime
