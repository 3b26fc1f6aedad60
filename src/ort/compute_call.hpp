#pragma once

#include "ort/device_context.hpp"
#include "runtime/session.hpp"

namespace reprise::ort {

/// One call of a fused node: it hands ONNX Runtime's tensors to a session.
class ComputeCall {
 public:
  /// `values` are the call's inputs, in the session's order. `context` is null if the provider takes host tensors.
  ComputeCall(Ort::KernelContext call, const std::vector<Ort::ConstValue>& values,
              std::span<const std::size_t> output_places, DeviceContext* context, runtime::Session& session);
  ComputeCall(const ComputeCall&) = delete;
  ComputeCall& operator=(const ComputeCall&) = delete;

  void tune(const TuneOptions& options) { session_.tune(stream_, inputs_, options); }
  /// By name. Those that were in host memory are views.
  Tensors inputs_on_host() const;
  void run() { context_ != nullptr ? run_on_device_tensors() : run_on_host_tensors(); }

 private:
  void run_on_host_tensors();
  void run_on_device_tensors();
  std::span<std::byte> output_like(std::size_t place, const DeviceTensor& result);
  bool is_shared(plan::Link link);

  Ort::KernelContext call_;
  std::span<const std::size_t> output_places_;  ///< In the call, of each of the model's outputs.
  DeviceContext* context_;
  runtime::Session& session_;
  Stream stream_;
  std::vector<Tensor> on_host_;
  std::vector<DeviceTensor> on_device_;
  std::vector<runtime::TensorRef> inputs_;  ///< Points into the two above.
};

}  // namespace reprise::ort
