// Removes a concat's kernel if other kernels compute its parts: they write straight into their slices.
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

  bool has_written_part(Value concat) const {
    return std::ranges::any_of(program_[concat].operands, [&](Value part) { return written_source(part).has_value(); });
  }

  bool replace(const Group& group) {
    const std::optional<Reordering> found = group.is_copy ? sole_source(group.root) : Reordering{group.root, {}};
    if (!found || program_[found->source].op != Op::concat || (group.is_copy && !is_inlined_concat(found->source)) ||
        !has_written_part(found->source)) {
      return false;
    }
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
      const std::optional<Reordering> found = written_source(part);
      if (!found) {
        added_.push_back(std::move(piece));
        continue;
      }
      prepend(piece.route, route_through(program_, found->views));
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
