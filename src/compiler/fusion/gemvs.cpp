#include "compiler/fusion/gemvs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/codegen/precision.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/gemv_tiling.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

class GemvJoiner {
 public:
  GemvJoiner(const ir::Program& program, const Target& target, Fusion& fusion)
      : program_{program}, target_{target}, fusion_{fusion}, groups_{fusion.groups} {}

  void run() {
    if (std::ranges::none_of(groups_, [&](const Group& group) { return suits(group); })) return;
    for (Group& group : groups_) {
      for (const Value value : values_in({program_, fusion_, group})) {
        if (!group.stores(value) && fusion_.placement[value] == Placement::stored) readers_[value].push_back(&group);
      }
    }
    for (Group& group : groups_) join_as_gate(group);
    for (Group& group : groups_) join_as_norm(group);
    std::erase_if(groups_, [&](const Group& group) { return is_joined(group); });
    for (Group& group : groups_) {
      if (group.kind != Group::Kind::gemv && suits(group) && is_better_alone(group)) group.kind = Group::Kind::gemv;
    }
  }

 private:
  const ir::Node& matmul_of(const Group& group) const { return program_[group.anchors[0]]; }
  bool suits(const Group& group) const {
    return !group.anchors.empty() && suits_mma_gemv(program_, matmul_of(group), target_);
  }
  bool is_joined(const Group& group) const {
    return !group.is_copy && fusion_.placement[group.root] == Placement::inlined;
  }
  /// Whether only other kernels need the group's root.
  bool can_dissolve(const Group& group) const {
    return !group.is_copy && !group.output && !group.whole && group.side_results.empty() &&
           readers_.contains(group.root);
  }

  bool is_better_alone(const Group& group) const {
    if (matmul_of(group).op != Op::contract) return true;
    const GemvProblem problem = gemv_problem_of(program_, matmul_of(group));
    const std::string subject =
        fmt::format("one row {} {}x{}", name_of(matmul_of(group).type), problem.columns, problem.length);
    return choose(target_, {subject, {"gemm", "gemv"}}) == 1;
  }

  /// Whether the group reads `value` only through maps of its matmul's shape, so at the place of its own result.
  bool reads_in_epilogue(const Group& group, Value value) const {
    std::set<Value> after{value};
    for (const Value each : values_in({program_, fusion_, group})) {
      const ir::Node& node = program_[each];
      const auto is_after = [&](Value operand) { return after.contains(operand); };
      if (!is_computed_in({program_, fusion_, group}, each) || std::ranges::none_of(node.operands, is_after)) continue;
      if (node.op != Op::map) return false;
      after.insert(each);
    }
    return true;
  }

  /// Whether one kernel can load the weights of both in the same way.
  bool are_twins(const ir::Node& a, const ir::Node& b) const {
    const auto has_like_shape = [&](Value x, Value y) { return program_[x].shape == program_[y].shape; };
    return a.op == b.op && a.shape == b.shape && a.parameters == b.parameters && a.operands[0] == b.operands[0] &&
           std::ranges::equal(a.operands, b.operands, has_like_shape);
  }

  void join_as_gate(Group& gate) {
    if (!suits(gate) || gate.anchors.size() != 1 || !can_dissolve(gate) || readers_.at(gate.root).size() != 1) return;
    Group& reader = *readers_.at(gate.root)[0];
    if (!suits(reader) || reader.anchors.size() != 1 || !are_twins(matmul_of(gate), matmul_of(reader)) ||
        !reads_in_epilogue(reader, gate.root)) {
      return;
    }
    reader.kind = Group::Kind::gemv;
    reader.anchors.push_back(gate.anchors[0]);
    fusion_.placement[gate.root] = Placement::inlined;
    for (auto& [value, readers] : readers_) std::ranges::replace(readers, &gate, &reader);
  }

  void join_as_norm(Group& norm) {
    const auto is_short_sum = [&](Value value) {
      const ir::Node& node = program_[value];
      const Size& length = program_[node.operands[0]].size;
      return node.size == 1 && node.type == ElementType::float32 && node.function == ir::Function::add &&
             length.is_fixed() && length.fixed() <= kLongestStagedRow && length.fixed() % 8 == 0;
    };
    const auto can_hold_it = [&](const Group* reader) {
      const bool has_norm = program_[reader->anchors.empty() ? reader->root : reader->anchors.back()].op == Op::reduce;
      return suits(*reader) && !has_norm && gemv_problem_of(program_, matmul_of(*reader)).is_staged();
    };
    if (norm.kind != Group::Kind::row || !can_dissolve(norm) || !std::ranges::all_of(norm.anchors, is_short_sum) ||
        !std::ranges::all_of(readers_.at(norm.root), can_hold_it)) {
      return;
    }
    // Every block reads the norm's operands, which is too often for the host's memory.
    for (const Value value : values_in({program_, fusion_, norm})) fusion_.read_once[value] = false;
    fusion_.placement[norm.root] = Placement::inlined;
    for (Group* reader : std::set<Group*>{readers_.at(norm.root).begin(), readers_.at(norm.root).end()}) {
      reader->kind = Group::Kind::gemv;
      reader->anchors.insert(reader->anchors.end(), norm.anchors.begin(), norm.anchors.end());
    }
  }

  const ir::Program& program_;
  const Target& target_;
  Fusion& fusion_;
  std::vector<Group>& groups_;
  std::map<Value, std::vector<Group*>> readers_;  ///< Of each stored value.
};

}  // namespace

void join_gemvs(const ir::Program& program, const Target& target, Fusion& fusion) {
  GemvJoiner{program, target, fusion}.run();
}

}  // namespace reprise::compiler
