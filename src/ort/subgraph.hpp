#pragma once

#include "ort/active_runs.hpp"
#include "ort/device_context.hpp"
#include "ort/options.hpp"
#include "runtime/session.hpp"

namespace reprise::ort {

/// A fused node. Concurrent runs each get a session, and share the kernels and the weights.
class Subgraph : public OrtNodeComputeInfo {
 public:
  /// `context` is null for host tensors.
  Subgraph(const Device& device, onnx::Model model, const Options& options, bool uses_graphs,
           std::shared_ptr<DeviceContext> context, const ActiveRuns& runs);

 private:
  void compute(Ort::KernelContext call);
  std::list<runtime::Session> take_session();

  std::shared_ptr<runtime::LoadedModel> model_;
  bool uses_graphs_;
  std::shared_ptr<DeviceContext> context_;
  const ActiveRuns& runs_;
  std::optional<TuneOptions> tuning_;
  std::once_flag tuned_;
  std::mutex mutex_;
  std::list<runtime::Session> idle_;  ///< The most recently used first, because it is the likeliest to have the plan.
};

}  // namespace reprise::ort
