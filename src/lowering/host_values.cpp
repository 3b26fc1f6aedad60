#include "lowering/host_values.hpp"

#include <algorithm>
#include <utility>

#include "core/element_type.hpp"
#include "core/tensor.hpp"
#include "ir/host_math.hpp"
#include "reprise/error.hpp"

namespace reprise::lowering {
namespace {

using ir::Op;

/// The most elements that the host computes from sizes alone. It does that again for each new shape.
constexpr std::int64_t kMaxDerivedElements = 1 << 16;

}  // namespace

HostValues::HostValues(ir::Builder& builder, const std::vector<InputSignature>& inputs, FoldBudget& budget)
    : builder_{builder}, inputs_{inputs}, budget_{budget} {}

bool HostValues::reads_data(ir::Value value) {
  while (std::ssize(reads_data_) <= value.id) {
    const ir::Node& node = program_.nodes[reads_data_.size()];
    reads_data_.push_back(node.op == Op::input ||
                          std::ranges::any_of(node.operands, [&](ir::Value x) { return reads_data_[x.id]; }));
  }
  return reads_data_[value.id];
}

Tensor HostValues::evaluate_constant(ir::Value value) {
  budget_.count(value);
  return constants_.evaluate(value);
}

/// Whether the node looks like shape arithmetic. Sums and float comparisons of inputs suggest real data: it would
/// change from run to run, and each new result would need a new plan.
bool HostValues::can_compute(ir::Value value) {
  const ir::Node& node = program_[value];
  const ir::Dim size = builder_.dim(node.size);
  if (!reads_data(value)) return size <= kMaxDerivedElements;
  // Asked before the size, whose guard would split the bucket of every NonZero.
  if (node.op == Op::contract || node.op == Op::library_op) return false;
  if (size > kMaxShapeInput) return false;
  switch (node.op) {
    case Op::input: return reads_inputs_ && node.index < std::ssize(inputs_) && inputs_[node.index].type == node.type;
    case Op::map: return node.type != ElementType::boolean || !is_float(program_[node.operands[0]].type);
    case Op::reduce: return node.function == ir::Function::mul && !is_float(node.type);
    default: return true;
  }
}

std::optional<std::vector<std::size_t>> HostValues::find_missing(ir::Value value) {
  std::vector<std::size_t> missing;
  bool can = true;
  ir::cone_of(program_, {value}, [&](ir::Value each) {
    const ir::Node& node = program_[each];
    if (node.is_constant || node.op == Op::kept || substitutions().replaces(each)) return true;
    can = can && can_compute(each);
    if (can && node.op == Op::input && !inputs_[node.index].value) missing.push_back(node.index);
    return !can;
  });
  return can ? std::optional{missing} : std::nullopt;
}

std::vector<std::size_t> HostValues::missing_for(ir::Value value) {
  return find_missing(value).value_or(std::vector<std::size_t>{});
}

bool HostValues::is_computable(ir::Value value) {
  const auto missing = find_missing(value);
  return missing && missing->empty();
}

/// Computes the value, and has every run compute it again.
const Derivation& HostValues::derive(ir::Value value, bool defines_symbols) {
  ir::Substitutions known = substitutions();
  known.sizes = [this](const ir::Size& size) {
    ir::Size now = symbols_.resolve(size);
    symbols_.require_steady(now);
    return now;
  };
  ir::Extract part = ir::extract(
      program_, {value}, [&](ir::Value each) { return program_[each].op == Op::input; }, known);
  Derivation derivation{std::move(part.program), {}, symbols_.count(), defines_symbols};
  for (const ir::Value input : part.inputs) derivation.inputs.push_back(program_[input].index);
  // Constants are copied out of the model's mapped files, since checking in each run whether those have changed would
  // be too slow.
  for (ir::Node& node : derivation.program.nodes) {
    if (node.data) node.data = clone(*node.data);
    budget_.spend(static_cast<double>(bytes_of(node.type, node.size.at(symbols_.values()))));
  }
  const InputValues value_of = [&](std::size_t place) -> const Tensor& { return inputs_[place].value.value(); };
  derivation.result = derivation.evaluate(symbols_.values(), value_of);
  derivation.remember(symbols_.values(), value_of);
  return derivations_.emplace_back(std::move(derivation));
}

std::optional<Tensor> HostValues::find(ir::Value value) {
  const ElementType type = program_[value].type;
  const Shape shape = ir::pin(builder_.dims(program_[value].shape));
  if (element_count(shape) == 0) return Tensor{type, shape};
  if (program_[value].is_constant) return evaluate_constant(value);
  if (const auto known = known_.find(value); known != known_.end()) return known->second;
  if (const std::optional<ir::Dims> dims = formulas(value))
    return clone(ir::host::cast(view(ir::pin(*dims), shape), type));
  if (!is_computable(value)) return std::nullopt;
  return known_[value] = derive(value, false).result;
}

std::vector<ir::Value> HostValues::steps_to(ir::Value value, std::vector<ir::Value>& opaque) {
  const auto is_at_hand = [&](ir::Value each) { return program_[each].is_constant || substitutions().replaces(each); };
  const auto is_leaf = [&](ir::Value each) {
    const ir::Node& node = program_[each];
    if (is_at_hand(each) || !has_formulas(program_, node, reads_data(each))) return true;
    // Of a value that the device computes, only the part that is wanted gets symbols.
    if (node.op != Op::view && node.op != Op::gather) return false;
    const ir::Value whole = node.operands[0];
    return reads_data(whole) && !is_at_hand(whole) && program_[whole].op != Op::input &&
           node.size.fixed() < program_[whole].size.fixed();
  };
  std::vector<ir::Value> steps;
  for (const ir::Value each : ir::cone_of(program_, {value}, is_leaf)) {
    if (!is_at_hand(each)) (is_leaf(each) ? opaque : steps).push_back(each);
  }
  return steps;
}

ir::Dims HostValues::dims_at_hand(ir::Value value) {
  if (const auto found = formulas_.find(value); found != formulas_.end()) return builder_.dims(found->second);
  const Tensor numbers =
      ir::host::cast(known_.contains(value) ? known_.at(value) : evaluate_constant(value), ElementType::int64);
  return {numbers.values<std::int64_t>().begin(), numbers.values<std::int64_t>().end()};
}

std::optional<ir::Dims> HostValues::formulas(ir::Value value) {
  if (is_float(program_[value].type)) return std::nullopt;
  std::vector<ir::Value> opaque;
  const std::vector<ir::Value> steps = steps_to(value, opaque);
  if (!opaque.empty()) return std::nullopt;
  for (const ir::Value step : steps) {
    std::vector<ir::Dims> operands;
    for (const ir::Value operand : program_[step].operands) operands.push_back(dims_at_hand(operand));
    learn(step, evaluate_dims(builder_, program_[step], operands));
  }
  return dims_at_hand(value);
}

bool HostValues::can_follow(ir::Value value) {
  return formulas(value) || (std::ranges::any_of(inputs_, &InputSignature::is_value_open) && is_computable(value));
}

std::vector<ir::Value> HostValues::make_symbols_for(ir::Value value, const std::string& name) {
  // A plan for fixed shapes and values has symbols only for what it reads back.
  const bool has_open_values = std::ranges::any_of(inputs_, &InputSignature::is_value_open);
  if (!has_open_values && symbols_.count() == 0 && find(value)) return {};
  std::vector<ir::Value> opaque;
  steps_to(value, opaque);
  std::vector<ir::Value> on_device;
  for (const ir::Value part : opaque) {
    ir::pin(builder_.dims(program_[part].shape));
    if (!is_computable(part)) {
      on_device.push_back(part);
    } else if (!is_small_integer(program_[part]) || (!has_open_values && needs_input_values(part))) {
      find(part);
    } else {
      const Tensor numbers = derive(builder_.cast(part, ElementType::int64), true).result;
      learn(part, symbols_.add_numbers(name, numbers.values<std::int64_t>()));
    }
  }
  return on_device;
}

/// Whether computing the value reads one of the model's inputs.
bool HostValues::needs_input_values(ir::Value value) {
  const auto is_known = [&](ir::Value each) { return substitutions().replaces(each) || !reads_data(each); };
  return std::ranges::any_of(ir::cone_of(program_, {value}, is_known),
                             [&](ir::Value each) { return program_[each].op == Op::input && !is_known(each); });
}

ir::Dim HostValues::copy_of(const ir::Dim& size, const std::string& name, ir::Range range, bool is_bucket) {
  derive(builder_.size(size.size()), true);
  return symbols_.add(name, size.example(), range, is_bucket);
}

Assumptions HostValues::take_assumptions() {
  return {std::exchange(derivations_, {}), symbols_.take_guards(), symbols_.names(), symbols_.values()};
}

}  // namespace reprise::lowering
