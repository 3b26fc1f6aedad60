// The public Session: it finds tensors by name, and leaves the rest to runtime::Session.
#include <algorithm>

#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/shape.hpp"
#include "core/stopwatch.hpp"
#include "core/tensor.hpp"
#include "runtime/device_copy.hpp"
#include "runtime/session.hpp"
#include "runtime/signature.hpp"

namespace reprise {
namespace {

using runtime::IoPlacement;
using runtime::IoTensor;
using runtime::TensorRef;

TensorRef ref_to(const Tensor& tensor) { return {.host = &tensor}; }
TensorRef ref_to(const DeviceTensor& tensor) { return {.device = &tensor}; }

/// Gives the session those optional inputs that one of the maps names.
template <class... ByName>
void use_named_inputs(runtime::Session& session, const ByName&... maps) {
  std::vector<std::string> names;
  for (const TensorInfo& input : session.optional_inputs()) {
    if ((maps.contains(input.name) || ...)) names.push_back(input.name);
  }
  session.use_optional_inputs(names);
}

/// An input of a prepared plan that is given neither a value nor memory starts as its initializer, if that fits.
Tensors with_defaults(const runtime::Session& session, Tensors values, const Shapes& shapes, const Bindings& bound) {
  for (const auto& [name, value] : session.model().defaults) {
    const auto shape = shapes.find(name);
    if (!bound.contains(name) && (shape == shapes.end() || shape->second == value.shape())) values.emplace(name, value);
  }
  return values;
}

template <class ByName>
std::vector<TensorRef> in_model_order(const runtime::Session& session, const ByName& inputs) {
  const std::vector<TensorInfo>& declared = session.model().inputs;
  for (const auto& entry : inputs) runtime::place_of(declared, entry.first, "input");
  std::vector<TensorRef> ordered(declared.size());
  for (std::size_t place = 0; place < declared.size(); ++place) {
    if (const auto given = inputs.find(declared[place].name); given != inputs.end()) {
      ordered[place] = ref_to(given->second);
    } else if (!session.state().link_of_input(place)) {
      fail(ErrorCode::invalid_argument, "the input '{}' was not given", declared[place].name);
    }
  }
  return ordered;
}

void require_usable(const Device& device, const DeviceTensor& input, std::string_view name) {
  if (std::ranges::any_of(input.shape, [](std::int64_t extent) { return extent < 0; }))
    fail(ErrorCode::invalid_argument, "the shape given for the input '{}' has a negative extent", name);
  runtime::require_on(device, input.memory, {"input", name});
  runtime::require_size(input.memory, bytes_of(input.type, element_count(input.shape)), {"input", name});
  runtime::require_aligned(input.memory, input.type, {"input", name});
}

runtime::IoMemory bound_memory_of(const runtime::Session& session, const Tensors& values, const Bindings& inputs,
                                  const Bindings& outputs) {
  for (const auto& input : inputs) {
    if (values.contains(input.first))
      fail(ErrorCode::invalid_argument, "the input '{}' was given both a value and memory; give one", input.first);
  }
  return runtime::resolve(session.model(), session.state(), inputs, outputs, true);
}

void require_declared_values(const runtime::Session& session, const Tensors& values) {
  const std::vector<TensorInfo>& declared = session.model().inputs;
  for (const auto& [name, value] : values)
    runtime::require_as_declared(declared[runtime::place_of(declared, name, "input")], value.type(), value.shape());
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the public signature
Session::Session(Model model, SessionOptions options) {
  if (options.max_plans == 0) fail(ErrorCode::invalid_argument, "a session must keep at least one plan");
  const log::Stopwatch stopwatch{"starting a session"};
  session_ = std::make_unique<runtime::Session>(model.loaded_, std::move(options));
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  forking::require_parent();
  use_named_inputs(*session_, inputs);
  Tensors results;
  session_->run(session_->stream(), in_model_order(*session_, inputs), IoPlacement::pinned,
                [&](std::size_t place, const IoTensor& output) {
                  results.insert_or_assign(session_->model().outputs[place].name, clone(output.host));
                });
  return results;
}

DeviceTensors Session::run(const Stream& stream, const DeviceTensors& inputs, const Bindings& outputs) {
  forking::require_parent();
  use_named_inputs(*session_, inputs);
  const runtime::LoadedModel& model = session_->model();
  if (stream.device() != model.device()) {
    fail(ErrorCode::invalid_argument, "the stream is of {}, but the model is on {}", stream.device().info().spec,
         model.device().info().spec);
  }
  const std::vector<TensorRef> ordered = in_model_order(*session_, inputs);
  for (const auto& [name, input] : inputs) require_usable(model.device(), input, name);
  // All inputs are read before any output is written, so an output may overlap them.
  runtime::resolve(model, session_->state(), {}, outputs);
  DeviceTensors results;
  const auto is_shared = [&](plan::Link link) {
    const DeviceTensor& input = *ordered[link.input].device;
    const auto bound = outputs.find(model.outputs[link.output].name);
    if (bound == outputs.end() || bound->second.device_address() != input.memory.device_address()) return false;
    results[bound->first] = runtime::output_in(bound->second, input.type, input.shape, bound->first);
    return true;
  };
  const auto take = [&](std::size_t place, const IoTensor& output) {
    const std::string& name = model.outputs[place].name;
    const auto bound = outputs.find(name);
    const Memory memory =
        bound != outputs.end() ? bound->second : Memory::device(model.device(), output.memory.size_bytes());
    const DeviceTensor& result = results[name] = runtime::output_in(memory, output.type, output.shape, name);
    runtime::queue_copy(stream, output.memory, result.memory);
  };
  session_->run(stream, ordered, IoPlacement::device, take, is_shared);
  return results;
}

void Session::reset() { session_->reset(); }

void Session::rewind(std::int64_t length) {
  forking::require_parent();
  session_->rewind(length);
}

Plan Session::prepare(const Shapes& shapes, const Tensors& values) { return prepare(shapes, values, {}, {}); }

Plan Session::prepare(const Shapes& shapes, const Tensors& values, const Bindings& inputs, const Bindings& outputs) {
  forking::require_parent();
  const log::Stopwatch stopwatch{"making a plan"};
  use_named_inputs(*session_, shapes, values, inputs);
  const runtime::IoMemory bound = bound_memory_of(*session_, values, inputs, outputs);
  const Tensors first_values = with_defaults(*session_, values, shapes, inputs);
  return Plan{session_->prepare(runtime::signature_of(session_->model().inputs, shapes, first_values), bound)};
}

Plan Session::prepare_range(const ShapeRanges& ranges, const Tensors& values, const Bindings& inputs,
                            const Bindings& outputs) {
  forking::require_parent();
  const log::Stopwatch stopwatch{"making a plan"};
  use_named_inputs(*session_, ranges, values, inputs);
  require_declared_values(*session_, values);
  const runtime::IoMemory bound = bound_memory_of(*session_, values, inputs, outputs);
  return Plan{session_->prepare(
      runtime::ShapeSpace{session_->model().model.graph, ranges, with_defaults(*session_, values, {}, inputs)}, bound)};
}

WarmUpReport Session::warm_up(const ShapeRanges& ranges, const WarmUpOptions& options) {
  forking::require_parent();
  use_named_inputs(*session_, ranges, options.values);
  require_declared_values(*session_, options.values);
  return session_->warm_up(ranges, options);
}

TuneReport Session::tune(const Tensors& inputs, const TuneOptions& options) {
  forking::require_parent();
  use_named_inputs(*session_, inputs);
  return session_->tune(session_->stream(), in_model_order(*session_, inputs), options);
}

}  // namespace reprise
