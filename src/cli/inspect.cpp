#include <fmt/core.h>

#include <map>
#include <set>

#include "cli/build_plan.hpp"
#include "cli/json.hpp"
#include "cli/text.hpp"
#include "core/error.hpp"
#include "plan/guard_summary.hpp"

namespace reprise::cli {
namespace {

using compiler::Launch;

std::string headline(std::size_t index, const Launch& launch, std::int64_t repeats) {
  return fmt::format("{}: {}{}, {} blocks of {} threads{}", index, launch.kernel.kind,
                     launch.uses_matrix_unit ? " on the matrix unit" : "", launch.blocks.most(), launch.kernel.threads,
                     repeats > 1 ? fmt::format(", {} times", repeats) : "");
}

void print_text(const BuiltPlan& built) {
  const plan::Plan& plan = built.plans[0];
  const std::vector<plan::ProgramStep> steps = plan::program_steps(plan);
  std::size_t kernels = 0;
  std::size_t on_matrix_unit = 0;
  auto step = steps.begin();
  for (const auto& [id, segment] : plan.segments) {
    if (const plan::GuardSummary guards{segment.lowered.assumptions}; !guards.symbols.empty())
      fmt::print("guards: {}\n", printable(to_string(guards)));
    for (; step != steps.end() && step->segment == id; ++step) {
      for (const Launch& launch : step->program.schedule.launches) {
        fmt::print("kernel {}\n", headline(kernels++, launch, step->repeats));
        for (const std::string& name : plan.names_of(launch.origins)) fmt::print("  {}\n", printable(name));
        on_matrix_unit += launch.uses_matrix_unit ? 1 : 0;
      }
    }
    for (const std::string& node : conditionals_of(plan, segment)) fmt::print("conditional: {}\n", printable(node));
    if (!segment.is_last()) fmt::print("cut: {}\n", printable(plan.reason_for_cut(segment, built.model.graph)));
  }
  for (const compiler::Question& question : plan.questions()) {
    fmt::print("choice: {}={}\n", printable(question.subject), printable(built.answer_to(question)));
    fmt::print("  of {}\n", printable(join(question.options, " | ")));
  }
  fmt::print("target:   {}\n", printable(built.target));
  fmt::print("kernels:  {} ({} on the matrix unit)\n", kernels, on_matrix_unit);
  fmt::print("segments: {}\n", plan.segments.size());
  fmt::print("arena:    {} bytes\n", plan.arena_bytes());
}

void print_plans(const BuiltPlan& built) {
  std::set<std::string> functions;
  for (std::size_t i = 0; i < built.plans.size(); ++i) {
    const plan::Plan& plan = built.plans[i];
    std::size_t kernels = 0;
    for (const plan::ProgramStep& step : plan::program_steps(plan)) {
      kernels += step.program.calls.size();
      for (const compiler::KernelCall& call : step.program.calls) functions.insert(call.function);
    }
    fmt::print("plan {}: {}\n", i, printable(to_string(plan::GuardSummary{plan.assumptions()})));
    fmt::print("  {} kernels{}, {} bytes of arena\n", kernels, plan.has_cuts() ? " before a cut" : "",
               plan.arena_bytes());
  }
  fmt::print("target:   {}\n", printable(built.target));
  fmt::print("plans:    {}\n", built.plans.size());
  fmt::print("kernels:  {} to compile\n", functions.size());
}

using Writers = std::set<std::string>;

void print_edges(const Writers& sources, const std::string& to) {
  for (const std::string& from : sources) fmt::print("  {} -> {};\n", from, to);
}

void print_dot_kernels(const plan::Plan& plan, const plan::ProgramStep& each, std::size_t& kernels,
                       std::map<lowering::Slot, Writers>& slots) {
  const compiler::Schedule& schedule = each.program.schedule;
  std::vector<Writers> writers(schedule.buffers.size());
  for (std::size_t i = 0; i < schedule.inputs.size(); ++i) writers[schedule.inputs[i]] = slots[each.step.inputs[i]];
  for (const Launch& launch : schedule.launches) {
    const std::string id = fmt::format("kernel{}", kernels);
    std::string label = headline(kernels++, launch, each.repeats) + "\\l";
    for (const std::string& name : plan.names_of(launch.origins)) label += dot_text(name) + "\\l";
    fmt::print("  {} [shape=box, label=\"{}\"];\n", id, label);
    Writers sources;
    for (const std::size_t buffer : std::span{launch.buffers}.subspan(launch.written)) {
      sources.insert(writers[buffer].begin(), writers[buffer].end());
    }
    print_edges(sources, id);
    for (const std::size_t buffer : std::span{launch.buffers}.first(launch.written)) writers[buffer].insert(id);
  }
  for (std::size_t i = 0; i < schedule.outputs.size(); ++i) slots[each.step.outputs[i]] = writers[schedule.outputs[i]];
}

/// The edges are the flow of data, from the model's inputs through the kernels to its outputs. A loop's back edges
/// are left out.
void print_dot(const plan::Plan& plan, const onnx::Graph& graph) {
  const std::vector<plan::ProgramStep> steps = plan::program_steps(plan);
  std::map<lowering::Slot, Writers> slots;
  fmt::print("digraph plan {{\n");
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    fmt::print("  input{} [label=\"{}\"];\n", i, dot_text(graph.inputs[i].name));
    slots[i] = {fmt::format("input{}", i)};
  }
  std::size_t kernels = 0;
  for (const plan::ProgramStep& step : steps) print_dot_kernels(plan, step, kernels, slots);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    fmt::print("  output{} [label=\"{}\"];\n", i, dot_text(graph.outputs[i].name));
    if (plan.segments.rbegin()->second.is_last())
      print_edges(slots[steps.back().step.outputs[i]], fmt::format("output{}", i));
  }
  fmt::print("}}\n");
}

}  // namespace

void inspect(const Options& options) {
  const BuiltPlan built = build_plan(options, true);
  if (options.json) {
    fmt::print("{}", inspection_json(built));
  } else if (options.dot) {
    if (built.plans.size() > 1)
      fail(ErrorCode::invalid_argument, "--dot draws one plan, but the range has {}; narrow it", built.plans.size());
    print_dot(built.plans[0], built.model.graph);
  } else if (options.source) {
    std::set<plan::Sources::value_type> printed;
    for (const plan::Plan& plan : built.plans) {
      for (const auto& unit : plan.sources()) {
        if (printed.insert(unit).second) fmt::print("{}", unit->source);
      }
    }
  } else {
    built.plans.size() > 1 ? print_plans(built) : print_text(built);
  }
}

}  // namespace reprise::cli
