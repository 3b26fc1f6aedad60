#include "ort/subgraph.hpp"

#include "ort/compute_call.hpp"

namespace reprise::ort {

Subgraph::Subgraph(const Device& device, onnx::Model model, const Options& options, bool uses_graphs,
                   std::shared_ptr<DeviceContext> context, const ActiveRuns& runs)
    : OrtNodeComputeInfo{},
      model_{std::make_shared<runtime::LoadedModel>(device, std::move(model), options.model)},
      uses_graphs_{uses_graphs},
      context_{std::move(context)},
      runs_{runs} {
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
  if (one.empty())
    one.emplace_back(model_, SessionOptions{.use_graphs = uses_graphs_}, runtime::Session::Inputs::trusted);
  return one;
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
  ComputeCall compute_call{call, context_.get(), loan.one.front()};
  if (tuning_) std::call_once(tuned_, [&] { compute_call.tune(*tuning_); });
  compute_call.run();
}

}  // namespace reprise::ort
