#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/guards.hpp"
#include "ir/program.hpp"

namespace reprise::lowering {

/// Gives the value of the model's input at a place.
using InputValues = std::function<const Tensor&(std::size_t place)>;

/// Something that lowering computed on the host from symbols and small inputs, and that each run computes again.
struct Derivation {
  ir::Program program;              ///< Has one output.
  std::vector<std::size_t> inputs;  ///< For each input of `program`, the place of the model's input.
  std::size_t symbols_before = 0;   ///< It reads only the symbols before this number.
  /// If set, the result's elements are the values of the next symbols. Otherwise the result must not change.
  bool defines_symbols = false;

  // The last evaluation, which most runs repeat.
  Tensor result;
  std::vector<std::byte> arguments;

  Tensor evaluate(ir::SymbolValues values, const InputValues& value_of) const;
  /// Brings `result` up to date. False if it has changed and must not, if an index is out of range, or if the symbols
  /// that it reads break `guards`.
  bool update(const ir::Guards& guards, ir::SymbolValues values, const InputValues& value_of);
  /// Stores the bytes that `result` is computed from.
  void remember(ir::SymbolValues values, const InputValues& value_of);
};

/// What lowering assumed while it made one segment. The segment is right for every run in which they hold.
struct Assumptions {
  std::vector<Derivation> derivations;
  ir::Guards guards;
  /// For each symbol of the path so far: its name, and its value in the run that was lowered.
  std::vector<std::string> names;
  std::vector<std::int64_t> example;

  /// The first `known` of `values` are the symbols of the inputs' extents, and of the segments and answers before. This
  /// sets the segment's own. It allocates only to hold them, or if a derivation's arguments have changed.
  bool hold(std::vector<std::int64_t>& values, std::size_t known, const InputValues& value_of);
  /// The places of the inputs whose values are read, in ascending order.
  std::vector<std::size_t> inputs() const;
};

}  // namespace reprise::lowering
