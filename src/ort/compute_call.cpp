#include "ort/compute_call.hpp"

#include <algorithm>

#include "ort/graph_reader.hpp"
#include "runtime/device_copy.hpp"

namespace reprise::ort {

using runtime::IoPlacement;
using runtime::IoTensor;

ComputeCall::ComputeCall(Ort::KernelContext call, const std::vector<Ort::ConstValue>& values,
                         std::span<const std::size_t> output_places, DeviceContext* context, runtime::Session& session)
    : call_{call},
      output_places_{output_places},
      context_{context},
      session_{session},
      stream_{context != nullptr ? context->find_stream(call.GetGPUComputeStream()).value_or(session.stream())
                                 : session.stream()},
      on_host_(values.size()),
      on_device_(context != nullptr ? on_host_.size() : 0),
      inputs_(on_host_.size()) {
  for (std::size_t place = 0; place < inputs_.size(); ++place) {
    const Ort::ConstValue value = values[place];
    Tensor given = view_of(value);
    // ONNX Runtime's own MemcpyFromHost leaves its result in host memory, which saves a copy.
    if (context == nullptr || place_of(value) == Place::host) {
      inputs_[place].host = &(on_host_[place] = std::move(given));
      continue;
    }
    on_device_[place] = {device_bytes(given.bytes()), given.type(), given.shape()};
    inputs_[place].device = &on_device_[place];
    if (given.size() > ops::kMaxShapeInput) continue;
    // It may decide a shape. If the host has seen its value, the session need not read it back.
    Tensor& copy = on_host_[place] = Tensor{given.type(), given.shape()};
    if (context->host_copies().recall(given.bytes().data(), copy.mutable_bytes())) inputs_[place].host = &copy;
  }
}

Tensors ComputeCall::inputs_on_host() const {
  Tensors values;
  for (std::size_t place = 0; place < inputs_.size(); ++place) {
    const runtime::TensorRef input = inputs_[place];
    values[session_.model().inputs[place].name] =
        input.host != nullptr ? *input.host : runtime::download(stream_, *input.device);
  }
  return values;
}

std::span<std::byte> ComputeCall::output_like(std::size_t place, const DeviceTensor& result) {
  return {static_cast<std::byte*>(call_.GetOutput(output_places_[place], result.shape).GetTensorMutableRawData()),
          result.memory.size_bytes()};
}

/// Whether the user has bound the input and the output to one buffer.
bool ComputeCall::is_shared(plan::Link link) {
  const runtime::TensorRef input = inputs_[link.input];
  const void* output = call_.GetOutput(output_places_[link.output], input.shape()).GetTensorMutableRawData();
  if (input.device == nullptr) return output == input.host->bytes().data();
  if (output != input.device->memory.device_address()) return false;
  context_->host_copies().forget(output, input.device->memory.size_bytes());
  return true;
}

void ComputeCall::run_on_host_tensors() {
  const auto copy_out = [this](std::size_t place, const IoTensor& result) {
    std::ranges::copy(result.host.bytes(), output_like(place, result).begin());
  };
  session_.run(stream_, inputs_, IoPlacement::pinned, copy_out, [this](plan::Link link) { return is_shared(link); });
}

void ComputeCall::run_on_device_tensors() {
  std::vector<const std::byte*> addresses(session_.model().outputs.size());
  const auto copy_out = [this, &addresses](std::size_t place, const IoTensor& result) {
    const std::span<std::byte> output = output_like(place, result);
    addresses[place] = output.data();
    context_->host_copies().forget(output.data(), output.size());
    runtime::queue_copy(stream_, result.memory, device_bytes(output));
  };
  const std::vector<IoTensor>& results = session_.run(stream_, inputs_, IoPlacement::device, copy_out,
                                                      [this](plan::Link link) { return is_shared(link); });
  for (std::size_t place = 0; place < results.size(); ++place) {
    if (results[place].is_on_host()) context_->host_copies().note(addresses[place], results[place].host.bytes());
  }
}

}  // namespace reprise::ort
