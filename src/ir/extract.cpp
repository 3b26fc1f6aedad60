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

namespace {

Node resized(Node node, const std::function<Size(const Size&)>& replace) {
  if (!replace) return node;
  const auto apply = [&](Size& size) { size = size.is_fixed() ? size : replace(size); };
  for (Sizes* list : {&node.shape, &node.strides, &node.before, &node.parameters}) std::ranges::for_each(*list, apply);
  apply(node.offset);
  return node;
}

Extract copy_values(const Program& program, const std::vector<Value>& values, const std::vector<Value>& outputs,
                    const Leaves& is_input, const Substitutions& substitutions) {
  Extract result;
  Builder builder;
  std::map<Value, Value> renamed;
  const auto rename = [&](std::vector<Value> olds) {
    for (Value& value : olds) value = renamed.at(value);
    return olds;
  };
  for (const Value value : values) {
    const Node node = resized(program[value], substitutions.sizes);
    builder.set_origins(node.origins);
    if (substitutions.constants != nullptr && substitutions.constants->contains(value)) {
      renamed[value] = builder.constant(substitutions.constants->at(value));
    } else if (substitutions.replaces(value)) {
      const Node listed = resized({.parameters = substitutions.formulas->at(value)}, substitutions.sizes);
      renamed[value] = builder.reshape(builder.cast(builder.table(listed.parameters), node.type), node.shape);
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

}  // namespace

Extract extract(const Program& program, const std::vector<Value>& outputs, const Leaves& is_input,
                const Substitutions& substitutions) {
  const auto is_leaf = [&](Value each) { return substitutions.replaces(each) || is_input(each); };
  return copy_values(program, cone_of(program, outputs, is_leaf), outputs, is_input, substitutions);
}

Program with_sizes(const Program& program, const std::function<Size(const Size&)>& replace) {
  const auto is_input = [&](Value each) { return program[each].op == Op::input; };
  std::vector<Value> roots = program.outputs;
  roots.insert(roots.end(), program.inputs.begin(), program.inputs.end());
  return copy_values(program, cone_of(program, roots, is_input), program.outputs, is_input, {.sizes = replace}).program;
}

Program specialize(const Program& program, SymbolValues values) {
  return with_sizes(program, [&](const Size& size) { return size.at(values); });
}

}  // namespace reprise::ir
