#include "compiler/fusion/fusion.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/fusion/steps.hpp"
#include "ir/folding.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

bool is_packed(const FusionState& state, Value value) {
  const ir::Node& node = state.program[value];
  if (node.op == Op::kept) return true;
  if (node.op == Op::gather)
    return state.packed[node.operands[0]] && node.size.most() > state.program[node.operands[1]].size.most();
  const auto is_weight = [&](Value operand) { return state.packed[operand] || state.is_static[operand]; };
  return !state.is_static[value] && !node.operands.empty() && !ir::is_anchor(node.op) &&
         std::ranges::all_of(node.operands, is_weight);
}

void place_leaves(FusionState& state) {
  for (const Value value : values_of(state.program)) {
    const ir::Node& node = state.program[value];
    state.pinned[value] = node.op == Op::scores;
    for (const Value operand : node.operands) {
      if (state.pinned[operand] && node.op != Op::attention) state.pinned[value] = true;
    }
    state.footprint[value] = ir::footprint_of(node, [&](Value operand) { return state.footprint[operand]; });
    state.packed[value] = is_packed(state, value);
    if (node.op == Op::input) state.result.placement[value] = Placement::input;
    if (ir::is_folded(node, state.footprint[value])) {
      state.result.placement[value] = Placement::folded;
    } else if (node.op == Op::library_op && !takes_epilogue(node)) {
      state.result.placement[value] = Placement::stored;
      state.result.groups.push_back({.kind = Group::Kind::library_op, .root = value, .anchors = {value}});
    }
  }
}

/// Lets the kernel that computes an output write it in place, if it can.
bool write_in_place(FusionState& state, std::size_t output, std::map<Value, std::size_t>& writers) {
  const ir::Program& program = state.program;
  auto [source, views] = reordering_of(program, program.outputs[output]);
  std::vector<Group>& groups = state.result.groups;
  const bool is_dense = std::ranges::all_of(views, [&](Value view) { return ir::is_dense(program[view]); });
  if (!writers.contains(source)) {
    if (!is_dense || state.result.placement[source] != Placement::inlined || program[source].op == Op::view)
      return false;
    state.result.placement[source] = Placement::stored;
    writers[source] = groups.size();
    groups.push_back({.root = source, .output = output});
    return true;
  }
  Group& group = groups[writers[source]];
  const auto has_one_use = [&](Value value) { return state.uses.count(value) == 1; };
  const bool can_reorder =
      can_take_route(program, group) && has_one_use(source) && std::ranges::all_of(views, has_one_use);
  if (group.output || !(is_dense || can_reorder)) return false;
  group.output = output;
  if (!is_dense) group.route = route_through(program, views);
  return true;
}

void group_outputs(FusionState& state) {
  std::map<Value, std::size_t> writers;
  for (std::size_t i = 0; i < state.result.groups.size(); ++i) writers.emplace(state.result.groups[i].root, i);
  for (std::size_t output = 0; output < state.program.outputs.size(); ++output) {
    const Value value = state.program.outputs[output];
    if (state.program[value].size == 0 || write_in_place(state, output, writers)) continue;
    state.result.groups.push_back({.root = value, .output = output, .is_copy = true});
  }
}

}  // namespace

Fusion fuse(const ir::Program& program) {
  FusionState state{program};
  place_leaves(state);
  group_epilogues(state);
  group_rows(state);
  group_outputs(state);
  place_the_rest(state);
  write_into_concats(state);
  std::ranges::stable_sort(state.result.groups, {}, [](const Group& group) {
    return std::tuple{group.root, group.is_copy};
  });
  store_side_results(state);
  return std::move(state.result);
}

}  // namespace reprise::compiler
