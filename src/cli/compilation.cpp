#include "cli/compilation.hpp"

#include <algorithm>

#include "cli/inputs.hpp"
#include "cli/prepare.hpp"
#include "cli/text.hpp"
#include "cli/tuning.hpp"
#include "compiler/compile.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "onnx/reader.hpp"
#include "runtime/executor.hpp"

namespace reprise::cli {
namespace {

void choose_target(Compilation& compilation, const Options& options) {
  if (!options.arch.empty() && !options.device.empty())
    fail(ErrorCode::invalid_argument, "give --arch or --device, not both");
  const DeviceInfo device = options.arch.empty() ? open_device(options).info() : DeviceInfo{};
  compiler::Target& target = compilation.target;
  target = options.arch.empty() ? runtime::target_of(device) : compiler::target_for(options.arch);
  target.allows_tf32 = options.tf32;
  compilation.choices.answers =
      runtime::TuningStore{compilation.model, device.name, target.name, model_options(options)}.answers();
}

void require_offered(const compiler::Answers& forced, const std::vector<compiler::Question>& asked) {
  for (const auto& [subject, option] : forced) {
    const auto question = std::ranges::find(asked, subject, &compiler::Question::subject);
    if (question == asked.end())
      fail(ErrorCode::invalid_argument, "--choose: the plan has no choice '{}'; `reprise inspect` lists them", subject);
    if (std::ranges::count(question->options, option) == 0) {
      fail(ErrorCode::invalid_argument, "--choose: '{}' has no option '{}'. Its options: {}", subject, option,
           join(question->options, " | "));
    }
  }
}

void run_for_segments(Compilation& compilation, const Options& options) {
  const Tensors values = input_values(compilation.model.graph, options);
  const Device device = open_device(options);
  compilation.segments.clear();
  runtime::BoundPlan plan{std::make_shared<runtime::LoadedModel>(device, compilation.model, model_options(options)),
                          std::make_shared<runtime::Workspace>(device, std::vector<runtime::State::Link>{}),
                          compilation.inputs,
                          {.observe = [&](const ops::Segment& segment) { compilation.segments.push_back(segment); }}};
  for (std::size_t i = 0; i < values.size(); ++i) plan.set_input(i, values.at(compilation.model.graph.inputs[i].name));
  try {
    plan.start(Stream{device}, true);
    plan.wait();
  } catch (const Error& error) {
    const bool is_guessed = std::ranges::any_of(compilation.inputs, [](const auto& input) { return !input.value; });
    if (!is_guessed || error.node().empty()) throw;
    log::warning("random inputs led no further, so segments may be missing; use --input. {}", printable(error.what()));
  }
  compilation.node_names = plan.node_names().all();
}

void compile_parts(Compilation& compilation) {
  compiler::Target target = compilation.target;
  target.choices = &compilation.choices;
  compiler::KernelLibrary library{target};
  for (std::size_t index = 0; index < compilation.segments.size(); ++index) {
    ops::Segment& segment = compilation.segments[index];
    std::vector<std::int64_t> turns(segment.steps.size(), 1);
    for (std::size_t i = 0; i < segment.steps.size(); ++i) {
      if (const auto* repeat = std::get_if<ops::Repeat>(&segment.steps[i])) {
        for (std::int64_t& inner : std::span{turns}.subspan(i + 1, repeat->length)) inner *= repeat->turns;
        continue;
      }
      Part part{index, std::get<ops::Compute>(segment.steps[i]), turns[i]};
      part.schedule = compiler::compile(std::move(segment.programs[part.step.program]), target);
      part.linked = library.link(part.schedule);
      compilation.parts.push_back(std::move(part));
    }
  }
}

}  // namespace

std::vector<std::string> Compilation::names_of(const std::vector<int>& origins) const {
  std::vector<std::string> names;
  names.reserve(origins.size());
  for (const int origin : origins) names.push_back(node_names.at(origin));
  return names;
}

std::string Compilation::reason_for(const ops::Segment& segment) const {
  const std::string& node = node_names.at(segment.origin);
  if (const auto* read = std::get_if<ops::ReadBack>(&segment.end)) {
    if (read->wanted_inputs.empty())
      return node + " needs a shape or condition that depends on data, which is read back";
    return fmt::format("{} needs the value of the input '{}', which is read back unless --input fixes it", node,
                       model.graph.inputs[read->wanted_inputs[0]].name);
  }
  if (std::holds_alternative<ops::Measure>(segment.end)) return node + " has an output with a row for each step taken";
  if (segment.read_back()) return node + " has a condition that depends on data, which is read back at each step";
  return node + " is driven by the host, since its exit or its body depends on data, or it is too long for one graph";
}

std::size_t Compilation::arena_bytes() const {
  std::size_t bytes = 0;
  for (const Part& part : parts) bytes = std::max(bytes, part.schedule.arena_bytes);
  return bytes;
}

const std::string& Compilation::answer_to(const compiler::Question& question) const {
  return question.options[compiler::place_of_answer(question, choices.answers)];
}

Compilation compile_model(const Options& options, bool follow_cuts) {
  Compilation result{.model = onnx::read_model(options.model, options.limits)};
  ops::require_supported(result.model);
  result.inputs = resolve_inputs(result.model.graph, options);
  choose_target(result, options);
  ops::NodeNames names;
  result.fixed_inputs = ops::lower(result.model, result.inputs, names, [&](ops::Segment segment) {
                          result.segments.push_back(std::move(segment));
                          return std::nullopt;
                        }).inputs;
  result.node_names = names.all();
  if (follow_cuts && !result.segments[0].is_last()) run_for_segments(result, options);
  compile_parts(result);
  require_offered(model_options(options).choices, result.choices.asked);
  return result;
}

}  // namespace reprise::cli
