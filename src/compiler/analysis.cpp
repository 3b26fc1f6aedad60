#include "compiler/analysis.hpp"

#include <algorithm>
#include <utility>

#include "core/element_type.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {

std::vector<ir::Value> values_of(const ir::Program& program) {
  std::vector<ir::Value> values(program.nodes.size());
  std::int32_t id = 0;
  for (ir::Value& value : values) value.id = id++;
  return values;
}

PerValue<bool> static_values(const ir::Program& program) {
  PerValue<bool> is_static{program};
  for (const ir::Value value : values_of(program)) {
    const ir::Node& node = program[value];
    is_static[value] = node.op != ir::Op::input && node.op != ir::Op::scores && node.op != ir::Op::kept &&
                       std::ranges::all_of(node.operands, [&](ir::Value operand) { return is_static[operand]; });
  }
  return is_static;
}

bool widens(const ir::Program& program, const ir::Node& node) {
  return node.op == ir::Op::map && node.function == ir::Function::cast && node.type == ElementType::float32 &&
         is_half(program[node.operands[0]].type);
}

Uses::Uses(const ir::Program& program) : entries_{program} {
  const std::vector<ir::Value> values = values_of(program);
  for (const ir::Node& user : program.nodes) {
    for (const ir::Value operand : user.operands) ++entries_[operand].first;
  }
  std::size_t room = 0;
  for (const ir::Value value : values) room += std::exchange(entries_[value].first, room);
  users_.resize(room);
  for (const ir::Value user : values) {
    for (const ir::Value operand : program[user].operands) {
      Entry& entry = entries_[operand];
      if (entry.users == 0 || users(operand).back() != user) users_[entry.first + entry.users++] = user;
    }
  }
  for (const ir::Value output : program.outputs) ++entries_[output].outputs;
}

Reordering reordering_of(const ir::Program& program, ir::Value value) {
  Reordering result{value, {}};
  while (ir::is_permutation(program, program[result.source])) {
    result.views.push_back(result.source);
    result.source = program[result.source].operands[0];
  }
  return result;
}

}  // namespace reprise::compiler
