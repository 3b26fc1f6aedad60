// Decides, from the outputs backward, which values get a kernel and a buffer, and which are recomputed by their
// readers.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "compiler/fusion/steps.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

// About what a kernel boundary costs, in element operations spread over a GPU.
constexpr double kKernelCost = 4e6;
// Of a division or a transcendental function, in element operations.
constexpr double kSlowCost = 12;
// Bounds compile time, and keeps a kernel's pointers within the 4 KiB that arguments may take.
constexpr std::size_t kMaxOperands = 256;
constexpr std::size_t kMaxPaths = 4;
// A value with little code may have more paths than kMaxPaths, since each path repeats only that code.
constexpr std::size_t kMaxRepeatedSteps = 128;
// A typical GEMM block's rows or columns. Each block loads its part of both operands again.
constexpr std::int64_t kTypicalBlock = 32;

/// One way in which a kernel reaches a value. Users on the same path share the work.
struct Path {
  std::size_t group;
  Digest route;
  auto operator<=>(const Path&) const = default;
};
/// The elements computed on each path.
using Demand = std::vector<std::pair<Path, double>>;

/// Sorts the paths, and keeps only the largest count of each.
void settle(Demand& demand) {
  std::ranges::sort(demand, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second > b.second;
  });
  demand.erase(std::ranges::unique(demand, {}, &Demand::value_type::first).begin(), demand.end());
}

bool has_one_kernel(const Demand& demand) { return demand.begin()->first.group == demand.rbegin()->first.group; }

double total_of(const Demand& demand) {
  double total = 0;
  for (const double count : std::views::values(demand)) total += count;
  return total;
}

bool is_move(const ir::Node& node) {
  return node.op == Op::pad || node.op == Op::update || (node.op == Op::concat && node.operands.size() <= 4);
}

double own_cost(const ir::Node& node) {
  if (node.op == Op::view) return 0;
  if (node.op != Op::map) return 2.0 * static_cast<double>(node.operands.size());
  using enum ir::Function;
  const bool is_slow = (node.function >= sqrt && node.function <= atanh) ||
                       (node.function >= div && node.function <= pow) || node.function == swish ||
                       node.function == atan2;
  return is_slow ? kSlowCost : 1;
}

class Placer {
 public:
  explicit Placer(FusionState& state)
      : state_{state},
        program_{state.program},
        demand_{program_},
        cost_{program_},
        steps_{program_},
        quantises_{program_},
        is_in_loader_{program_},
        is_written_{program_} {}

  void run() {
    const std::vector<Value> values = values_of(program_);
    for (const Group& group : state_.result.groups) is_written_[group.root] = can_take_route(program_, group);
    for (const Value value : values) {
      if (state_.result.placement[value] != Placement::inlined) continue;
      const auto is_written = [&](Value part) { return is_written_[reordering_of(program_, part).source]; };
      is_written_[value] =
          program_[value].op == Op::concat && std::ranges::all_of(program_[value].operands, is_written);
      cost_[value] = own_cost(program_[value]);
      steps_[value] = program_[value].op == Op::view ? 0 : program_[value].operands.size();
      quantises_[value] = program_[value].op == Op::map && program_[value].function == ir::Function::round;
      for (const Value operand : program_[value].operands) {
        // With fixed shapes this operand would be folded. Its own demand decides whether it is stored.
        if (is_symbolic_constant(operand) && !state_.is_static[value]) continue;
        if (quantises_[operand]) quantises_[value] = true;
        cost_[value] = std::min(cost_[value] + cost_[operand], 100.0);
        steps_[value] = std::min(steps_[value] + steps_[operand], kMaxRepeatedSteps);
      }
    }
    for (std::size_t group = 0; group < state_.result.groups.size(); ++group) begin(group);
    for (const Value value : std::views::reverse(values)) place(value);
  }

 private:
  bool is_symbolic_constant(Value value) const { return state_.is_static[value] && !program_[value].is_constant; }

  void begin(std::size_t group) {
    const Group& begun = state_.result.groups[group];
    operands_.push_back(0);
    Demand& demand = begun.is_copy ? demand_[begun.root] : own_demand_[begun.root];
    demand.emplace_back(Path{group, {}}, static_cast<double>(program_[begun.root].size.most()));
  }

  void place(Value value) {
    Placement& placement = state_.result.placement[value];
    settle(demand_[value]);
    if (placement == Placement::inlined && !demand_[value].empty() && should_store(value)) {
      placement = Placement::stored;
      state_.result.groups.push_back({.root = value});
      begin(state_.result.groups.size() - 1);
    }
    if (placement == Placement::inlined) pass_on(value, demand_[value]);
    if (placement == Placement::stored) pass_on(value, own_demand_.at(value));
    if (placement == Placement::input) state_.result.read_once[value] = is_read_once(value);
    demand_[value] = Demand{};
  }

  bool should_store(Value value) const {
    const ir::Node& node = program_[value];
    const Demand& demand = demand_[value];
    if (state_.pinned[value] || node.op == Op::view || node.operands.empty()) return false;
    if (state_.packed[value]) return is_unpacked_often(value);
    // unfold_stems has weighed this copy already.
    if (node.op == Op::map && node.function == ir::Function::copy && is_in_loader_[value] &&
        program_[node.operands[0]].op == Op::pad)
      return true;
    // Never store a value that is far larger than its sources, such as the terms of a reduction.
    if (node.size.most() > std::max<std::int64_t>(8 * state_.footprint[value], 1 << 16) &&
        demand.size() <= 4 * kMaxPaths && demand.size() * node.operands.size() < kMaxOperands &&
        !is_full(demand, 2 * kMaxOperands)) {
      return false;
    }
    if (is_full(demand, kMaxOperands)) return true;
    // Positions and masks take a few instructions, which cost no more than a load.
    if (is_symbolic_constant(value) && cost_[value] < kSlowCost) return false;
    if (compares_positions(node)) return false;
    // Quantising divides, and an exact division branches. In a GEMM's prologue that would serialise the loads.
    if (node.op == Op::map && quantises_[value] && is_in_loader_[value]) return true;
    // If it is only copied into an output, its parts are written there.
    const auto is_copy = [&](const auto& entry) { return state_.result.groups[entry.first.group].is_copy; };
    if (node.op == Op::concat && node.size.most() >= kLargeConcat && is_written_[value] &&
        !std::ranges::all_of(demand, is_copy)) {
      return true;
    }
    // A GEMM is far faster with plain loads. Each evaluation in its prologue stands for kTypicalBlock products.
    if (node.op == Op::concat && is_in_loader_[value] && total_of(demand) > 4 * kKernelCost &&
        total_of(demand) > static_cast<double>(kMaxPaths * node.size.most())) {
      return true;
    }
    if (is_better_stored_narrow(program_, value) && demand.size() <= kMaxPaths) return false;
    if (!is_in_loader_[value] && dequantises(program_, value) && demand.size() <= 4 * kMaxPaths) return false;
    if (is_move(node) && demand.size() <= 4 * kMaxPaths) return false;
    if (demand.size() > kMaxPaths && demand.size() * steps_[value] > kMaxRepeatedSteps) return true;
    const double evaluations = total_of(demand);
    const auto size = static_cast<double>(node.size.most());
    // Kernels that each take their own slice repeat nothing.
    if (!has_one_kernel(demand) && cost_[value] > 1 && evaluations > size) return true;
    return evaluations > kMaxPaths * size && (evaluations - size) * cost_[value] > kKernelCost;
  }

  /// A mask of lengths. It takes one instruction, if the lengths are stored in its place.
  bool compares_positions(const ir::Node& node) const {
    if (node.op != Op::map || node.type != ElementType::boolean || node.operands.size() != 2) return false;
    const auto are_positions = [&](Value each) { return is_symbolic_constant(each) && cost_[each] < kSlowCost; };
    const auto are_lengths = [&](Value each) {
      const ir::Node& source = program_[under_views(program_, each)];
      return !is_float(source.type) && source.type != ElementType::boolean && source.size.most() < node.size.most();
    };
    return (are_positions(node.operands[0]) && are_lengths(node.operands[1])) ||
           (are_lengths(node.operands[0]) && are_positions(node.operands[1]));
  }

  /// With many rows, as in a prompt, each block of rows would unpack the weights again, and hold up the matrix unit.
  bool is_unpacked_often(Value value) const {
    constexpr double kLargeMatrix = 1 << 26;
    const ir::Node& node = program_[value];
    const auto size = static_cast<double>(node.size.most());
    // A large one takes much of the arena, so it needs more rows.
    const double fewest_rows = size > kLargeMatrix ? 512 : 64;
    const double evaluations = total_of(demand_[value]);
    return node.op == Op::map && is_float(node.type) && is_in_loader_[value] && evaluations > kKernelCost &&
           evaluations * kTypicalBlock >= fewest_rows * size;
  }

  /// The paths of a row kernel mostly share their loads, and a few repeats cost less than a copy.
  bool is_read_once(Value input) const {
    constexpr double kFewReads = 2048;
    const Demand& demand = demand_[input];
    return demand.empty() ||
           (has_one_kernel(demand) &&
            total_of(demand) <= std::max(kFewReads, static_cast<double>(kMaxPaths * program_[input].size.most())));
  }

  bool is_full(const Demand& demand, std::size_t limit) const {
    return std::ranges::any_of(demand, [&](const auto& entry) { return operands_[entry.first.group] > limit; });
  }

  /// The elements of operand `i` that are computed for `count` elements of `node`.
  double evaluations_of(const ir::Node& node, std::size_t i, double count) const {
    const auto size = static_cast<double>(program_[node.operands[i]].size.most());
    const auto blocks = [&](std::size_t axis) {
      return static_cast<double>(ceil_div(node.shape[axis].most(), kTypicalBlock));
    };
    switch (node.op) {
      case Op::reduce: return size;
      case Op::contract: return size * blocks(i == 0 ? 2 : 1);
      case Op::attention: return i == 1 || i == 2 ? 2 * size * blocks(1) : size;
      // A library op may read its operands many times.
      case Op::library_op: return 2 * kMaxPaths * size;
      // One index serves a whole slice.
      case Op::gather:
        if (i == 0) return count;
        return count / static_cast<double>(dense_strides(program_[node.operands[0]].shape)[node.axis].most());
      default: return count;
    }
  }

  void pass_on(Value value, const Demand& demand) {
    const ir::Node& node = program_[value];
    const bool is_anchor =
        node.op == Op::reduce || node.op == Op::contract || node.op == Op::attention || node.op == Op::library_op;
    // A single view is almost free, but each further view on top of it makes the index expression deeper.
    const bool is_free = node.op == Op::view && program_[node.operands[0]].op != Op::view;
    if (node.op == Op::contract || (is_in_loader_[value] && state_.result.placement[value] == Placement::inlined)) {
      for (const Value operand : node.operands) is_in_loader_[operand] = true;
    }
    for (const auto& [path, count] : demand) {
      if (!is_free) operands_[path.group] += node.operands.size();
      for (std::size_t i = 0; i < node.operands.size(); ++i) {
        if (state_.result.placement[node.operands[i]] == Placement::folded) continue;
        Path next = path;
        // An anchor is computed once, however it is reached.
        if (node.op != Op::map) {
          const Digest from = is_anchor ? Digest{} : path.route;
          const std::array<std::uint64_t, 4> step{from.high, from.low, static_cast<std::uint64_t>(value.id), i};
          next.route = digest_of(std::as_bytes(std::span{step}));
        }
        demand_[node.operands[i]].emplace_back(next, evaluations_of(node, i, count));
      }
    }
  }

  FusionState& state_;
  const ir::Program& program_;
  PerValue<Demand> demand_;
  std::map<Value, Demand> own_demand_;  ///< The demand on a stored value from the group that stores it.
  PerValue<double> cost_;               ///< Of computing one element, with everything below it inlined.
  PerValue<std::size_t> steps_;         ///< The size of the code for that, in operands.
  PerValue<bool> quantises_;            ///< Whether that code rounds to integers.
  PerValue<bool> is_in_loader_;         ///< Whether it would be computed in a GEMM's prologue.
  PerValue<bool> is_written_;           ///< Whether kernels that run anyway can write it into a concat.
  std::vector<std::size_t> operands_;   ///< The size of each group's code so far, in operands.
};

}  // namespace

void place_the_rest(FusionState& state) { Placer{state}.run(); }

}  // namespace reprise::compiler
