#include "compiler/passes/rewriter.hpp"

#include <algorithm>

#include "compiler/passes/passes.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

/// Keeps the live nodes of `order`, in that order except that constants go first. Reuses the storage of `spare`.
void keep_live(ir::Program& program, std::vector<Value> order, std::vector<ir::Node>& spare) {
  std::ranges::stable_partition(order, [&](Value value) { return program[value].is_constant; });
  PerValue<bool> live{program};
  for (const Value value : program.inputs) live[value] = true;
  for (const Value value : program.outputs) live[value] = true;
  for (auto value = order.rbegin(); value != order.rend(); ++value) {
    if (!live[*value]) continue;
    for (const Value operand : program[*value].operands) live[operand] = true;
  }
  PerValue<Value> renamed{program};
  spare.reserve(program.nodes.capacity());
  for (const Value value : order) {
    if (!live[value]) continue;
    renamed[value] = {static_cast<std::int32_t>(spare.size())};
    for (Value& operand : spare.emplace_back(std::move(program.nodes[value.id])).operands) operand = renamed[operand];
  }
  program.nodes.swap(spare);
  spare.clear();
  for (Value& value : program.inputs) value = renamed[value];
  for (Value& value : program.outputs) value = renamed[value];
}

}  // namespace

Rewriter::Rewriter(ir::Program program) {
  spare_.reserve(2 * program.nodes.size());
  keep_live(program, values_of(program), spare_);
  builder_.adopt(std::move(program));
}

void Rewriter::apply(const Rule& rule) {
  const std::vector<Value> olds = values_of(program());
  renamed_ = olds;
  order_.clear();
  order_.reserve(2 * olds.size());
  place_.assign(olds.size(), 0);
  builder_.forget();
  for (const Value old : olds) {
    const ir::Node& node = program()[old];
    builder_.origins_.clear();
    for (const int origin : node.origins) builder_.origins_.push_back(origin);
    const std::optional<Value> replaced = node.is_constant ? std::nullopt : rule(old);
    renamed_[old.id] = replaced ? *replaced : keep(old);
    while (place_.size() < program().nodes.size()) list({static_cast<std::int32_t>(place_.size())});
    if (renamed_[old.id] == old) list(old);
  }
  if (order_ != olds) renumber();
}

Value Rewriter::keep(Value old) {
  const ir::Node& node = program()[old];
  const auto is_view = [&](Value operand) { return program()[(*this)(operand)].op == ir::Op::view; };
  const bool may_simplify =
      node.op == ir::Op::view || (node.op == ir::Op::map && std::ranges::all_of(node.operands, is_view));
  if (may_simplify && std::ranges::any_of(node.operands, [&](Value operand) { return (*this)(operand) != operand; })) {
    builder_.origins_ = node.origins;
    return builder_.rebuild(node, operands(old));
  }
  return builder_.share(old);
}

void Rewriter::list(Value value) {
  if (value.id == std::ssize(place_)) place_.emplace_back();
  place_[value.id] = order_.size();
  order_.push_back(value);
}

std::size_t Rewriter::place_of(Value value) const {
  return value.id < std::ssize(place_) ? place_[value.id] : order_.size() + value.id;
}

void Rewriter::renumber() {
  ir::Program& program = builder_.program_;
  for (ir::Node& node : program.nodes) {
    for (Value& operand : node.operands) operand = operand.id < std::ssize(renamed_) ? (*this)(operand) : operand;
  }
  for (Value& output : program.outputs) output = (*this)(output);
  keep_live(program, order_, spare_);
}

std::vector<Value> Rewriter::operands(Value old) const {
  std::vector<Value> result = program()[old].operands;
  for (Value& operand : result) operand = (*this)(operand);
  return result;
}

void Rewriter::stand_for(const std::vector<Value>& olds) {
  std::vector<int>& origins = builder_.origins_;
  origins.clear();
  for (const Value old : olds)
    origins.insert(origins.end(), program()[old].origins.begin(), program()[old].origins.end());
}

ir::Program remove_dead_nodes(ir::Program program) {
  std::vector<ir::Node> spare;
  keep_live(program, values_of(program), spare);
  return program;
}

}  // namespace reprise::compiler
