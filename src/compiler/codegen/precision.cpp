#include "compiler/codegen/precision.hpp"

#include <algorithm>
#include <ranges>

#include "core/element_type.hpp"

namespace reprise::compiler {
using ir::Op;
using ir::Value;

std::optional<Quantisation> quantisation_of(const ir::Program& program, const ir::Node& node,
                                            const std::function<bool(Value)>& is_computed) {
  using enum ir::Function;
  if (node.function != cast || (node.type != ElementType::int8 && node.type != ElementType::uint8)) return std::nullopt;
  const ir::Node* step = &node;
  for (const ir::Function function : {add, round, div}) {
    const Value value = step->operands[0];
    step = &program[value];
    if (step->op != Op::map || step->function != function || step->type != ElementType::float32 ||
        !is_computed(value)) {
      return std::nullopt;
    }
  }
  const Quantisation parts{step->operands[0], step->operands[1], program[node.operands[0]].operands[1]};
  const ir::Node& zero = program[under_views(program, parts.zero)];
  const bool fits = zero.op == Op::map && zero.function == cast && bytes_of(program[zero.operands[0]].type) == 1;
  return fits ? std::optional{parts} : std::nullopt;
}

std::vector<Value> values_in(const GroupInProgram& source) {
  std::vector<Value> pending = source.group.side_results;
  pending.push_back(source.group.root);
  std::set<Value> found{pending.begin(), pending.end()};
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!is_computed_in(source, value)) continue;
    for (const Value operand : source.program[value].operands) {
      if (found.insert(operand).second) pending.push_back(operand);
    }
  }
  return {found.begin(), found.end()};
}

bool is_quantised_afterwards(const GroupInProgram& source, Value gemm) {
  return std::ranges::any_of(values_in(source), [&](Value value) {
    const ir::Node& node = source.program[value];
    return value > gemm && is_computed_in(source, value) && node.op == ir::Op::map &&
           node.function == ir::Function::round;
  });
}

std::set<Value> values_to_round(const GroupInProgram& source) {
  const std::vector<Value> values = values_in(source);
  const Group& group = source.group;
  std::set<Value> on_chip;
  for (std::size_t i = 1; i < group.anchors.size() && group.kind == Group::Kind::chain; i += 2)
    on_chip.insert(group.anchors[i]);
  std::set<Value> read_wide;
  std::set<Value> found;
  for (const Value value : std::views::reverse(values)) {
    if (!is_computed_in(source, value)) continue;
    const ir::Node& node = source.program[value];
    const bool is_read_wide = read_wide.contains(value) && !on_chip.contains(value);
    if (is_read_wide && node.is_rounded) found.insert(value);
    // A node that only selects among halves gives the same result whether they are rounded before it or after.
    if (node.op == Op::contract || (is_half(node.type) && ir::only_selects(node) && !is_read_wide)) continue;
    read_wide.insert(node.operands.begin() + (node.op == Op::attention ? 3 : 0), node.operands.end());
  }
  return found;
}

}  // namespace reprise::compiler
