#include "cli/prepare.hpp"

#include <random>

#include "cli/build_plan.hpp"
#include "cli/elements.hpp"
#include "cli/inputs.hpp"
#include "cli/text.hpp"
#include "cli/tuning.hpp"
#include "core/element_type.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"

namespace reprise::cli {
namespace {

constexpr std::size_t kMaxRandomBytes = std::size_t{1} << 30;

/// Uses the generator's bits alone: the standard's distributions differ between libraries.
Tensor random_tensor(ElementType type, const Shape& shape, std::mt19937& generator) {
  if (is_packed_type(type)) return packed(random_tensor(unpacked_type(type), shape, generator), type);
  Tensor tensor{type, shape};
  visit_type(type, [&]<class T>(std::type_identity<T>) {
    for (T& value : tensor.mutable_values<T>()) {
      if constexpr (std::is_integral_v<T>) {
        value = static_cast<T>(generator() >> 31);
      } else {
        value = static_cast<T>(static_cast<float>(generator() >> 8) * 0x1p-24F);
      }
    }
  });
  return tensor;
}

Tensor random_input(const std::string& name, ElementType type, const Shape& shape, std::mt19937& generator,
                    const Options& options) {
  // A slip in --shape must not fill the host's memory.
  if (bytes_of(type, element_count(shape)) > kMaxRandomBytes) {
    fail(ErrorCode::invalid_argument,
         "the input '{}' would be {}, but random inputs are limited to {} GiB; use --input", name,
         type_and_shape(type, shape), kMaxRandomBytes >> 30);
  }
  log::info("the input '{}' was not given; using random values, {}, seed {}", printable(name),
            type_and_shape(type, shape), options.seed);
  return random_tensor(type, shape, generator);
}

/// Model does not tell the names of open extents, so the file is read for them. Without ranges, every input gets a
/// value.
RangeInputs read_inputs(const Options& options) {
  const onnx::Model description = read_description(options);
  if (!has_ranges(options)) return {.samples = input_values(description.graph, options)};
  if (options.tune)
    fail(ErrorCode::invalid_argument, "--tune is for one shape and its bucket, so --shape cannot be a range");
  return resolve_ranges(description.graph, options);
}

Plan prepare_range(Session& session, const Model& model, const RangeInputs& given, const Options& options) {
  Plan plan = session.prepare_range(given.ranges, given.samples);
  std::mt19937 generator{options.seed};
  for (const TensorInfo& input : model.inputs()) {
    if (given.samples.contains(input.name)) continue;
    const Tensor value =
        random_input(input.name, input.type, plan.input_tensor(input.name).shape(), generator, options);
    std::ranges::copy(value.bytes(), plan.input<std::byte>(input.name).begin());
  }
  return plan;
}

}  // namespace

Tensors input_values(const onnx::Graph& graph, const Options& options) {
  const std::vector<ops::InputSignature> signatures = resolve_inputs(graph, options);
  std::mt19937 generator{options.seed};
  Tensors values;
  for (std::size_t i = 0; i < signatures.size(); ++i) {
    const std::string& name = graph.inputs[i].name;
    const ops::InputSignature& input = signatures[i];
    values.emplace(name, input.value ? *input.value : random_input(name, input.type, input.shape, generator, options));
  }
  return values;
}

PreparedModel prepare_model(const Options& options) {
  RangeInputs given;
  const Task reading{[&] { given = read_inputs(options); }};
  // HIP 6.3 crashes at exit if the main thread uses it and another thread has loaded it.
  const Device device = [&] {
    try {
      const log::Stopwatch stopwatch{"opening the device"};
      return open_device(options);
    } catch (const Error&) {
      reading.wait();  // a mistake in the inputs is reported first
      throw;
    }
  }();
  reading.wait();
  // Only a compilation shows whether the choices exist.
  if (!options.choices.empty()) build_plan(options, true);
  const Model model = Model::load(device, options.model, model_options(options));
  Session session{model};
  if (has_ranges(options)) return {model, Stream{model.device()}, prepare_range(session, model, given, options), {}};
  const Tensors& inputs = given.samples;
  std::optional<TuneReport> tuning;
  if (options.tune) tuning = tune(session, inputs, options);
  return {model, Stream{model.device()}, session.prepare({}, inputs), std::move(tuning)};
}

}  // namespace reprise::cli
