#include "compiler/passes/rewriter.hpp"

#include "compiler/passes/passes.hpp"

namespace reprise::compiler {

ir::Program Rewriter::apply(const ir::Program& program, const Rule& rule) {
  Rewriter rewriter{program};
  for (const bool constants : {true, false}) {
    for (const ir::Value old : values_of(program)) {
      if (program[old].is_constant != constants) continue;
      rewriter.stand_for({old});
      const std::optional<ir::Value> replaced = constants ? std::nullopt : rule(rewriter, old);
      rewriter.renamed_[old] = replaced ? *replaced : rewriter.builder_.rebuild(program[old], rewriter.operands(old));
    }
  }
  std::vector<ir::Value> outputs = program.outputs;
  for (ir::Value& output : outputs) output = rewriter(output);
  return remove_dead_nodes(std::move(rewriter.builder_).finish(outputs));
}

std::vector<ir::Value> Rewriter::operands(ir::Value old) const {
  std::vector<ir::Value> result = program_[old].operands;
  for (ir::Value& operand : result) operand = renamed_[operand];
  return result;
}

void Rewriter::stand_for(const std::vector<ir::Value>& olds) {
  std::vector<int> origins;
  for (const ir::Value old : olds)
    origins.insert(origins.end(), program_[old].origins.begin(), program_[old].origins.end());
  builder_.set_origins(std::move(origins));
}

ir::Program remove_dead_nodes(ir::Program program) {
  const std::vector<ir::Value> values = values_of(program);
  PerValue<bool> live{program};
  for (const ir::Value value : program.inputs) live[value] = true;
  for (const ir::Value value : program.outputs) live[value] = true;
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    for (const ir::Value operand : program[*value].operands) live[operand] = live[operand] || live[*value];
  }
  PerValue<ir::Value> renamed{program};
  std::vector<ir::Node> kept;
  for (const ir::Value value : values) {
    if (!live[value]) continue;
    renamed[value] = {static_cast<std::int32_t>(kept.size())};
    kept.push_back(std::move(program.nodes[value.id]));
    for (ir::Value& operand : kept.back().operands) operand = renamed[operand];
  }
  program.nodes = std::move(kept);
  for (ir::Value& value : program.inputs) value = renamed[value];
  for (ir::Value& value : program.outputs) value = renamed[value];
  return program;
}

}  // namespace reprise::compiler
