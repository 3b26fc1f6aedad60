#include "cli/compilation.hpp"

#include "cli/inputs.hpp"
#include "compiler/compile.hpp"
#include "core/error.hpp"
#include "onnx/reader.hpp"
#include "runtime/schedule_loader.hpp"

namespace reprise::cli {
namespace {

compiler::Target chosen_target(const Options& options) {
  if (options.arch.empty()) return runtime::target_of(open_device(options).info());
  if (!options.device.empty()) fail(ErrorCode::invalid_argument, "give --arch or --device, not both");
  return compiler::target_for(options.arch);
}

}  // namespace

std::vector<std::string> Compilation::names_of(const std::vector<int>& origins) const {
  std::vector<std::string> names;
  names.reserve(origins.size());
  for (const int origin : origins) names.push_back(node_names.at(origin));
  return names;
}

Compilation compile_model(const Options& options) {
  Compilation result{.model = onnx::read_model(options.model)};
  ops::require_supported(result.model);
  result.inputs = resolve_inputs(result.model.graph, options);
  result.target = chosen_target(options);
  ops::Lowered lowered = ops::lower(result.model, result.inputs);
  result.fixed_inputs = std::move(lowered.read_inputs);
  result.node_names = std::move(lowered.node_names);
  result.schedule = compiler::compile(std::move(lowered.program), result.target);
  result.linked = compiler::KernelLibrary{result.target}.link(result.schedule);
  return result;
}

}  // namespace reprise::cli
