#include "ort/subgraph.hpp"

#include <fmt/core.h>

namespace reprise::ort {

Subgraph::Subgraph(const Device& device, onnx::Model model, const Ort::ConstGraph& graph, const Options& options,
                   bool uses_graphs, std::shared_ptr<DeviceContext> context, const ActiveRuns& runs, Say say)
    : OrtNodeComputeInfo{},
      optional_inputs_{model, graph, context == nullptr},
      model_{std::make_shared<runtime::LoadedModel>(device, std::move(model), options.model)},
      uses_graphs_{uses_graphs},
      context_{std::move(context)},
      runs_{runs},
      say_{std::move(say)} {
  if (options.tunes && model_->builder.answers().empty()) tuning_ = options.tuning;
  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return guarded([&] { static_cast<Subgraph*>(self)->compute(Ort::KernelContext{call}); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

std::list<runtime::Session> Subgraph::take_session() {
  std::list<runtime::Session> one;
  if (const std::scoped_lock lock{mutex_}; !idle_.empty()) one.splice(one.begin(), idle_, idle_.begin());
  if (!one.empty()) return one;
  one.emplace_back(model_, SessionOptions{.use_graphs = uses_graphs_}, runtime::Session::Inputs::trusted, shelf_);
  one.front().log_waits_to([this](const std::string& message) { say_(ORT_LOGGING_LEVEL_INFO, message); });
  return one;
}

void Subgraph::warm_up(ShapeRanges ranges) {
  if (model_->outputs.empty()) return;
  idle_ = take_session();
  if (tuning_ || idle_.front().needs_samples(ranges)) {
    say_(ORT_LOGGING_LEVEL_INFO, "it warms up in its first run, with that run's inputs as samples");
    ranges_ = std::move(ranges);
    return;
  }
  // Graphs that are recorded in such a scope are cut into pieces, between which a run can be terminated.
  const CancellationScope scope{[] { return false; }};
  warm_up(idle_.front(), ranges, {});
}

void Subgraph::warm_up(runtime::Session& session, const ShapeRanges& ranges, Tensors samples) {
  const WarmUpReport report =
      session.warm_up(ranges, {.values = std::move(samples), .for_device_tensors = context_ != nullptr});
  say_(ORT_LOGGING_LEVEL_INFO, fmt::format("it is warmed up: {} plans and {} kernels in {:.2f} s", report.plans,
                                           report.compiled_kernels, report.duration.count()));
}

void Subgraph::prepare_in_first_run(ComputeCall& call, runtime::Session& session) {
  if (tuning_) call.tune(*tuning_);
  if (!ranges_) return;
  const bool is_open = std::ranges::any_of(model_->inputs, [](const TensorInfo& input) {
    return !input.has_rank || std::ranges::count(input.shape, -1) != 0;
  });
  if (ranges_->empty() && is_open) {
    say_(ORT_LOGGING_LEVEL_WARNING,
         "it is not warmed up: no range reaches its inputs, whose open extents have other names");
    return;
  }
  try {
    warm_up(session, *ranges_, call.inputs_on_host());
  } catch (const Error& error) {
    // The run may still succeed. If it too failed, every later run would try the warm-up again, and fail.
    say_(ORT_LOGGING_LEVEL_WARNING, fmt::format("it is not warmed up: {}", error.what()));
  }
}

void Subgraph::compute(Ort::KernelContext call) {
  if (model_->outputs.empty()) return;
  const CancellationScope scope{[this] { return runs_.is_terminated(); }};
  // A session whose run has failed goes back too: its plans are still good.
  struct Loan {
    Subgraph& owner;
    std::list<runtime::Session> one;
    ~Loan() {
      const std::scoped_lock lock{owner.mutex_};
      owner.idle_.splice(owner.idle_.begin(), one);
    }
  } loan{*this, take_session()};
  ComputeCall compute_call{call, optional_inputs_.arrange(call, loan.one.front()), context_.get(), loan.one.front()};
  if (tuning_ || ranges_) std::call_once(prepared_, [&] { prepare_in_first_run(compute_call, loan.one.front()); });
  compute_call.run();
}

}  // namespace reprise::ort
