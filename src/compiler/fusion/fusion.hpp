#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "compiler/analysis.hpp"

namespace reprise::compiler {

/// Where a kernel finds a value.
enum class Placement : std::uint8_t {
  inlined,  ///< It computes the elements that it needs.
  input,
  folded,  ///< In a constant buffer; a single element is a literal in the kernel.
  stored,  ///< Another kernel has written it.
};

/// What one kernel computes.
struct Group {
  enum class Kind { map, row, contraction, attention, chain, gemv, library_op };

  Kind kind = Kind::map;
  ir::Value root;  ///< The value that it writes.
  /// What the group is built around: its matmul, attention or library op, a row's reductions in order, or each of a
  /// chain's matmuls followed by its epilogue's result. A GEMV has one or two matmuls, and then the reductions of its
  /// norm.
  std::vector<ir::Value> anchors;
  /// Of a row group: the root is [rows / inner, columns, inner], and each row needs only its own reductions.
  /// Of a chain: how many sequences its rows are.
  Size inner = 1;
  /// Of a row group whose root is in another order: the views that lead, in turn, from a position above to the root.
  std::vector<ir::Node> order;

  std::optional<std::size_t> output;  ///< Writes into this output of the program, and not into the arena.
  std::optional<ir::Value> whole;     ///< Writes only a part of this value, whose other parts other groups write.
  std::vector<ir::Node> route;        ///< Views that lead, in turn, from a position in the root to one in the buffer.
  bool is_copy = false;               ///< Serves only the output or the whole: the root has a placement of its own.
  /// Values of the root's size that it also writes, each into a buffer of its own.
  std::vector<ir::Value> side_results;

  /// Whether it computes `value` for other kernels, which load it.
  bool stores(ir::Value value) const {
    return (value == root && !is_copy) || std::ranges::count(side_results, value) > 0;
  }
  /// The value that other kernels find in its buffer.
  std::optional<ir::Value> result() const { return whole || is_copy ? whole : root; }
};

/// Where a stored value lies that has no buffer of its own.
struct Slice {
  ir::Value whole;
  std::vector<ir::Node> route;  ///< As Group::route.
};

struct Fusion {
  PerValue<Placement> placement;
  PerValue<bool> read_once;           ///< Of an input: one kernel reads it, and not over and over.
  std::vector<Group> groups;          ///< In an order in which they can run.
  std::map<ir::Value, Slice> slices;  ///< The parts of concats that are written in place, and have other readers.
};

Fusion fuse(const ir::Program& program);

}  // namespace reprise::compiler
