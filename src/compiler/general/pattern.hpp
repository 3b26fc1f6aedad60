#pragma once

#include "compiler/codegen/sizes.hpp"
#include "compiler/general/outline.hpp"

namespace reprise::compiler {

/// The numbers of an outline in one plan.
struct Sample {
  std::vector<std::int64_t> numbers;
  /// The extents of that plan's inputs. They tell 64 times a length from a length that was twice a multiple of 64.
  std::vector<std::int64_t> inputs;
};

/// A formula for each of an outline's numbers. The formulas are guesses from a few samples, but a kernel that is
/// generated from them is right for all numbers that fit them, and it is given no others.
class Pattern {
 public:
  /// Fits these numbers alone.
  explicit Pattern(std::vector<std::int64_t> numbers) : fixed_{std::move(numbers)} {}
  /// Fits every sample, or throws NotGeneral. With `are_all`, as for a loop's steps, what divides them all is trusted.
  Pattern(const Outline& outline, std::span<const Sample> samples, bool are_all);

  bool is_fixed() const { return symbols_.empty(); }
  /// From now on, fits only extents within a few times these, and gives what a kernel for those is generated from.
  KernelSizes settle_around(const Outline& outline);
  /// The symbols' values, if the numbers fit.
  std::optional<std::vector<std::int64_t>> match(std::span<const std::int64_t> numbers) const;

 private:
  friend class PatternFinder;

  /// Number `slot` is `unit` times this. The unit has only earlier symbols.
  struct Symbol {
    std::size_t slot;
    Size unit;
    bool is_extent;
    std::int64_t least;
    std::int64_t most;
  };
  struct Varying {
    std::size_t slot;
    Size formula;
    std::optional<std::size_t> extent;  ///< Of a stride, which means nothing where this number is 1.
  };

  std::vector<std::int64_t> fixed_;  ///< Each number, unless it is listed below.
  std::vector<Varying> varying_;     ///< Ascending.
  std::vector<Symbol> symbols_;
};

}  // namespace reprise::compiler
