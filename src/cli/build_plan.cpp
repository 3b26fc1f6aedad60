#include "cli/build_plan.hpp"

#include <algorithm>

#include "cli/inputs.hpp"
#include "cli/prepare.hpp"
#include "cli/text.hpp"
#include "cli/tuning.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "runtime/compile_ahead.hpp"
#include "runtime/prepared_plan.hpp"

namespace reprise::cli {
namespace {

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

/// Prepares the model with only the values that --input gives, and runs it once, with random values for the rest.
Plan run_once(const onnx::Graph& graph, const std::vector<ops::InputSignature>& inputs, const Options& options) {
  const Tensors values = input_values(graph, options);
  Shapes shapes;
  Tensors given;
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    shapes[graph.inputs[place].name] = inputs[place].shape;
    if (const std::optional<Tensor>& value = inputs[place].value) given[graph.inputs[place].name] = *value;
  }
  const Model model = Model::load(open_device(options), options.model, model_options(options));
  Plan plan = Session{model}.prepare(shapes, given);
  for (const auto& [name, value] : values) std::ranges::copy(value.bytes(), plan.input<std::byte>(name).begin());
  try {
    plan.replay(Stream{model.device()}).wait();
  } catch (const Error& error) {
    if (given.size() == inputs.size() || error.node().empty()) throw;
    log::warning("random inputs led no further, so segments may be missing; use --input. {}", printable(error.what()));
  }
  return plan;
}

std::vector<plan::Plan> plans_of_range(plan::Builder& builder, const onnx::Model& model, const Options& options) {
  const RangeInputs given = resolve_ranges(model.graph, options);
  runtime::ShapeSpace space{model.graph, given.ranges, given.samples};
  const runtime::ValidShape valid = runtime::learn_ties(model, space);
  runtime::Steps steps;
  std::vector<runtime::CoveredPlan> covered =
      runtime::cover(builder, {model, space, runtime::Signatures::Kind::open}, valid, steps);
  std::ranges::sort(covered, {}, &runtime::CoveredPlan::most);
  return runtime::take_plans(covered);
}

plan::Plan plan_of_shapes(plan::Builder& builder, const onnx::Model& model, const Options& options, bool follow_cuts) {
  const std::vector<ops::InputSignature> inputs = resolve_inputs(model.graph, options);
  plan::Plan plan = builder.build(model, inputs);
  if (follow_cuts && plan.has_cuts()) {
    const Plan run = run_once(model.graph, inputs, options);
    builder.extend_like(model, plan, runtime::executor_of(run).plan());
  }
  return plan;
}

}  // namespace

std::optional<Device> device_unless_arch(const Options& options) {
  if (options.arch.empty()) return open_device(options);
  if (!options.device.empty()) fail(ErrorCode::invalid_argument, "give --arch or --device, not both");
  return std::nullopt;
}

BuiltPlan build_plan(const Options& options, bool follow_cuts) {
  BuiltPlan built{.model = read_source(options, "showing its kernels"), .is_range = has_ranges(options)};
  const std::optional<Device> device = device_unless_arch(options);
  const compiler::Target target = runtime::target_for(options.arch, device, model_options(options));
  built.target = target.name;
  built.answers =
      runtime::TuningStore{built.model, device ? device->info().name : "", target.name, model_options(options)}
          .answers();

  plan::Builder builder{target, built.answers};
  if (built.is_range) {
    built.plans = plans_of_range(builder, built.model, options);
  } else {
    built.plans.push_back(plan_of_shapes(builder, built.model, options, follow_cuts));
  }
  std::vector<compiler::Question> asked;
  for (const plan::Plan& plan : built.plans) std::ranges::move(plan.questions(), std::back_inserter(asked));
  require_offered(model_options(options).choices, asked);
  return built;
}

std::vector<std::string> conditionals_of(const plan::Plan& plan, const plan::Segment& segment) {
  std::vector<std::string> nodes;
  for (const lowering::Step& step : segment.lowered.steps) {
    const auto* conditional = std::get_if<lowering::Conditional>(&step);
    if (conditional != nullptr && conditional->kind != lowering::Conditional::Kind::run_unless)
      nodes.push_back(plan.node_name(conditional->origin));
  }
  return nodes;
}

}  // namespace reprise::cli
