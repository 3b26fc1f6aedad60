#pragma once

#include <mutex>

#include "onnx/model.hpp"
#include "reprise/session.hpp"
#include "runtime/loader.hpp"
#include "runtime/tuning/store.hpp"

namespace reprise::runtime {

std::vector<TensorInfo> describe(const std::vector<onnx::ValueInfo>& values);

/// What stands behind a Model: all that its sessions and plans share.
struct LoadedModel {
 private:
  /// What a model shares with its variants.
  struct Shared {
    Shared(const Device& device, const onnx::Model& model, const ModelOptions& options,
           std::shared_ptr<const plan::StoredModel> compiled = {});

    const std::shared_ptr<const plan::StoredModel> stored;
    const TuningStore tuning;
    plan::Builder builder;
    Loader loader;
  };

  LoadedModel(onnx::Model source, std::shared_ptr<Shared> shared);

 public:
  LoadedModel(const Device& device, onnx::Model source, const ModelOptions& options = {});
  /// Throws if it was compiled for another device.
  LoadedModel(const Device& device, const std::shared_ptr<const plan::StoredModel>& compiled,
              const ModelOptions& options = {});

  /// The variant of `model` that must be given these optional inputs: see onnx::with_inputs. It has the same kernels
  /// and weights, and keeps `model` alive. Without names it is `model`.
  static std::shared_ptr<LoadedModel> with_inputs(const std::shared_ptr<LoadedModel>& model,
                                                  const std::vector<std::string>& names);

  const Device& device() const { return loader.device(); }
  /// Null unless the model was compiled ahead. Then `model` has only its inputs and outputs, and `builder` is idle.
  const plan::StoredModel* stored() const { return shared_->stored.get(); }
  /// For work that takes the ONNX model. `what` names it in the error.
  void require_source(std::string_view what) const;

  const onnx::Model model;
  const std::vector<TensorInfo> inputs = describe(model.graph.inputs);
  const std::vector<TensorInfo> optional_inputs = describe(model.graph.optional_inputs);
  const std::vector<TensorInfo> outputs = describe(model.graph.outputs);

 private:
  std::shared_ptr<Shared> shared_;  ///< After `model`, whose weights its background jobs read.
  std::mutex mutex_;
  std::map<std::vector<std::string>, std::unique_ptr<LoadedModel>> variants_;

 public:
  const TuningStore& tuning = shared_->tuning;
  plan::Builder& builder = shared_->builder;
  Loader& loader = shared_->loader;
  /// In a variant: the initializers that its new inputs had.
  Tensors defaults;
};

}  // namespace reprise::runtime
