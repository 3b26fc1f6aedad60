#include "ort/worker.hpp"

#include <set>
#include <utility>

#include "core/log.hpp"
#include "ort/graph_reader.hpp"
#include "reprise/session.hpp"
#include "runtime/device_copy.hpp"

namespace reprise::ort {
namespace {

std::vector<Tensor> inputs_of(Ort::KernelContext call) {
  std::vector<Tensor> inputs(call.GetInputCount());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = view_of(call.GetInput(i));
  return inputs;
}

std::vector<const Tensor*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> addresses(tensors.size());
  std::ranges::transform(tensors, addresses.begin(), [](const Tensor& tensor) { return &tensor; });
  return addresses;
}

std::vector<ops::InputSignature> signature_of(const std::vector<Tensor>& tensors) {
  std::vector<ops::InputSignature> signature;
  signature.reserve(tensors.size());
  for (const Tensor& tensor : tensors) signature.push_back({tensor.type(), tensor.shape(), tensor});
  return signature;
}

std::span<std::byte> output_like(Ort::KernelContext call, std::size_t place, const Tensor& result) {
  return {static_cast<std::byte*>(call.GetOutput(place, result.shape()).GetTensorMutableRawData()),
          result.bytes().size()};
}

/// A plan keeps such a tensor in pinned memory, even when its ends are on the device.
bool is_small(const Tensor& tensor) { return tensor.size() <= ops::kMaxShapeInput; }

/// ONNX Runtime's own MemcpyFromHost leaves its result in host memory, which saves a copy.
bool is_on_host(const Ort::ConstValue& value) { return place_of(value) == Place::host; }

}  // namespace

Worker::Worker(std::shared_ptr<runtime::LoadedModel> model, bool uses_graphs)
    : model_{std::move(model)},
      uses_graphs_{uses_graphs},
      stream_{model_->loader.device()},
      workspace_{std::make_shared<runtime::Workspace>(stream_.device(), std::vector<runtime::State::Link>{})},
      plans_{SessionOptions{}.max_plans},
      decides_(model_->inputs.size()) {}

void Worker::run_on_host_tensors(Ort::KernelContext call) {
  const std::vector<Tensor> inputs = inputs_of(call);
  runtime::BoundPlan* plan = plans_.fill(addresses_of(inputs));
  if (plan == nullptr) plan = &plans_.add(model_, workspace_, signature_of(inputs), {});
  plan->start(stream_, uses_graphs_);
  plan->wait();
  for (std::size_t place = 0; place < plan->outputs().size(); ++place) {
    const Tensor& result = plan->outputs()[place];
    std::ranges::copy(result.bytes(), output_like(call, place, result).begin());
  }
}

Stream Worker::stream_of(Ort::KernelContext call, DeviceContext& context) const {
  return context.find_stream(call.GetGPUComputeStream()).value_or(stream_);
}

/// Queues the copies of the inputs too. A small one whose value the host lacks is read back only if it may matter.
runtime::BoundPlan& Worker::plan_for(Ort::KernelContext call, const Stream& stream, HostCopies& known) {
  const std::vector<Tensor> given = inputs_of(call);
  std::vector<Tensor> inputs = given;
  std::set<std::size_t> unseen;
  const auto read_back = [&](std::size_t place) {
    log::debug("read-back of the input '{}'", model_->inputs[place].name);
    stream.download(device_bytes(given[place].bytes()), inputs[place].mutable_bytes());
  };
  for (std::size_t place = 0; place < given.size(); ++place) {
    if (!is_small(given[place]) || is_on_host(call.GetInput(place))) continue;
    inputs[place] = Tensor{given[place].type(), given[place].shape()};
    if (known.recall(given[place].bytes().data(), inputs[place].mutable_bytes())) continue;
    if (decides_[place]) {
      read_back(place);
    } else {
      unseen.insert(place);
    }
  }
  runtime::BoundPlan* plan = plans_.fill(addresses_of(inputs));
  if (plan == nullptr) {
    std::ranges::for_each(std::exchange(unseen, {}), read_back);
    plan = &plans_.add(model_, workspace_, signature_of(inputs), {.ends_on_device = true});
    for (std::size_t place = 0; place < given.size(); ++place)
      decides_[place] = decides_[place] || plan->fixes_input(place);
  }
  for (std::size_t place = 0; place < given.size(); ++place) {
    if (is_small(given[place]) && !unseen.contains(place)) continue;
    const Memory target = device_bytes(plan->inputs()[place].bytes());
    if (is_on_host(call.GetInput(place))) {
      stream.upload(given[place].bytes(), target);
    } else {
      runtime::queue_copy(stream, device_bytes(given[place].bytes()), target);
    }
  }
  return *plan;
}

void Worker::run_on_device_tensors(Ort::KernelContext call, DeviceContext& context) {
  const Stream stream = stream_of(call, context);
  HostCopies& known = context.host_copies();
  try {
    runtime::BoundPlan& plan = plan_for(call, stream, known);
    plan.start(stream, uses_graphs_);
    std::vector<std::span<std::byte>> outputs;
    for (const Tensor& result : plan.outputs()) {
      const std::span<std::byte> output = outputs.emplace_back(output_like(call, outputs.size(), result));
      known.forget(output.data(), output.size());
      runtime::queue_copy(stream, device_bytes(result.bytes()), device_bytes(output));
    }
    plan.wait();
    for (std::size_t place = 0; place < outputs.size(); ++place) {
      if (is_small(plan.outputs()[place])) known.note(outputs[place].data(), plan.outputs()[place].bytes());
    }
  } catch (...) {
    // ONNX Runtime is about to free what queued copies use.
    stream.wait();
    workspace_->status[0] = 0;
    throw;
  }
}

std::vector<ops::InputSignature> Worker::fetch_inputs(Ort::KernelContext call, DeviceContext* context) const {
  std::vector<Tensor> inputs = inputs_of(call);
  if (context == nullptr) return signature_of(inputs);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (is_on_host(call.GetInput(place))) continue;
    Tensor& input = inputs[place];
    const Memory source = device_bytes(input.bytes());
    input = Tensor{input.type(), input.shape()};
    stream_of(call, *context).download(source, input.mutable_bytes());
  }
  return signature_of(inputs);
}

}  // namespace reprise::ort
