#pragma once

#include "onnx/model.hpp"
#include "reprise/model.hpp"
#include "runtime/loader.hpp"
#include "runtime/tuning/store.hpp"

namespace reprise::runtime {

/// What a model's plans share.
struct LoadedModel {
  LoadedModel(const Device& device, onnx::Model source, const ModelOptions& options = {});

  const onnx::Model model;
  const std::vector<TensorInfo> inputs;
  const std::vector<TensorInfo> outputs;
  const TuningStore tuning;
  ScheduleLoader loader;
};

}  // namespace reprise::runtime
