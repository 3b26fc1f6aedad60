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
    work.elements += static_cast<double>(node.size + (reads_all ? first.size : 0));
    if (node.op == ir::Op::contract)
      work.multiply_adds += static_cast<double>(node.size) * static_cast<double>(first.shape.back());
  }
  return work;
}

compiler::Target with_choices(compiler::Target target, compiler::Choices& choices) {
  target.choices = &choices;
  return target;
}

}  // namespace

Builder::Builder(compiler::Target target, compiler::Answers answers, std::size_t translation_units)
    : choices_{std::move(answers)},
      target_{with_choices(std::move(target), choices_)},
      translation_units_{translation_units},
      history_{target_},
      library_{target_} {}

Plan Builder::build(const onnx::Model& model, const std::vector<ops::InputSignature>& signature,
                    const Compile& custom) {
  Plan plan;
  for (const auto& [type, shape, value] : signature) plan.signature.push_back({type, shape, copy_if_small(value)});
  lowering::Segment first;
  plan.guards = ops::lower(model, plan.signature, plan.node_names, [&](lowering::Segment segment) {
    first = std::move(segment);
    return std::nullopt;
  });
  plan.add(compile_segment(std::move(first), custom));
  return plan;
}

SegmentId Builder::extend(const onnx::Model& model, Plan& plan, SegmentId from, const Tensor& answer,
                          const OnSegment& on_segment, const Compile& custom) {
  std::vector<SegmentId> path = plan.path_to(from);
  const std::size_t known = path.size();
  std::size_t seen = 0;
  std::optional<Tensor> last_answer = answer;
  const auto follow = [&](lowering::Segment lowered) -> std::optional<Tensor> {
    if (seen < known) return ++seen < known ? plan.segments.at(path[seen]).parent_answer : answer;
    Segment segment = compile_segment(std::move(lowered), custom);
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
  ops::lower(model, plan.signature, plan.node_names, [&](lowering::Segment lowered) -> std::optional<Tensor> {
    try {
      return follow(std::move(lowered));
    } catch (const Error& error) {
      if (error.call().empty()) throw;
      driver_failure = std::current_exception();
      return std::nullopt;
    }
  });
  if (driver_failure) std::rethrow_exception(driver_failure);
  return path.back();
}

void Builder::extend_like(const onnx::Model& model, Plan& plan, const Plan& other) {
  std::map<SegmentId, SegmentId> own_id{{kFirstSegment, kFirstSegment}};
  auto next = std::next(other.segments.begin());
  const OnSegment follow_other = [&](SegmentId id) -> std::optional<Tensor> {
    const SegmentId others = next->first;
    own_id[others] = id;
    if (++next == other.segments.end() || next->second.parent != others) return std::nullopt;
    return next->second.parent_answer;
  };
  while (next != other.segments.end())
    extend(model, plan, own_id.at(next->second.parent.value()), next->second.parent_answer, follow_other);
}

Segment Builder::compile_segment(lowering::Segment lowered, const Compile& custom) {
  Segment segment{.lowered = std::move(lowered)};
  for (ir::Program& program : std::exchange(segment.lowered.programs, {}))
    segment.programs.push_back(custom ? custom(std::move(program)) : compile(std::move(program)));
  return segment;
}

Program Builder::compile(ir::Program program) {
  const auto compiled = std::make_shared<Program>();
  jobs_.run([this, compiled, program = std::move(program)]() mutable { *compiled = compile_now(std::move(program)); });
  return std::move(*compiled);
}

Program Builder::compile_now(ir::Program program) {
  const std::scoped_lock lock{mutex_};
  throw_if_cancelled();
  const log::Stopwatch stopwatch{"generating kernels"};
  choices_.asked.clear();
  Program compiled{.work = rough_work_of(program)};
  compiled.schedule = compiler::compile(std::move(program), target_, history_);
  compiled.questions = std::exchange(choices_.asked, {});
  auto [calls, units] = library_.link(compiled.schedule, translation_units_);
  for (compiler::TranslationUnit& unit : units) {
    const auto shared = std::make_shared<const compiler::TranslationUnit>(std::move(unit));
    for (const std::string& name : shared->functions) unloaded_[name] = shared;
  }
  for (const compiler::KernelCall& call : calls) {
    const auto unit = unloaded_.find(call.function);
    if (unit != unloaded_.end() && std::ranges::count(compiled.sources, unit->second) == 0)
      compiled.sources.push_back(unit->second);
  }
  compiled.calls = std::move(calls);
  return compiled;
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
  return choices_.answers;
}

void Builder::set_answers(compiler::Answers answers) {
  const std::scoped_lock lock{mutex_};
  choices_ = {std::move(answers)};
  history_ = compiler::History{target_};
  library_ = compiler::KernelLibrary{target_};
}

}  // namespace reprise::plan
