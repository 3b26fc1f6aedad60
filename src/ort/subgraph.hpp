#pragma once

#include "ort/active_runs.hpp"
#include "ort/compute_call.hpp"
#include "ort/optional_inputs.hpp"
#include "ort/options.hpp"
#include "runtime/session.hpp"

namespace reprise::ort {

/// A fused node. Concurrent runs each get a session, and share the plans, the kernels and the weights.
class Subgraph : public OrtNodeComputeInfo {
 public:
  using Say = std::function<void(OrtLoggingLevel level, const std::string& message)>;

  /// What a provider gives each of its nodes.
  struct Host {
    const Device& device;
    const Options& options;
    bool uses_graphs;
    std::shared_ptr<DeviceContext> context;  ///< Null for host tensors.
    const ActiveRuns& runs;
    Say say;
  };

  /// `model` is what was read from `graph`.
  Subgraph(Host host, onnx::Model model, const Ort::ConstGraph& graph);
  /// `fused` holds only `node`, from which the model was read.
  Subgraph(Host host, plan::StoredModel model, const Ort::ConstNode& node, const Ort::ConstNode& fused);

  /// Warms up now. If that needs samples or must follow tuning, the first run does it, with its inputs as the samples.
  void warm_up(ShapeRanges ranges);

 private:
  void set_callbacks();
  void compute(Ort::KernelContext call);
  std::list<runtime::Session> take_session();
  void prepare_in_first_run(ComputeCall& call, runtime::Session& session);
  void warm_up(runtime::Session& session, const ShapeRanges& ranges, Tensors samples);

  OptionalInputs optional_inputs_;
  std::shared_ptr<runtime::LoadedModel> model_;
  std::vector<std::size_t> output_places_;
  bool uses_graphs_;
  std::shared_ptr<DeviceContext> context_;
  const ActiveRuns& runs_;
  Say say_;
  std::optional<TuneOptions> tuning_;
  std::optional<ShapeRanges> ranges_;  ///< Of a warm-up that waits for the first run.
  std::once_flag prepared_;
  std::shared_ptr<runtime::PlanShelf> shelf_ = std::make_shared<runtime::PlanShelf>();
  std::mutex mutex_;
  std::list<runtime::Session> idle_;  ///< The most recently used first, because it is the likeliest to have the plan.
};

}  // namespace reprise::ort
