#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/dim.hpp"
#include "ir/guards.hpp"

namespace reprise::ir {

/// The symbols of one lowering: their values in the run being lowered, and the guards recorded so far.
///
/// Lowering learns a symbol's value only by recording a guard. So it takes the same course in every run for which the
/// guards hold, and a plan does not depend on which of its runs came first.
class Symbols {
 public:
  /// The first symbols get the values in `given`, whatever add() is told. That is for lowering a known path again.
  explicit Symbols(std::vector<std::int64_t> given = {}) : given_{std::move(given)} {}
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  /// A new symbol. With `is_bucket`, its range is final, and bucket() leaves it alone.
  Dim add(std::string name, std::int64_t value, Range range, bool is_bucket = false);
  /// A symbol for each of some integers that come from data. One beyond 32 bits, such as a Slice's "to the end", stays
  /// a number.
  Dims add_numbers(const std::string& name, std::span<const std::int64_t> numbers);
  /// A symbol that takes every value below `count` within one run: a loop's iteration number. A question that involves
  /// it throws Unsteady, unless all iterations have the same answer.
  Dim add_counter(std::string name, const Dim& count);
  struct Unsteady {};
  /// Throws Unsteady if a counter, from symbol number `first` on, occurs in the formula.
  void require_steady(const Size& size, std::size_t first = 0) const;
  /// The formula with the symbol number `counter` at its last value.
  Size in_last_iteration(const Size& size, std::size_t counter) const;

  std::size_t count() const { return values_.size(); }
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<std::int64_t>& values() const { return values_; }

  /// The formula with what the guards have taught: narrower ranges, and one spelling for things that are equal.
  Size resolve(const Size& size);

  // Each answers from the values, and records the answer as a guard. `size` must be resolved.
  bool is_zero(const Size& size);
  bool is_negative(const Size& size);

  /// Narrows each symbol of the formula to the bucket of its value. Returns the resolved formula.
  Size bucket(const Size& size);
  /// Gives a symbol from add_numbers() no bucket: one plan serves all of the range that the guards have left it. Does
  /// nothing for any other formula.
  void keep_range(const Size& symbol);
  /// Pins a bucketed extent that comes from data, if its value is far below its bound. That happens to `end - start`
  /// when both are large.
  void pin_if_loose(const Size& extent);
  /// The ranges of all symbols, and the conditions that have been recorded since the last call.
  Guards take_guards();

 private:
  std::optional<std::size_t> counter_in(const Size& size) const;
  bool is_negative_throughout(const Size& size, std::size_t counter);
  bool record(const Size& size, Guards::Relation relation);
  void narrow(const Size& not_negative);
  void narrow(const Size::Factor& factor, Range range);
  void learn_zero(const Size& size);
  Size resolve_factor(const Size::FactorRef& factor);
  Size apply_replacement(const Size::FactorRef& factor);
  Size with_current_ranges(const Size& size) const;

  std::vector<std::int64_t> given_;
  std::vector<std::string> names_;
  std::vector<std::int64_t> values_;
  std::vector<Range> ranges_;
  std::vector<bool> is_bucketed_;
  std::set<std::size_t> from_data_;     ///< Those of add_numbers().
  std::map<std::size_t, Size> counts_;  ///< For each counter.
  std::vector<Guards::Condition> conditions_;
  std::set<std::pair<Digest, Guards::Relation>> recorded_;
  std::map<Digest, Size> replacements_;  ///< For factors, from the equalities.
  std::set<Digest> being_replaced_;      ///< Two equalities may lead in a circle.
  std::map<Digest, Size> resolved_;      ///< A cache for factors.
};

}  // namespace reprise::ir
