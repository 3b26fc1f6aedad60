#include "plan/builder.hpp"

#include <algorithm>
#include <utility>

#include "compiler/compile.hpp"
#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "core/tensor.hpp"

namespace reprise::plan {
namespace {

/// The caller's tensors may be views, and later branches are lowered from the same values.
std::optional<Tensor> copy_if_small(const std::optional<Tensor>& value) {
  if (!value || value->size() > ops::kMaxShapeInput) return std::nullopt;
  return clone(*value);
}

RoughWork rough_work_of(const ir::Program& program) {
  RoughWork work;
  for (const ir::Node& node : program.nodes) {
    if (node.is_constant || node.operands.empty() || node.op == ir::Op::view || node.op == ir::Op::kept) continue;
    const ir::Node& first = program[node.operands[0]];
    const bool reads_all = node.op == ir::Op::reduce || node.op == ir::Op::library_op;
    work.elements += static_cast<double>(node.size.most() + (reads_all ? first.size.most() : 0));
    if (node.op == ir::Op::contract)
      work.multiply_adds += static_cast<double>(node.size.most()) * static_cast<double>(first.shape.back().most());
  }
  return work;
}

/// For each program: whether a loop around it has a symbolic number of iterations.
std::vector<bool> skippable_programs(const lowering::Segment& segment) {
  std::vector<bool> is_skippable(segment.programs.size());
  std::size_t end = 0;
  for (std::size_t i = 0; i < segment.steps.size(); ++i) {
    if (const auto* repeat = std::get_if<lowering::Repeat>(&segment.steps[i])) {
      if (!repeat->iterations.is_fixed()) end = std::max(end, i + 1 + repeat->length);
    } else if (const auto* compute = std::get_if<lowering::Compute>(&segment.steps[i]); compute != nullptr && i < end) {
      is_skippable[compute->program] = true;
    }
  }
  return is_skippable;
}

lowering::Hardware hardware_of(const compiler::Target& target) {
  return {.largest_cluster = target.largest_cluster,
          .narrows_floats = target.narrowing != nullptr,
          .has_mma_gemv = target.mma_family == compiler::MmaFamily::mma_sync};
}

}  // namespace

Builder::Builder(compiler::Target target, compiler::Answers answers, std::size_t translation_units)
    : answers_{std::move(answers)},
      target_{std::move(target)},
      translation_units_{translation_units},
      library_{target_} {}

Plan Builder::build(const onnx::Model& model, const std::vector<ops::InputSignature>& signature, const Compile& custom,
                    std::vector<Link> state, const FindSharing& find_sharing) {
  Plan plan;
  plan.state = std::move(state);
  plan.signature = signature;
  for (ops::InputSignature& input : plan.signature) input.value = copy_if_small(input.value);
  lowering::Segment first;
  const auto stop = [&](lowering::Segment segment) {
    first = std::move(segment);
    return std::nullopt;
  };
  ops::lower(model, plan.signature, plan.node_names, stop, {}, hardware_of(target_));
  plan.add(compile_segment(plan, std::move(first), custom, find_sharing));
  return plan;
}

SegmentId Builder::extend(const onnx::Model& model, Plan& plan, SegmentId from, const Tensor& answer,
                          ir::SymbolValues values, const OnSegment& on_segment, const Compile& custom) {
  std::vector<SegmentId> path = plan.path_to(from);
  const std::size_t known = path.size();
  std::size_t seen = 0;
  std::optional<Tensor> last_answer = answer;
  const auto follow = [&](lowering::Segment lowered) -> std::optional<Tensor> {
    if (seen < known) return ++seen < known ? plan.segments.at(path[seen]).parent_answer : answer;
    Segment segment = compile_segment(plan, std::move(lowered), custom);
    const std::optional<std::size_t> rejoins = segment.lowered.rejoins();
    const bool ends_path = rejoins || segment.is_last();
    segment.parent = path.back();
    segment.parent_answer = last_answer.value();
    segment.continues_as = rejoins ? path[*rejoins] : plan.next_id;
    path.push_back(plan.add(std::move(segment)));
    last_answer = on_segment(path.back());
    return ends_path ? std::nullopt : last_answer;
  };
  // Lowering names the node that it is at in every error, but a failed driver call is not that node's fault.
  std::exception_ptr driver_failure;
  const auto follow_or_stop = [&](lowering::Segment lowered) -> std::optional<Tensor> {
    try {
      return follow(std::move(lowered));
    } catch (const Error& error) {
      if (error.call().empty()) throw;
      driver_failure = std::current_exception();
      return std::nullopt;
    }
  };
  ops::lower(model, plan.signature, plan.node_names, follow_or_stop, values, hardware_of(target_));
  if (driver_failure) std::rethrow_exception(driver_failure);
  return path.back();
}

void Builder::extend_like(const onnx::Model& model, Plan& plan, const Plan& other) {
  std::map<SegmentId, SegmentId> own_id{{kFirstSegment, kFirstSegment}};
  const OnSegment stop = [](SegmentId) { return std::nullopt; };
  for (const auto& [id, segment] : other.segments) {
    if (!segment.parent) continue;
    own_id[id] = extend(model, plan, own_id.at(*segment.parent), segment.parent_answer,
                        segment.lowered.assumptions.example, stop);
  }
}

Segment Builder::compile_segment(const Plan& plan, lowering::Segment lowered, const Compile& custom,
                                 const FindSharing& find_sharing) {
  Segment segment{.lowered = std::move(lowered)};
  if (segment.is_last())
    segment.updates = plan_updates(segment.lowered, !plan.segments.empty(), plan.state, find_sharing);
  const std::vector<bool> is_skippable = skippable_programs(segment.lowered);
  for (ir::Program& program : std::exchange(segment.lowered.programs, {})) {
    const bool may_be_skipped = is_skippable[segment.programs.size()];
    segment.programs.push_back(custom ? custom(std::move(program)) : compile(std::move(program), may_be_skipped));
    segment.programs.back().schedule.may_be_skipped = may_be_skipped;
  }
  return segment;
}

Program Builder::compile(ir::Program program, bool may_be_skipped) {
  const auto compiled = std::make_shared<Program>();
  jobs_.run([this, compiled, may_be_skipped, program = std::move(program)]() mutable {
    *compiled = compile_now(std::move(program), may_be_skipped);
  });
  return std::move(*compiled);
}

Program Builder::compile_now(ir::Program program, bool may_be_skipped) {
  throw_if_cancelled();
  const log::Stopwatch stopwatch{"generating kernels"};
  compiler::Choices choices{answers()};
  compiler::Target target = target_;
  target.choices = &choices;
  Program compiled{.work = rough_work_of(program)};
  compiled.schedule = compiler::compile(std::move(program), target);
  compiled.schedule.may_be_skipped = may_be_skipped;
  compiled.questions = std::move(choices.asked);
  link(compiled);
  return compiled;
}

void Builder::link(Program& program) {
  const std::scoped_lock lock{mutex_};
  program.sources.clear();
  auto [calls, units] = library_.link(program.schedule, translation_units_);
  for (compiler::TranslationUnit& unit : units) {
    const auto shared = std::make_shared<const compiler::TranslationUnit>(std::move(unit));
    for (const std::string& name : shared->functions) unloaded_[name] = shared;
  }
  for (const compiler::KernelCall& call : calls) {
    const auto unit = unloaded_.find(call.function);
    if (unit != unloaded_.end() && std::ranges::count(program.sources, unit->second) == 0)
      program.sources.push_back(unit->second);
  }
  program.calls = std::move(calls);
}

void Builder::forget_kernels() {
  const std::scoped_lock lock{mutex_};
  library_ = compiler::KernelLibrary{target_};
  unloaded_.clear();
}

void Builder::mark_loaded(const Sources& sources) {
  const std::scoped_lock lock{mutex_};
  for (const auto& unit : sources) {
    for (const std::string& name : unit->functions) unloaded_.erase(name);
  }
}

void Builder::mark_failed(const Sources& sources) {
  const std::scoped_lock lock{mutex_};
  for (const auto& unit : sources) {
    library_.forget({*unit});
    for (const std::string& name : unit->functions) unloaded_.erase(name);
  }
}

compiler::Answers Builder::answers() const {
  const std::scoped_lock lock{mutex_};
  return answers_;
}

void Builder::set_answers(compiler::Answers answers) {
  const std::scoped_lock lock{mutex_};
  answers_ = std::move(answers);
}

}  // namespace reprise::plan
