// Removes a concat's kernel if other kernels compute its parts: they write straight into their slices. Any
// other reader of such a part then reads the slice.
#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "compiler/fusion/steps.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

class Spreader {
 public:
  explicit Spreader(FusionState& state) : state_{state}, program_{state.program}, groups_{state.result.groups} {
    PerValue<const ir::Node*> last_user{program_};
    for (const ir::Node& node : program_.nodes) {
      for (const Value operand : node.operands) {
        if (std::exchange(last_user[operand], &node) == &node) is_repeated_[operand] = true;
      }
    }
  }

  void run() {
    std::multimap<Value, std::size_t, std::greater<>> outermost_first;
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (!groups_[i].is_copy && can_take_route(program_, groups_[i])) writer_of_[groups_[i].root] = i;
      if (groups_[i].kind == Group::Kind::map) outermost_first.emplace(groups_[i].root, i);
    }
    std::vector<bool> is_replaced(groups_.size());
    for (const std::size_t i : std::views::values(outermost_first)) is_replaced[i] = replace(groups_[i]);
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (!is_replaced[i]) added_.push_back(std::move(groups_[i]));
    }
    groups_ = std::move(added_);
  }

 private:
  /// The value that `value` is a reordering of, if nothing else uses it.
  std::optional<Reordering> sole_source(Value value) const {
    const auto has_one_use = [&](Value each) { return state_.uses.count(each) == 1; };
    Reordering reordering = reordering_of(program_, value);
    if (!has_one_use(reordering.source) || !std::ranges::all_of(reordering.views, has_one_use)) return std::nullopt;
    return reordering;
  }

  bool is_inlined_concat(Value value) const {
    return program_[value].op == Op::concat && state_.result.placement[value] == Placement::inlined;
  }

  /// The same for a part of a concat, if some kernel that computes it could write into the concat.
  std::optional<Reordering> written_source(Value part) const {
    std::optional<Reordering> found = sole_source(part);
    if (!found || is_repeated_[part]) return std::nullopt;
    const bool is_written =
        writer_of_.contains(found->source) || (is_inlined_concat(found->source) && has_written_part(found->source));
    return is_written ? found : std::nullopt;
  }

  /// The stored value that `part` is a reshape of, if it can move into the concat for all its readers. Their vectors
  /// must stay aligned.
  std::optional<Reordering> shared_source(Value concat, Value part, const Group& place) const {
    const ir::Node& node = program_[concat];
    const Reordering found = reordering_of(program_, part);
    const Size stride = dense_strides(node.shape)[node.axis];
    const auto is_aligned = [&](Value each) {
      return bytes_of(node.type, (program_[each].shape[node.axis] * stride).content()) % 16 == 0;
    };
    const auto is_dense = [&](Value view) { return ir::is_dense(program_[view]); };
    const auto keeps_vectors = [&](const ir::Node& step) {
      return ir::is_dense(step) || ir::coalesce(step.shape, step.strides).back().stride == 1;
    };
    if (place.output || node.size.most() < kLargeConcat || is_repeated_[part] || !writer_of_.contains(found.source) ||
        !std::ranges::all_of(found.views, is_dense) || !std::ranges::all_of(node.operands, is_aligned) ||
        !std::ranges::all_of(place.route, keeps_vectors)) {
      return std::nullopt;
    }
    const Group& writer = groups_[writer_of_.at(found.source)];
    return writer.output || writer.whole ? std::nullopt : std::optional{found};
  }

  bool has_written_part(Value concat) const {
    return std::ranges::any_of(program_[concat].operands, [&](Value part) { return written_source(part).has_value(); });
  }

  bool replace(const Group& group) {
    const std::optional<Reordering> found = group.is_copy ? sole_source(group.root) : Reordering{group.root, {}};
    if (!found || program_[found->source].op != Op::concat || (group.is_copy && !is_inlined_concat(found->source)))
      return false;
    const auto is_shared = [&](Value part) { return shared_source(found->source, part, group).has_value(); };
    if (!has_written_part(found->source) && std::ranges::none_of(program_[found->source].operands, is_shared))
      return false;
    Group place = group;
    place.whole = group.whole.value_or(group.root);
    prepend(place.route, route_through(program_, found->views));
    spread(found->source, place);
    return true;
  }

  /// Points the writers of the concat's parts at their slices. `place` says where the whole concat goes.
  void spread(Value concat, const Group& place) {
    const ir::Node& node = program_[concat];
    ir::Node slice{.op = Op::view, .strides = dense_strides(node.shape), .origins = node.origins};
    for (const Value part : node.operands) {
      slice.shape = program_[part].shape;
      Group piece{.root = part, .output = place.output, .whole = place.whole, .route = place.route, .is_copy = true};
      prepend(piece.route, {slice});
      slice.offset += slice.shape[node.axis] * slice.strides[node.axis];
      const std::optional<Reordering> sole = written_source(part);
      const std::optional<Reordering> found = sole ? sole : shared_source(concat, part, place);
      if (!found) {
        added_.push_back(std::move(piece));
        continue;
      }
      prepend(piece.route, route_through(program_, found->views));
      if (!sole) state_.result.slices.emplace(found->source, Slice{*piece.whole, piece.route});
      if (is_inlined_concat(found->source)) {
        spread(found->source, piece);
      } else {
        Group& writer = groups_[writer_of_.at(found->source)];
        writer.output = piece.output;
        writer.whole = piece.whole;
        writer.route = std::move(piece.route);
      }
    }
  }

  static void prepend(std::vector<ir::Node>& route, const std::vector<ir::Node>& steps) {
    route.insert(route.begin(), steps.begin(), steps.end());
  }

  FusionState& state_;
  const ir::Program& program_;
  std::vector<Group>& groups_;
  PerValue<bool> is_repeated_{program_};  ///< The value occurs twice among one node's operands.
  std::map<Value, std::size_t> writer_of_;
  std::vector<Group> added_;
};

}  // namespace

std::vector<ir::Node> route_through(const ir::Program& program, const std::vector<Value>& views) {
  std::vector<ir::Node> route;
  for (const Value view : std::views::reverse(views)) {
    route.push_back(ir::inverse(program[view]));
    route.back().origins = program[view].origins;
  }
  return route;
}

void write_into_concats(FusionState& state) { Spreader{state}.run(); }

}  // namespace reprise::compiler
