#include <algorithm>
#include <map>

#include "compiler/analysis.hpp"
#include "compiler/passes/passes.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

// Repeating this many element operations costs about as much as the kernel boundary that it spares.
constexpr double kMostRepeatedWork = 4e6;
// Many reductions mean a sequence of kernels, and a copy would double it.
constexpr int kMostRepeatedReductions = 16;
constexpr std::size_t kMostNodes = 1024;

bool is_leaf(const ir::Node& node) { return node.op == Op::input || node.op == Op::kept || node.is_constant; }

bool is_light(const ir::Node& node) {
  return is_leaf(node) || (node.op != Op::contract && node.op != Op::attention && node.op != Op::library_op);
}

/// The values that `output` is computed from, each mapped to itself.
std::map<Value, Value> cone_of(const ir::Program& program, Value output) {
  std::map<Value, Value> cone;
  for (std::vector<Value> pending{output}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (is_leaf(program[value]) || !cone.emplace(value, value).second) continue;
    pending.insert(pending.end(), program[value].operands.begin(), program[value].operands.end());
  }
  return cone;
}

}  // namespace

ir::Program separate_outputs(ir::Program program) {
  if (program.outputs.size() < 2 || program.nodes.size() > kMostNodes || !std::ranges::all_of(program.nodes, is_light))
    return program;
  const auto is_reduction = [](const ir::Node& node) { return node.op == Op::reduce && !node.is_constant; };
  // The copies are made without a Builder, which would share them again.
  ir::Program separated = program;
  PerValue<bool> is_taken{program};
  double repeated = 0;
  int repeated_reductions = 0;
  for (Value& output : separated.outputs) {
    std::map<Value, Value> cone = cone_of(program, output);
    for (auto& [value, copy] : cone) {
      ir::Node node = program[value];
      if (is_taken[value] && node.op != Op::view) {
        repeated += static_cast<double>((node.op == Op::reduce ? program[node.operands[0]] : node).size.most());
      }
      if (is_taken[value] && is_reduction(node) && ++repeated_reductions > kMostRepeatedReductions) return program;
      is_taken[value] = true;
      for (Value& operand : node.operands) operand = cone.contains(operand) ? cone.at(operand) : operand;
      copy = {static_cast<std::int32_t>(separated.nodes.size())};
      separated.nodes.push_back(std::move(node));
    }
    if (repeated > kMostRepeatedWork || separated.nodes.size() > program.nodes.size() + kMostNodes) return program;
    if (!cone.empty()) output = cone.at(output);
  }
  return remove_dead_nodes(std::move(separated));
}

}  // namespace reprise::compiler
