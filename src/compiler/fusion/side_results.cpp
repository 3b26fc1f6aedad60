// Removes a map's kernel where a neighbouring kernel has its elements at hand, and can store them beside its own root.
#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "compiler/fusion/steps.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

// These bound a kernel's registers and its code.
constexpr std::size_t kMostSideResults = 2;
constexpr std::size_t kMostSideValues = 48;
// A longer row does not stay in registers, so each pass over it would compute the map again.
constexpr std::int64_t kLongestHeldRow = 8192;

class SideResults {
 public:
  explicit SideResults(FusionState& state) : program_{state.program}, fusion_{state.result}, groups_{fusion_.groups} {}

  void run() {
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (!groups_[i].is_copy) writer_of_[groups_[i].root] = i;
      for (const Value value : cone_of(groups_[i])) {
        if (!is_computed(groups_[i], value)) first_reader_.try_emplace(value, i);
      }
    }
    std::set<Value> moved;
    for (const Group& map : groups_) {
      if (!is_plain_map(map)) continue;
      const std::vector<Value> cone = cone_of(map);
      if (cone.size() > kMostSideValues) continue;
      Group* host = kernel_before(map, cone);
      if (host == nullptr) host = row_kernel_after(map);
      if (host == nullptr || host->side_results.size() == kMostSideResults) continue;
      host->side_results.push_back(map.root);
      moved.insert(map.root);
    }
    std::erase_if(groups_, [&](const Group& group) { return !group.is_copy && moved.contains(group.root); });
  }

 private:
  static bool is_plain_map(const Group& group) {
    return group.kind == Group::Kind::map && !group.is_copy && !group.output && !group.whole;
  }

  bool is_computed(const Group& group, Value value) const {
    return fusion_.placement[value] == Placement::inlined || group.stores(value);
  }

  /// What the group computes or loads for its root, users first.
  std::vector<Value> cone_of(const Group& group) const {
    std::set<Value, std::greater<>> found{group.root};
    for (const Value value : found) {
      if (is_computed(group, value)) found.insert(program_[value].operands.begin(), program_[value].operands.end());
    }
    return {found.begin(), found.end()};
  }

  /// Whether each element of the root needs only the element of `source` in the same place, or in its own row.
  bool reads_in_place(const Group& group, Value source) const {
    const std::vector<Value> cone = cone_of(group);
    std::set<Value> in_place{source};
    const auto is_in_place = [&](Value operand) { return in_place.contains(operand); };
    for (auto value = cone.rbegin(); value != cone.rend(); ++value) {
      const ir::Node& node = program_[*value];
      if (!is_computed(group, *value) || std::ranges::none_of(node.operands, is_in_place) || node.op == Op::reduce)
        continue;
      if (node.op != Op::map && !ir::is_reshape(program_, node)) return false;
      in_place.insert(*value);
    }
    return in_place.contains(group.root);
  }

  /// For an activation of a value that is stored too, as before the convolutions of a residual block.
  Group* kernel_before(const Group& map, const std::vector<Value>& cone) const {
    std::vector<Value> loaded;
    std::ranges::copy_if(cone, std::back_inserter(loaded), [&](Value value) {
      return !is_computed(map, value) && fusion_.placement[value] != Placement::folded;
    });
    if (loaded.size() != 1 || !writer_of_.contains(loaded[0]) || !reads_in_place(map, loaded[0])) return nullptr;
    Group& writer = groups_[writer_of_.at(loaded[0])];
    return writer.kind == Group::Kind::contraction || writer.kind == Group::Kind::row ? &writer : nullptr;
  }

  /// For a residual sum or an embedding that a norm reads first.
  Group* row_kernel_after(const Group& map) const {
    const auto first = first_reader_.find(map.root);
    if (first == first_reader_.end()) return nullptr;
    Group& reader = groups_[first->second];
    if (reader.kind != Group::Kind::row || reader.inner != 1 || !reader.order.empty()) return nullptr;
    const bool is_held = std::ranges::all_of(reader.anchors, [&](Value reduction) {
      return program_[program_[reduction].operands[0]].shape.back().most() <= kLongestHeldRow;
    });
    return is_held && reads_in_place(reader, map.root) ? &reader : nullptr;
  }

  const ir::Program& program_;
  Fusion& fusion_;
  std::vector<Group>& groups_;
  std::map<Value, std::size_t> writer_of_;
  std::map<Value, std::size_t> first_reader_;
};

}  // namespace

void store_side_results(FusionState& state) { SideResults{state}.run(); }

}  // namespace reprise::compiler
