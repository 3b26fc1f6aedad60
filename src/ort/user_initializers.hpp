#pragma once

#include <map>
#include <set>
#include <string>

#include "ort/api.hpp"
#include "reprise/tensor.hpp"

namespace reprise::ort {

/// The values that SessionOptions::AddInitializer puts in the place of a model's constants.
///
/// ONNX Runtime shows a provider the model's own, and the options have no getter. But they refuse a name that they have
/// already, and a session made with them gives the user's value for a constant of that name.
class UserInitializers {
 public:
  UserInitializers(const OrtSessionOptions* options, bool has_device_tensors);

  /// Looks for the constants that the graph's nodes read, those of their subgraphs included.
  void look_in(const Ort::ConstGraph& graph);
  /// Null if the user gave none. Throws if the value cannot reach us.
  const Tensor* find(const std::string& name) const;
  /// The name of a value that is in device memory, or empty.
  const std::string& on_device() const { return on_device_; }

 private:
  using Types = std::map<std::string, ONNXTensorElementDataType>;

  bool was_given(const std::string& name);
  void collect(const Ort::ConstGraph& graph, Types& given);
  void fetch(const Types& given);

  Ort::SessionOptions options_;
  Ort::SessionOptions tried_;  ///< With every name that was asked about.
  bool has_device_tensors_;
  std::set<std::string> asked_;
  std::map<std::string, Tensor> values_;
  std::map<std::string, std::string> failures_;
  std::string on_device_;
};

}  // namespace reprise::ort
