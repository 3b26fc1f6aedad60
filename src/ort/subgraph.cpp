#include "ort/subgraph.hpp"

#include "runtime/tuning/tuner.hpp"

namespace reprise::ort {

Subgraph::Subgraph(const Device& device, onnx::Model model, const Options& options, bool uses_graphs,
                   std::shared_ptr<DeviceContext> context, const ActiveRuns& runs)
    : OrtNodeComputeInfo{},
      model_{std::make_shared<runtime::LoadedModel>(device, std::move(model), options.model)},
      uses_graphs_{uses_graphs},
      context_{std::move(context)},
      runs_{runs} {
  if (options.tunes && model_->loader.answers().empty()) tuning_ = options.tuning;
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

std::list<Worker> Subgraph::take_worker() {
  std::list<Worker> one;
  if (const std::scoped_lock lock{mutex_}; !idle_.empty()) one.splice(one.begin(), idle_, idle_.begin());
  if (one.empty()) one.emplace_back(model_, uses_graphs_);
  return one;
}

void Subgraph::compute(Ort::KernelContext call) {
  if (model_->outputs.empty()) return;
  const CancellationScope scope{[this] { return runs_.is_terminated(); }};
  // A worker whose run has failed goes back too: its plans are still good.
  struct Loan {
    Subgraph& owner;
    std::list<Worker> one;
    ~Loan() {
      const std::scoped_lock lock{owner.mutex_};
      owner.idle_.splice(owner.idle_.begin(), one);
    }
  } loan{*this, take_worker()};
  Worker& worker = loan.one.front();
  if (tuning_)
    std::call_once(tuned_, [&] { runtime::tune(model_, worker.fetch_inputs(call, context_.get()), *tuning_); });
  if (context_) {
    worker.run_on_device_tensors(call, *context_);
  } else {
    worker.run_on_host_tensors(call);
  }
}

}  // namespace reprise::ort
