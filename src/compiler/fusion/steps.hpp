#pragma once

#include "compiler/fusion/fusion.hpp"

/// The steps of fuse(), in order.
namespace reprise::compiler {

/// From this many elements on, the bytes of a value cost more time than a launch.
inline constexpr std::int64_t kLargeValue = 1 << 18;

struct FusionState {
  explicit FusionState(const ir::Program& source)
      : program{source},
        uses{source},
        result{PerValue<Placement>{source}, PerValue<bool>{source}},
        is_static{static_values(source)},
        pinned{source},
        packed{source},
        footprint{source} {}

  const ir::Program& program;
  Uses uses;
  Fusion result;
  PerValue<bool> is_static;
  PerValue<bool> pinned;             ///< Can be computed only inside one group.
  PerValue<bool> packed;             ///< Only unpacks kept constants, and so is never stored.
  PerValue<std::int64_t> footprint;  ///< The elements in memory that the value comes from, at most its own size.
};

/// Whether `node` is a matmul's main loop, whose kernel can apply maps to the result before it is stored.
bool takes_epilogue(const ir::Node& node);
/// Whether `value` is a cast that is better left to its readers, so that half the bytes are stored. Not after a
/// function that may need float32's range, as the squares in a norm do.
bool is_better_stored_narrow(const ir::Program& program, ir::Value value);
/// Whether `value` is 8-bit codes that have been cast, shifted or scaled. That too is left to its readers.
bool dequantises(const ir::Program& program, ir::Value value);
/// Gives each such node a group, with the maps that follow it.
void group_epilogues(FusionState& state);
/// Gives each reduction a group, with all that follows it row by row: a softmax or a norm is one group.
void group_rows(FusionState& state);
/// Every other value is computed where it is used or, where that would repeat too much work, gets a group of its own.
void place_the_rest(FusionState& state);
/// The kernels that compute the parts of a stored concat write into it.
void write_into_concats(FusionState& state);
/// A map is stored by the kernel before it or after it, where that has its elements anyway. The groups must be in
/// order.
void store_side_results(FusionState& state);

/// Whether the group's kernel can store its root through a Group::route. Most library ops store for themselves.
inline bool can_take_route(const ir::Program& program, const Group& group) {
  return group.kind != Group::Kind::library_op || takes_epilogue(program[group.anchors[0]]);
}
/// For Group::route: the inverses of `views`, which only reorder and are listed outermost first.
std::vector<ir::Node> route_through(const ir::Program& program, const std::vector<ir::Value>& views);

}  // namespace reprise::compiler
