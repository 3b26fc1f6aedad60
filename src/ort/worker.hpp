#pragma once

#include "ort/device_context.hpp"
#include "runtime/plan_cache.hpp"

namespace reprise::ort {

/// Plans and memory for one run at a time of one fused node.
class Worker {
 public:
  Worker(std::shared_ptr<runtime::LoadedModel> model, bool uses_graphs);

  void run_on_host_tensors(Ort::KernelContext call);
  void run_on_device_tensors(Ort::KernelContext call, DeviceContext& context);
  /// The call's inputs, in host memory. `context` is null if they are there already.
  std::vector<ops::InputSignature> fetch_inputs(Ort::KernelContext call, DeviceContext* context) const;

 private:
  Stream stream_of(Ort::KernelContext call, DeviceContext& context) const;
  runtime::BoundPlan& plan_for(Ort::KernelContext call, const Stream& stream, HostCopies& known);

  std::shared_ptr<runtime::LoadedModel> model_;
  bool uses_graphs_;
  Stream stream_;
  std::shared_ptr<runtime::Workspace> workspace_;
  runtime::PlanCache plans_;
  std::vector<bool> decides_;  ///< Of each input: some plan depends on its value.
};

}  // namespace reprise::ort
