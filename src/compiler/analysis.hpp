#pragma once

#include <span>
#include <vector>

#include "ir/program.hpp"

/// Facts about a program that passes and fusion share.
namespace reprise::compiler {

using ir::Size;
using ir::Sizes;

/// One T for each value of a program.
template <class T>
class PerValue {
 public:
  explicit PerValue(const ir::Program& program, T initial = {}) : cells_(program.nodes.size(), Cell{initial}) {}

  T& operator[](ir::Value value) { return cells_[value.id].content; }
  const T& operator[](ir::Value value) const { return cells_[value.id].content; }

 private:
  struct Cell {
    T content;
  };
  std::vector<Cell> cells_;
};

/// Every value, operands first.
std::vector<ir::Value> values_of(const ir::Program& program);

/// Which values follow from the shapes alone: constants, and those that would be if no size were symbolic, such as
/// positions and causal masks. Passes treat the two alike, so that a program fuses the same way with symbols as
/// without.
PerValue<bool> static_values(const ir::Program& program);

/// Whether the node is a cast from a 16-bit float to float32, which changes no value.
bool widens(const ir::Program& program, const ir::Node& node);

/// From this many elements on, a concat is stored if kernels can write all its parts in place.
inline constexpr std::int64_t kLargeConcat = 1 << 14;

class Uses {
 public:
  explicit Uses(const ir::Program& program);

  /// Distinct, and ascending.
  std::span<const ir::Value> users(ir::Value value) const {
    return std::span{users_}.subspan(entries_[value].first, entries_[value].users);
  }
  bool is_output(ir::Value value) const { return entries_[value].outputs > 0; }
  /// The number of users, plus how often it is an output.
  std::size_t count(ir::Value value) const { return entries_[value].users + entries_[value].outputs; }

 private:
  struct Entry {
    std::size_t first = 0;
    std::size_t users = 0;
    std::size_t outputs = 0;
  };

  PerValue<Entry> entries_;
  std::vector<ir::Value> users_;
};

/// The views that only reorder, outermost first, between a value and the `source` that they read.
struct Reordering {
  ir::Value source;
  std::vector<ir::Value> views;
};
Reordering reordering_of(const ir::Program& program, ir::Value value);

}  // namespace reprise::compiler
