#pragma once

#include "ort/active_runs.hpp"
#include "ort/options.hpp"
#include "ort/worker.hpp"

namespace reprise::ort {

/// A fused node. Runs at the same time each get a worker, and share the kernels and the weights.
class Subgraph : public OrtNodeComputeInfo {
 public:
  /// `context` is null for host tensors.
  Subgraph(const Device& device, onnx::Model model, const Options& options, bool uses_graphs,
           std::shared_ptr<DeviceContext> context, const ActiveRuns& runs);

 private:
  void compute(Ort::KernelContext call);
  std::list<Worker> take_worker();

  std::shared_ptr<runtime::LoadedModel> model_;
  bool uses_graphs_;
  std::shared_ptr<DeviceContext> context_;
  const ActiveRuns& runs_;
  std::optional<TuneOptions> tuning_;
  std::once_flag tuned_;
  std::mutex mutex_;
  std::list<Worker> idle_;  ///< The last used first, since it has the plans.
};

}  // namespace reprise::ort
