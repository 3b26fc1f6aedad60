// Grows groups forward from their anchors: matmuls and reductions. A group ends at a value that all paths from its
// anchor pass through, so that it has one result, and nothing inside it is needed elsewhere.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "compiler/fusion/steps.hpp"
#include "compiler/index.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/library/packed.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

constexpr std::size_t kMaxMembers = 128;

struct Walk {
  std::vector<Value> members;     ///< Ascending, from the anchor on.
  std::vector<std::size_t> ends;  ///< The lengths of the prefixes of `members` that could be a group.
};

template <class Admits>
Walk walk_from(const FusionState& state, Value anchor, const Admits& admits) {
  Walk walk;
  std::set<Value> frontier{anchor};
  while (!frontier.empty() && walk.members.size() < kMaxMembers) {
    const Value value = frontier.extract(frontier.begin()).value();
    if (value != anchor && !admits(value)) break;
    walk.members.push_back(value);
    const bool is_left_to_readers =
        value != anchor && dequantises(state.program, value) && !state.uses.is_output(value);
    if (frontier.empty() && state.program[value].op != Op::view && !is_left_to_readers)
      walk.ends.push_back(walk.members.size());
    if (state.uses.is_output(value)) break;
    frontier.insert(state.uses.users(value).begin(), state.uses.users(value).end());
  }
  return walk;
}

void commit(FusionState& state, Group group, const std::vector<Value>& members) {
  for (const Value member : members) {
    state.pinned[member] = true;
    state.result.placement[member] = member == group.root ? Placement::stored : Placement::inlined;
  }
  state.result.groups.push_back(std::move(group));
}

/// Checks that each row of a candidate's root reads only that row of each reduction.
class RowCheck {
 public:
  RowCheck(const ir::Program& program, const std::set<Value>& members, const Size& rows, const Size& inner)
      : program_{program},
        members_{members},
        inner_{inner},
        outer_{algebra_.variable(rows / inner)},
        within_{algebra_.variable(inner)},
        rows_{rows} {}

  bool holds(const std::vector<ir::Node>& order) {
    const Value root = *members_.rbegin();
    const Size columns = program_[root].size / rows_;
    Index index = (outer_ * columns + algebra_.variable(columns)) * inner_ + within_;
    for (const ir::Node& view : order) index = algebra_.through(view, index);
    return visit(root, index);
  }

 private:
  bool visit(Value value, const Index& index) {
    if (!members_.contains(value) || !seen_.emplace(value, index).second) return true;
    if (seen_.size() > 8 * kMaxMembers) return false;
    const ir::Node& node = program_[value];
    if (node.op == Op::view) return visit(node.operands[0], algebra_.through(node, index));
    if (node.op == Op::map)
      return std::ranges::all_of(node.operands, [&](Value operand) { return visit(operand, index); });
    if (node.op == Op::concat) return visit_concat(node, index);
    if (node.op == Op::gather) return visit_gather(node, index);
    const Size length = program_[node.operands[0]].shape.back();
    return index == outer_ * inner_ + within_ && visit(node.operands[0], index * length + algebra_.variable(length));
  }

  bool visit_concat(const ir::Node& node, const Index& index) {
    const Size stride = dense_strides(node.shape)[node.axis];
    const auto [outer, along] = algebra_.divide(index, node.shape[node.axis] * stride);
    Size start = 0;
    for (const Value part : node.operands) {
      const Size extent = program_[part].shape[node.axis] * stride;
      const auto inside = algebra_.confine(along - start, extent);
      if (inside && !visit(part, outer * extent + inside->index)) return false;
      start += extent;
    }
    return true;
  }

  bool visit_gather(const ir::Node& node, const Index& index) {
    const Sizes& source = program_[node.operands[0]].shape;
    const Size stride = dense_strides(source)[node.axis];
    const auto [rest, inner] = algebra_.divide(index, stride);
    const auto [outer, along] = algebra_.divide(rest, program_[node.operands[1]].size);
    const Index picked = algebra_.variable(source[node.axis]);
    return visit(node.operands[1], along) &&
           visit(node.operands[0], (outer * source[node.axis] + picked) * stride + inner);
  }

  const ir::Program& program_;
  const std::set<Value>& members_;
  IndexAlgebra algebra_;
  Size inner_;
  Index outer_;
  Index within_;
  Size rows_;
  std::set<std::pair<Value, Index>> seen_;
};

class RowGrouper {
 public:
  explicit RowGrouper(FusionState& state) : state_{state}, program_{state.program}, root_of_{state.program} {}

  void run() {
    for (const Value value : values_of(program_)) {
      if (program_[value].op == Op::reduce && state_.result.placement[value] != Placement::folded &&
          !is_grouped(value)) {
        grow(value);
      }
    }
    for (const auto& [root, draft] : drafts_) commit(state_, draft.group, {draft.members.begin(), draft.members.end()});
  }

 private:
  struct Draft {
    Group group;
    std::set<Value> members;
  };

  bool is_grouped(Value value) const { return root_of_[value].id >= 0; }

  bool admits(Value value, const Size& rows) const {
    const ir::Node& node = program_[value];
    const auto has_one_for_each_row = [&](Value each) { return program_[each].size == rows; };
    if (state_.pinned[value]) return false;
    switch (node.op) {
      case Op::map:
      case Op::view:
      case Op::gather: return true;
      case Op::reduce: return has_one_for_each_row(value);
      // Wider parts are better written into their slices by kernels of their own.
      case Op::concat: return std::ranges::all_of(node.operands, has_one_for_each_row);
      default: return false;
    }
  }

  /// Whether `value` is the multiplication of a matmul that became a reduction. It is as large as the weights, so it
  /// belongs in that reduction's kernel.
  bool only_repeats_for_reduction(Value value) const {
    const auto is_repeated = [&](Value operand) {
      return program_[under_views(program_, operand)].size.most() < program_[operand].size.most();
    };
    const auto is_repeated_or_weight = [&](Value operand) {
      return is_repeated(operand) || state_.is_static[operand] || state_.packed[operand];
    };
    const std::vector<Value>& operands = program_[value].operands;
    return state_.uses.count(value) == 1 && !state_.uses.is_output(value) &&
           program_[state_.uses.users(value)[0]].op == Op::reduce &&
           std::ranges::all_of(operands, is_repeated_or_weight);
  }

  void grow(Value reduction) {
    const Size rows = program_[reduction].size;
    Walk walk = walk_from(state_, reduction, [&](Value value) { return admits(value, rows); });
    // The reduction alone, which is tried last, is always a group.
    for (const std::size_t end : std::views::reverse(walk.ends)) {
      walk.members.resize(end);
      const Value last = walk.members.back();
      if (end > 1 && (only_repeats_for_reduction(last) || is_better_stored_narrow(program_, last))) continue;
      if (std::optional<Draft> draft = draft_of(walk.members, rows)) {
        for (const Value member : draft->members) {
          drafts_.erase(member);
          root_of_[member] = draft->group.root;
        }
        drafts_[walk.members.back()] = std::move(*draft);
        return;
      }
    }
  }

  /// If the walk enters an earlier group, the two merge. A norm's mean and mean square start as separate groups.
  std::optional<Draft> draft_of(const std::vector<Value>& walked, const Size& rows) const {
    const Value root = walked.back();
    Draft draft{{.kind = Group::Kind::row, .root = root}, {walked.begin(), walked.end()}};
    for (const Value value : walked) {
      if (root_of_[value] > root) return std::nullopt;
      if (root_of_[value] == value)
        draft.members.insert(drafts_.at(value).members.begin(), drafts_.at(value).members.end());
    }
    // The thread count follows the reductions' length, so a much longer row of results would have too few threads.
    std::int64_t longest = 2048;
    for (const Value member : draft.members) {
      if (program_[member].op != Op::reduce) continue;
      if (program_[member].size != rows) return std::nullopt;
      draft.group.anchors.push_back(member);
      longest = std::max(longest, program_[program_[member].operands[0]].shape.back().most());
    }
    const std::optional<Size> columns = program_[root].size.divided_by(rows);
    if (draft.members.size() > kMaxMembers || !columns || columns->most() > longest) return std::nullopt;
    // With a single row, as in a decoder's norms, there is no need to check that rows are independent.
    if (rows == 1 && draft.members.size() <= kMaxMembers / 4) return draft;
    for (Sizes extents : {program_[root].shape, program_[walked[0]].shape}) {
      for (Size inner = 1; rows.divided_by(inner); inner *= extents.back(), extents.pop_back()) {
        draft.group.inner = inner;
        if (RowCheck{program_, draft.members, rows, inner}.holds({})) return draft;
        if (extents.empty()) break;
      }
    }
    // The maps of a norm may have sunk below the views that its reductions read through.
    const Value terms = program_[walked[0]].operands[0];
    draft.group.inner = 1;
    for (const Value view : reordering_of(program_, terms).views) draft.group.order.push_back(program_[view]);
    if (!draft.group.order.empty() && program_[root].size == program_[terms].size &&
        RowCheck{program_, draft.members, rows, 1}.holds(draft.group.order)) {
      return draft;
    }
    return std::nullopt;
  }

  FusionState& state_;
  const ir::Program& program_;
  PerValue<Value> root_of_;
  std::map<Value, Draft> drafts_;
};

}  // namespace

bool takes_epilogue(const ir::Node& node) {
  return node.op == Op::contract || node.op == Op::attention || node.library_op == &ir::kPackedMatmul;
}

bool is_better_stored_narrow(const ir::Program& program, Value value) {
  using enum ir::Function;
  if (!widens(program, program[value]) || program[value].size.most() < kLargeValue) return false;
  // An output must be written wide in any case.
  if (std::ranges::any_of(program.outputs, [&](Value output) { return under_views(program, output) == value; }))
    return false;
  const ir::Node& last = program[program[value].operands[0]];
  const bool multiplies = last.function == mul || last.function == fused_mul;
  return !(multiplies && last.operands[0] == last.operands[1]) && last.function != exp && last.function != pow;
}

bool dequantises(const ir::Program& program, Value value) {
  using enum ir::Function;
  constexpr int kMostSteps = 5;
  for (int step = 0; step < kMostSteps; ++step) {
    const ir::Node& node = program[value];
    if (node.op != Op::map || bytes_of(node.type) == 1) return false;
    const bool has_parameter = (node.function == sub || node.function == mul) &&
                               program[under_views(program, node.operands[1])].size.most() < node.size.most();
    if (node.function != cast && !has_parameter) return false;
    value = under_views(program, node.operands[0]);
    if (program[value].type == ElementType::int8 || program[value].type == ElementType::uint8) return true;
  }
  return false;
}

void group_epilogues(FusionState& state) {
  const std::vector<Value> values = values_of(state.program);
  // Backward, so that the sum of two matmuls goes into the later one's epilogue.
  for (const Value anchor : std::views::reverse(values)) {
    const Op op = state.program[anchor].op;
    if (!takes_epilogue(state.program[anchor]) || state.result.placement[anchor] == Placement::folded) continue;
    Walk walk = walk_from(state, anchor,
                          [&](Value value) { return state.program[value].op == Op::map && !state.pinned[value]; });
    walk.members.resize(walk.ends.back());
    if (is_better_stored_narrow(state.program, walk.members.back())) walk.members.resize(walk.ends.end()[-2]);
    Group::Kind kind = Group::Kind::library_op;
    if (op == Op::contract) kind = Group::Kind::contraction;
    if (op == Op::attention) kind = Group::Kind::attention;
    commit(state, {.kind = kind, .root = walk.members.back(), .anchors = {anchor}}, walk.members);
  }
}

void group_rows(FusionState& state) { RowGrouper{state}.run(); }

}  // namespace reprise::compiler
