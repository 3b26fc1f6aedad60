#include "ort/subgraph.hpp"

#include <fmt/core.h>

#include <numeric>

#include "ort/graph_reader.hpp"

namespace reprise::ort {
namespace {

/// Where each of a node's values stands among those of the fused node that holds it.
std::vector<std::size_t> places_in(const Values& fused, const Values& own, std::size_t count) {
  std::vector<std::size_t> places;
  for (const Ort::ConstValueInfo& value : own) {
    const auto found = std::ranges::find(fused, value.GetName(), [](const auto& each) { return each.GetName(); });
    if (found != fused.end()) places.push_back(found - fused.begin());
  }
  if (places.size() != count || own.size() != count)
    fail(ErrorCode::invalid_model, "an EPContext node must keep the inputs and outputs that it was compiled with");
  return places;
}

/// The precision was settled when it was compiled, so a session may keep the options that did so.
std::shared_ptr<runtime::LoadedModel> load(const Subgraph::Host& host, plan::StoredModel model) {
  const ModelOptions& given = host.options.model;
  return std::make_shared<runtime::LoadedModel>(host.device,
                                                std::make_shared<const plan::StoredModel>(std::move(model)),
                                                ModelOptions{.cache_dir = given.cache_dir, .limits = given.limits});
}

}  // namespace

Subgraph::Subgraph(Host host, onnx::Model model, const Ort::ConstGraph& graph)
    : OrtNodeComputeInfo{},
      optional_inputs_{model, graph, host.context == nullptr},
      model_{std::make_shared<runtime::LoadedModel>(host.device, std::move(model), host.options.model)},
      output_places_(model_->outputs.size()),
      uses_graphs_{host.uses_graphs},
      context_{std::move(host.context)},
      runs_{host.runs},
      say_{std::move(host.say)} {
  std::iota(output_places_.begin(), output_places_.end(), 0);
  if (host.options.tunes && model_->builder.answers().empty()) tuning_ = host.options.tuning;
  set_callbacks();
}

Subgraph::Subgraph(Host host, plan::StoredModel model, const Ort::ConstNode& node, const Ort::ConstNode& fused)
    : OrtNodeComputeInfo{},
      optional_inputs_{places_in(fused.GetInputs(), values_read_by(node), model.ends.graph.inputs.size())},
      model_{load(host, std::move(model))},
      output_places_{places_in(fused.GetOutputs(), outputs_of(node), model_->outputs.size())},
      uses_graphs_{host.uses_graphs},
      context_{std::move(host.context)},
      runs_{host.runs},
      say_{std::move(host.say)} {
  set_callbacks();
}

void Subgraph::set_callbacks() {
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
  ComputeCall compute_call{call, optional_inputs_.arrange(call, loan.one.front()), output_places_, context_.get(),
                           loan.one.front()};
  if (tuning_ || ranges_) std::call_once(prepared_, [&] { prepare_in_first_run(compute_call, loan.one.front()); });
  compute_call.run();
}

}  // namespace reprise::ort
