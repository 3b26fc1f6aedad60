#pragma once

#include "onnx/model.hpp"
#include "reprise/model.hpp"
#include "runtime/loader.hpp"
#include "runtime/tuning/store.hpp"

namespace reprise::runtime {

/// What stands behind a Model: all that its sessions and plans share.
struct LoadedModel {
  LoadedModel(const Device& device, onnx::Model source, const ModelOptions& options = {});

  const Device& device() const { return loader.device(); }

  const onnx::Model model;
  const std::vector<TensorInfo> inputs;
  const std::vector<TensorInfo> outputs;
  const TuningStore tuning;
  plan::Builder builder;
  Loader loader;
};

}  // namespace reprise::runtime
