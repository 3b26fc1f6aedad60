#include "compiler/analysis.hpp"

#include "ir/strides.hpp"

namespace reprise::compiler {

std::vector<ir::Value> values_of(const ir::Program& program) {
  std::vector<ir::Value> values(program.nodes.size());
  for (std::int32_t id = 0; id < std::ssize(values); ++id) values[id] = {id};
  return values;
}

Uses::Uses(const ir::Program& program) : users_{program}, outputs_{program} {
  for (const ir::Value user : values_of(program)) {
    for (const ir::Value operand : program[user].operands) {
      if (users_[operand].empty() || users_[operand].back() != user) users_[operand].push_back(user);
    }
  }
  for (const ir::Value output : program.outputs) ++outputs_[output];
}

Reordering reordering_of(const ir::Program& program, ir::Value value) {
  Reordering result{value, {}};
  while (ir::is_permutation(program, program[result.source])) {
    result.views.push_back(result.source);
    result.source = program[result.source].operands[0];
  }
  return result;
}

ir::Value under_views(const ir::Program& program, ir::Value value) {
  while (program[value].op == ir::Op::view) value = program[value].operands[0];
  return value;
}

}  // namespace reprise::compiler
