#include "lowering/host_values.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/element_type.hpp"
#include "core/error.hpp"
#include "ir/extract.hpp"

namespace reprise::lowering {
namespace {

using ir::Op;

/// The charge to the fold budget for evaluating one small node in one iteration of a loop.
constexpr double kBytesPerTry = 16;

/// Copies an input, because the program outlives the caller's memory. The copy of a 4-bit tensor has the type uint8.
Tensor copy_as(const ir::Node& node, const Tensor& value) {
  Tensor copy{node.type, node.shape};
  std::ranges::copy(value.bytes(), copy.mutable_bytes().begin());
  return copy;
}

}  // namespace

bool Assumptions::hold(const std::function<Tensor(std::size_t)>& value_of) const {
  ir::Evaluator evaluator{
      program, [&](std::int64_t index) { return copy_as(program[program.inputs[index]], value_of(inputs[index])); }};
  try {
    return std::ranges::equal(program.outputs, results, [&](ir::Value output, const Tensor& result) {
      return std::ranges::equal(evaluator.evaluate(output).bytes(), result.bytes());
    });
  } catch (const Error&) {
    return false;  // An index is out of range. Lowering again will report it with the node's name.
  }
}

HostValues::HostValues(const ir::Program& program, const std::vector<InputSignature>& inputs, FoldBudget& budget)
    : program_{program},
      inputs_{inputs},
      budget_{budget},
      evaluator_{program, std::bind_front(&HostValues::input_value, this)} {}

Tensor HostValues::input_value(std::int64_t index) const {
  return copy_as(program_[program_.inputs[index]], inputs_[index].value.value());
}

Tensor HostValues::evaluate(ir::Value value) {
  budget_.count(value, known_);
  return evaluator_.evaluate(value);
}

/// Whether the node looks like shape arithmetic. Sums and float comparisons suggest real data: it would change from run
/// to run, and each new result would need a new plan.
bool HostValues::can_compute(const ir::Node& node) const {
  if (node.size > kMaxShapeInput) return false;
  switch (node.op) {
    case Op::input: return reads_inputs_ && node.index < std::ssize(inputs_);
    case Op::map: return node.type != ElementType::boolean || !is_float(program_[node.operands[0]].type);
    case Op::reduce: return node.function == ir::Function::mul && !is_float(node.type);
    case Op::contract:
    case Op::library_op: return false;
    default: return true;
  }
}

std::optional<std::vector<std::size_t>> HostValues::find_missing(ir::Value value) const {
  std::vector<std::size_t> missing;
  bool can = true;
  ir::cone_of(program_, {value}, [&](ir::Value each) {
    const ir::Node& node = program_[each];
    if (node.is_constant || node.op == Op::kept || known_.contains(each)) return true;
    can = can && can_compute(node);
    if (can && node.op == Op::input && !inputs_[node.index].value) missing.push_back(node.index);
    return !can;
  });
  return can ? std::optional{missing} : std::nullopt;
}

std::vector<std::size_t> HostValues::missing_for(ir::Value value) const {
  return find_missing(value).value_or(std::vector<std::size_t>{});
}

std::optional<Tensor> HostValues::find(ir::Value value) {
  const ir::Node& node = program_[value];
  if (node.size == 0) return Tensor{node.type, node.shape};
  if (node.is_constant) return evaluate(value);
  if (const auto missing = find_missing(value); !missing || !missing->empty()) return std::nullopt;
  Tensor result = evaluate(value);
  if (known_.emplace(value, result).second && reads_inputs_) assumed_.push_back(value);
  return result;
}

void HostValues::note_steps(ir::Value number, std::int64_t count) {
  constexpr std::int64_t kMostTried = 1 << 16;
  if (count <= kMostTried) step_counts_[number] = count;
}

std::optional<ir::Value> HostValues::for_each_step(ir::Value value, const std::function<bool(const Tensor&)>& visit) {
  const auto is_number = [&](ir::Value each) { return step_counts_.contains(each); };
  const auto is_fixed = [&](ir::Value each) {
    return !is_number(each) && (program_[each].is_constant || known_.contains(each));
  };
  const auto is_leaf = [&](ir::Value each) {
    return is_fixed(each) || program_[each].op == Op::input || !can_compute(program_[each]);
  };
  std::vector<ir::Value> leaves = ir::cone_of(program_, {value}, is_leaf);
  std::erase_if(leaves, std::not_fn(is_leaf));
  const auto number = std::ranges::find_if(leaves, is_number);
  if (number == leaves.end() || std::ranges::count_if(leaves, std::not_fn(is_fixed)) != 1) return std::nullopt;
  std::map<ir::Value, Tensor> fixed;
  for (const ir::Value leaf : leaves) {
    if (leaf != *number) fixed.emplace(leaf, evaluate(leaf));
  }
  const ir::Program part = ir::extract(program_, {value}, is_number, fixed).program;
  budget_.spend(static_cast<double>(step_counts_.at(*number)) * static_cast<double>(part.nodes.size()) * kBytesPerTry);
  for (std::int64_t step = 0; step < step_counts_.at(*number); ++step) {
    Tensor given{ElementType::int64, {}};
    given.mutable_values<std::int64_t>()[0] = step;
    ir::Evaluator evaluator{part, [&](std::int64_t) { return given; }};
    try {
      if (!visit(evaluator.evaluate(part.outputs[0]))) return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;  // An index is out of range, in a step that may never be taken.
    }
  }
  return *number;
}

void HostValues::learn(ir::Value value, const Tensor& answer) {
  evaluator_.provide(value, answer);
  known_.emplace(value, answer);
}

void HostValues::stop_reading_inputs() {
  if (!std::exchange(reads_inputs_, false)) return;
  // The assumptions cover only the values that were asked for. Intermediate results may differ in the next run, so they
  // must not be used again.
  evaluator_.forget_variables();
  for (const auto& [value, result] : known_) evaluator_.provide(value, result);
}

Assumptions HostValues::assumptions() const {
  ir::Extract part = ir::extract(program_, assumed_, [&](ir::Value each) { return program_[each].op == Op::input; });
  Assumptions result{std::move(part.program)};
  for (const ir::Value input : part.inputs) result.inputs.push_back(program_[input].index);
  for (const ir::Value value : assumed_) result.results.push_back(known_.at(value));
  return result;
}

}  // namespace reprise::lowering
