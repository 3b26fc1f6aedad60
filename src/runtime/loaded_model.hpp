#pragma once

#include "onnx/model.hpp"
#include "reprise/model.hpp"
#include "runtime/schedule_loader.hpp"

namespace reprise::runtime {

/// What a model's plans share.
struct LoadedModel {
  LoadedModel(const Device& device, onnx::Model source);

  const onnx::Model model;
  const std::vector<TensorInfo> inputs;
  const std::vector<TensorInfo> outputs;
  ScheduleLoader loader;
};

}  // namespace reprise::runtime
