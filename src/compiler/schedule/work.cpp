#include "compiler/schedule/work.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;

bool reads_whole_operands(Op op) {
  return op == Op::reduce || op == Op::contract || op == Op::attention || op == Op::library_op;
}

double products_of(const ir::Program& program, const ir::Node& node) {
  const ir::Node& first = program[node.operands[0]];
  if (node.op == Op::contract)
    return static_cast<double>(node.size.most()) * static_cast<double>(first.shape.back().most());
  return static_cast<double>(first.size.most() + node.size.most()) *
         static_cast<double>(program[node.operands[1]].shape[1].most());
}

}  // namespace

void count_work(const ir::Program& program, const Fusion& fusion, const Group& group, Work& work) {
  const ir::Node& root = program[group.root];
  work.bytes += bytes_of(root.type, root.size.most());
  // How many elements of each value are needed. Users come first.
  std::map<ir::Value, std::int64_t, std::greater<>> needed{{group.root, root.size.most()}};
  for (const ir::Value value : group.side_results)
    work.bytes += bytes_of(program[value].type, needed[value] = root.size.most());
  for (const auto& [value, wanted] : needed) {
    const ir::Node& node = program[value];
    const std::int64_t count = std::min(wanted, node.size.most());
    const bool is_computed = fusion.placement[value] == Placement::inlined || group.stores(value) ||
                             std::ranges::count(group.anchors, value) != 0;
    if (!is_computed) {
      work.bytes += bytes_of(node.type, count);
      continue;
    }
    if (node.op == Op::contract || node.op == Op::attention) work.operations += 2 * products_of(program, node);
    if (node.op == Op::reduce) work.operations += static_cast<double>(program[node.operands[0]].size.most());
    if (node.op == Op::contract || node.op == Op::attention) work.product_type = program[node.operands[0]].type;
    for (const ir::Value operand : node.operands) {
      const std::int64_t size = program[operand].size.most();
      std::int64_t& sum = needed[operand];
      sum = std::min(size, sum + (reads_whole_operands(node.op) ? size : count));
    }
  }
}

}  // namespace reprise::compiler
