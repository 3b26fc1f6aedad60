#include "compiler/codegen/precision.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/element_type.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// A quotient that falls just short of a whole number must not be rounded down, for one.
bool has_steps(const ir::Node& node) {
  if (!is_float(node.type) || node.op == Op::routine) return true;
  constexpr std::array kStepped{Function::floor, Function::ceil, Function::round,
                                Function::sign,  Function::rem,  Function::pow};
  return node.op == Op::map && std::ranges::count(kStepped, node.function) > 0;
}

}  // namespace

std::vector<Value> values_in(const GroupInProgram& source) {
  std::set<Value> found{source.group.root};
  std::vector<Value> pending{source.group.root};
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

std::set<Value> rounded_values(const GroupInProgram& source, bool rounds_products) {
  const std::vector<Value> values = values_in(source);
  std::set<Value> exact;
  if (source.program[source.group.root].type != ElementType::float16) exact.insert(source.group.root);
  std::set<Value> rounded;
  for (const Value value : std::views::reverse(values)) {
    const ir::Node& node = source.program[value];
    const bool is_exact = exact.contains(value);
    if (!is_exact && (node.type == ElementType::float16 || node.type == ElementType::float32)) rounded.insert(value);
    const bool is_cast = node.op == Op::map && node.function == Function::cast;
    const bool rounds = (is_cast && node.type == ElementType::float16) || (rounds_products && node.op == Op::contract);
    if (has_steps(node) || (is_exact && !rounds) || node.type == ElementType::float64)
      exact.insert(node.operands.begin(), node.operands.end());
  }
  return rounded;
}

}  // namespace reprise::compiler
