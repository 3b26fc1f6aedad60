#include "compiler/general/outline.hpp"

#include <algorithm>

#include "compiler/codegen/sizes.hpp"
#include "ir/evaluator.hpp"

namespace reprise::compiler {

using ir::Op;
using ir::Value;

Outline Outliner::operator()(const Group& group) {
  outline_.members.clear();
  outline_.numbers.clear();
  outline_.origins.clear();
  words_ = {static_cast<std::int32_t>(group.kind), static_cast<std::int32_t>(group.route.size())};
  visit(group, group.root);
  for (const Value anchor : group.anchors) words_.push_back(visit(group, anchor));
  for (const Outline::Member& member : outline_.members) place_[member.value] = -1;
  for (const ir::Node& view : group.route) {
    add({.node = &view, .source = -1, .is_loaded = false});
    outline_.origins.insert(outline_.origins.end(), view.origins.begin(), view.origins.end());
  }
  outline_.numbers.push_back(group.inner);
  outline_.structure = digest_of(std::as_bytes(std::span{words_}));
  std::ranges::sort(outline_.origins);
  outline_.origins.erase(std::ranges::unique(outline_.origins).begin(), outline_.origins.end());
  return outline_;
}

// Goes where ElementWriter::compute may go.
std::int32_t Outliner::visit(const Group& group, Value value) {
  if (place_[value] >= 0) return place_[value];
  const ir::Node& node = program_[value];
  const Placement placement = fusion_.placement[value];
  const bool is_folded = placement == Placement::folded;
  const bool is_literal = is_folded && node.size == 1;
  const bool is_loaded = is_literal || (placement != Placement::inlined && (value != group.root || group.is_copy));
  if (is_loaded) {
    words_.push_back(is_literal ? -1 : is_folded ? -2 : -3);
  } else {
    for (const Value operand : node.operands) visit(group, operand);
    words_.insert(words_.end(),
                  {static_cast<std::int32_t>(node.op), static_cast<std::int32_t>(node.function),
                   static_cast<std::int32_t>(node.axis), node.zero_empty_rows ? 1 : 0, node.is_rounded ? 1 : 0,
                   node.is_quick ? 1 : 0, static_cast<std::int32_t>(node.operands.size())});
    for (const Value operand : node.operands) words_.push_back(place_[operand]);
    // A broadcast is shared by all the nodes that need it, most of which are in other kernels.
    if (node.op != Op::view || node.size <= program_[node.operands[0]].size)
      outline_.origins.insert(outline_.origins.end(), node.origins.begin(), node.origins.end());
  }
  const bool is_gather = !is_loaded && node.op == Op::gather;
  add({.node = &node,
       .value = value,
       .source = !is_loaded && node.op == Op::view ? place_[node.operands[0]] : -1,
       .is_loaded = is_loaded,
       .has_own = is_literal || is_gather});
  if (is_gather) outline_.numbers.push_back(fault_of(node));
  if (is_literal)
    outline_.numbers.push_back(node.data ? wide_bits(*node.data) : wide_bits(ir::Evaluator{program_}.evaluate(value)));
  return place_[value] = static_cast<std::int32_t>(outline_.members.size() - 1);
}

void Outliner::add(Outline::Member member) {
  const ir::Node& node = *member.node;
  std::vector<std::int64_t>& numbers = outline_.numbers;
  member.first = static_cast<std::uint32_t>(numbers.size());
  outline_.members.push_back(member);
  words_.push_back(static_cast<std::int32_t>(node.type));
  words_.push_back(static_cast<std::int32_t>(node.shape.size()));
  numbers.insert(numbers.end(), node.shape.begin(), node.shape.end());
  if (member.is_loaded) return;
  if (node.op == Op::pad) numbers.insert(numbers.end(), node.before.begin(), node.before.end());
  if (node.op == Op::view) {
    numbers.insert(numbers.end(), node.strides.begin(), node.strides.end());
    numbers.push_back(node.offset);
  }
}

}  // namespace reprise::compiler
