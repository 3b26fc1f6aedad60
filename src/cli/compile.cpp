#include <fmt/core.h>

#include "cli/build_plan.hpp"
#include "cli/inputs.hpp"
#include "cli/text.hpp"
#include "cli/tuning.hpp"
#include "core/error.hpp"
#include "runtime/compile_ahead.hpp"

namespace reprise::cli {
namespace {

std::vector<Feedback> state_of(const onnx::Graph& graph, const Options& options) {
  std::vector<Feedback> state;
  for (const std::string& argument : options.state) {
    // Names may hold a '=' too.
    const auto input =
        std::ranges::find_if(graph.inputs, [&](const auto& each) { return argument.ends_with("=" + each.name); });
    if (input == graph.inputs.end())
      fail(ErrorCode::invalid_argument, "--state '{}' names no input of the model; write OUTPUT=INPUT", argument);
    state.push_back({argument.substr(0, argument.size() - input->name.size() - 1), input->name});
  }
  return state;
}

RangeInputs shapes_and_values(const onnx::Graph& graph, const Options& options) {
  if (has_ranges(options)) return resolve_ranges(graph, options);
  RangeInputs given;
  const std::vector<ops::InputSignature> inputs = resolve_inputs(graph, options);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    given.ranges[graph.inputs[place].name] = {inputs[place].shape, inputs[place].shape};
    if (const std::optional<Tensor>& value = inputs[place].value) given.samples[graph.inputs[place].name] = *value;
  }
  return given;
}

}  // namespace

void compile(const Options& options) {
  const onnx::Model model = read_source(options, "compiling");
  // Only a compilation shows whether the choices exist.
  if (!options.choices.empty()) build_plan(options, true);
  auto [shapes, values] = shapes_and_values(model.graph, options);
  const std::filesystem::path folder = options.output_folder;
  const CompileModelReport report = runtime::compile_into(model, folder,
                                                          {.arch = options.arch,
                                                           .device = device_unless_arch(options),
                                                           .shapes = std::move(shapes),
                                                           .values = std::move(values),
                                                           .state = state_of(model.graph, options),
                                                           .most_data_size = options.most_data_size,
                                                           .model = model_options(options)});
  fmt::print("{}: {} kernels{} for {}, {} bytes of constants\n", printable((folder / plan::kManifest).string()),
             report.launches, report.plans > 1 ? fmt::format(" in {} plans", report.plans) : "",
             printable(report.target), report.constant_bytes);
}

}  // namespace reprise::cli
