#include "ir/extract.hpp"

#include <algorithm>
#include <set>

#include "ir/builder.hpp"

namespace reprise::ir {

std::vector<Value> cone_of(const Program& program, const std::vector<Value>& roots, const Leaves& is_leaf) {
  std::vector<Value> cone;
  std::set<Value> pending{roots.begin(), roots.end()};
  while (!pending.empty()) {
    const Value value = cone.emplace_back(pending.extract(std::prev(pending.end())).value());
    if (!is_leaf(value)) pending.insert(program[value].operands.begin(), program[value].operands.end());
  }
  std::ranges::reverse(cone);
  return cone;
}

Extract extract(const Program& program, const std::vector<Value>& outputs, const Leaves& is_input,
                const std::map<Value, Tensor>& known) {
  Extract result;
  Builder builder;
  std::map<Value, Value> renamed;
  const auto rename = [&](std::vector<Value> values) {
    for (Value& value : values) value = renamed.at(value);
    return values;
  };
  for (const Value value :
       cone_of(program, outputs, [&](Value each) { return known.contains(each) || is_input(each); })) {
    const Node& node = program[value];
    builder.set_origins(node.origins);
    if (known.contains(value)) {
      renamed[value] = builder.constant(known.at(value));
    } else if (is_input(value)) {
      builder.set_origins({});
      renamed[value] = builder.input(node.type, node.shape);
      result.inputs.push_back(value);
    } else {
      renamed[value] = builder.rebuild(node, rename(node.operands));
    }
  }
  result.program = std::move(builder).finish(rename(outputs));
  return result;
}

}  // namespace reprise::ir
