#include "ir/symbols.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace reprise::ir {
namespace {

using Relation = Guards::Relation;

bool mentions(const Size& size, const Size::Factor& wanted) {
  return std::ranges::any_of(size.terms(), [&](const Size::Term& term) {
    return std::ranges::any_of(term.factors, [&](const Size::FactorRef& factor) {
      return factor->digest == wanted.digest || (factor->kind != Size::Factor::Kind::sealed &&
                                                 (mentions(factor->a, wanted) || mentions(factor->b, wanted)));
    });
  });
}

/// An equality, solved for one factor.
struct Solution {
  Size::FactorRef factor;
  Size value;

  /// Lower is better. Extents should stay sums of positive terms: total = past + new, and not past = total - new. After
  /// that, a symbol should go rather than a formula in other symbols.
  auto cost() const {
    const bool subtracts = std::ranges::any_of(value.terms(), [](const auto& term) { return term.coefficient < 0; });
    return std::tuple{subtracts, mentions(value, *factor), factor->kind != Size::Factor::Kind::symbol,
                      value.constant() < 0};
  }
};

/// Solves `size == 0`. Of equally good solutions it takes that for the latest symbol.
std::optional<Solution> solve(const Size& size) {
  std::optional<Solution> best;
  for (const Size::Term& term : size.terms()) {
    if (term.factors.size() != 1 || std::abs(term.coefficient) != 1) continue;
    const Size unknown{term.factors[0]};
    Solution solution{term.factors[0], unknown - size * term.coefficient};
    if (solution.value.divide_terms(unknown).quotient != 0) continue;
    if (!best || solution.cost() < best->cost()) best = std::move(solution);
  }
  return best;
}

}  // namespace

Dim Symbols::add(std::string name, std::int64_t value, Range range, bool is_bucket) {
  const std::size_t number = count();
  names_.push_back(std::move(name));
  values_.push_back(number < given_.size() ? given_[number] : value);
  ranges_.push_back(range);
  is_bucketed_.push_back(is_bucket);
  return {Size::symbol(number, range), this};
}

Dims Symbols::add_numbers(const std::string& name, std::span<const std::int64_t> numbers) {
  constexpr Range kUsual{-(std::int64_t{1} << 31) + 2, (std::int64_t{1} << 31) - 2};
  Dims dims;
  for (const std::int64_t number : numbers) {
    const std::int64_t value = count() < given_.size() ? given_[count()] : number;
    from_data_.insert(count());
    dims.push_back(add(numbers.size() == 1 ? name : fmt::format("{}[{}]", name, dims.size()), value,
                       kUsual.contains(value) ? kUsual : Range{value, value}));
  }
  return dims;
}

Dim Symbols::add_counter(std::string name, const Dim& count) {
  const Range range{0, std::min(count.most(), kMaxElements) - 1};
  counts_.emplace(values_.size(), count.size());
  return add(std::move(name), 0, range, true);
}

std::optional<std::size_t> Symbols::counter_in(const Size& size) const {
  std::optional<std::size_t> last;
  if (counts_.empty()) return last;
  for_each_symbol(size, [&](std::size_t number) {
    if (counts_.contains(number)) last = std::max(last.value_or(0), number);
  });
  return last;
}

void Symbols::require_steady(const Size& size, std::size_t first) const {
  if (counter_in(size) >= first) throw Unsteady{};
}

/// A formula that is linear in the counter has the sign that it has at both ends. Others are tried in each iteration,
/// if they have no other symbol.
bool Symbols::is_negative_throughout(const Size& size, std::size_t counter) {
  // No graph holds more iterations, and the formula could overflow in the last. A `while` loop claims 2^63 of them.
  constexpr std::int64_t kMostIterations = 1 << 16;
  if (ranges_[counter].most >= kMostIterations) throw Unsteady{};
  const auto [slope, first] = size.divide_terms(Size::symbol(counter, ranges_[counter]));
  if (counter_in(slope) == counter || counter_in(first) == counter) {
    for_each_symbol(size, [&](std::size_t number) {
      if (number != counter) throw Unsteady{};
    });
    std::vector<std::int64_t> values(counter + 1);
    const bool answer = size.at(values) < 0;
    while (values[counter]++ < ranges_[counter].most) {
      if ((size.at(values) < 0) != answer) throw Unsteady{};
    }
    return answer;
  }
  const bool answer = Dim{first, this} < 0;
  if (answer != (Dim{first + slope * (counts_.at(counter) - 1), this} < 0)) throw Unsteady{};
  return answer;
}

Size Symbols::resolve(const Size& size) {
  if (size.is_fixed()) return size;
  return size.substitute([this](const Size::FactorRef& factor) { return resolve_factor(factor); });
}

Size Symbols::resolve_factor(const Size::FactorRef& factor) {
  if (const auto known = resolved_.find(factor->digest); known != resolved_.end()) return known->second;
  Size result;
  if (replacements_.contains(factor->digest) && !being_replaced_.contains(factor->digest)) {
    result = apply_replacement(factor);
  } else {
    const bool has_operands = factor->kind != Size::Factor::Kind::symbol && factor->kind != Size::Factor::Kind::sealed;
    result = has_operands ? factor->with(resolve(factor->a), resolve(factor->b)) : with_current_ranges(Size{factor});
    result = result.substitute([this](const Size::FactorRef& made) { return apply_replacement(made); });
  }
  if (being_replaced_.empty()) resolved_.emplace(factor->digest, result);
  return result;
}

Size Symbols::apply_replacement(const Size::FactorRef& factor) {
  const auto replacement = replacements_.find(factor->digest);
  if (replacement == replacements_.end() || !being_replaced_.insert(factor->digest).second) return Size{factor};
  Size result = resolve(replacement->second);
  being_replaced_.erase(factor->digest);
  return result;
}

Size Symbols::in_last_iteration(const Size& size, std::size_t counter) const {
  return size.substitute([&](const Size::FactorRef& factor) {
    if (factor->kind == Size::Factor::Kind::symbol)
      return factor->number == counter ? counts_.at(counter) - 1 : Size{factor};
    return factor->with(in_last_iteration(factor->a, counter), in_last_iteration(factor->b, counter));
  });
}

Size Symbols::with_current_ranges(const Size& size) const {
  return size.substitute([this](const Size::FactorRef& factor) {
    if (factor->kind == Size::Factor::Kind::symbol) return Size::symbol(factor->number, ranges_[factor->number]);
    return factor->with(with_current_ranges(factor->a), with_current_ranges(factor->b));
  });
}

/// False if the guard is not new.
bool Symbols::record(const Size& size, Relation relation) {
  if (!recorded_.emplace(size.digest(), relation).second) return false;
  conditions_.push_back({size, relation});
  return true;
}

bool Symbols::is_negative(const Size& size) {
  if (const auto counter = counter_in(size)) return is_negative_throughout(size, *counter);
  const bool answer = size.at(values_) < 0;
  const Size not_negative = answer ? -size - 1 : size;
  if (record(not_negative, Relation::not_negative)) narrow(not_negative);
  return answer;
}

bool Symbols::is_zero(const Size& size) {
  if (counter_in(size)) {
    if (is_negative(size) || is_negative(-size)) return false;
    throw Unsteady{};
  }
  const bool answer = size.at(values_) == 0;
  if (answer) {
    if (record(size, Relation::zero)) learn_zero(size);
  } else if (size.least() == 0 || size.most() == 0) {
    is_negative(size.least() == 0 ? -size : size);
  } else {
    record(size, Relation::not_zero);
  }
  return answer;
}

/// Only a multiple of one factor, plus a number, says anything about a range.
void Symbols::narrow(const Size& not_negative) {
  const std::span<const Size::Term> terms = not_negative.terms();
  if (terms.size() != 1 || terms[0].factors.size() != 1) return;
  const std::int64_t bound = floor_div(not_negative.constant(), std::abs(terms[0].coefficient)).fixed();
  if (bound <= -kUnbounded || bound >= kUnbounded) return;
  narrow(*terms[0].factors[0], terms[0].coefficient > 0 ? Range{-bound, kUnbounded} : Range{-kUnbounded, bound});
}

void Symbols::narrow(const Size::Factor& factor, Range range) {
  using enum Size::Factor::Kind;
  if (factor.kind == symbol) {
    Range& own = ranges_[factor.number];
    const Range narrower{std::max(own.least, range.least), std::min(own.most, range.most)};
    if (std::exchange(own, narrower) != narrower) resolved_.clear();
    return;
  }
  if (factor.kind == quotient && !factor.b.is_fixed()) return;
  const std::int64_t scale = factor.kind == quotient ? factor.b.fixed() : 1;
  const auto is_finite = [&](std::int64_t bound) { return std::abs(bound) < kMaxElements / scale; };
  const auto limit = [&](const Size& operand) {
    if (factor.kind != maximum && is_finite(range.least)) narrow(operand - range.least * scale);
    if (factor.kind != minimum && is_finite(range.most)) narrow((range.most + 1) * scale - 1 - operand);
  };
  limit(factor.a);
  if (factor.kind == minimum || factor.kind == maximum) limit(factor.b);
}

void Symbols::learn_zero(const Size& size) {
  narrow(size);
  narrow(-size);
  const Size left = resolve(size);
  if (left.is_fixed()) return;
  // A factor of every term that is not zero may be dropped: b*m == b*n says that m == n.
  Size reduced = left / left.content();
  for (const Size::FactorRef& factor : left.terms()[0].factors) {
    if (factor->range.least > 0) reduced = reduced.divided_by(Size{factor}).value_or(reduced);
  }
  const std::optional<Solution> solution = solve(reduced);
  if (!solution) return;
  const Size::Factor& solved = *solution->factor;
  const Size value = solution->value.substitute([&](const Size::FactorRef& factor) {
    return mentions(Size{factor}, solved) ? sealed(Size{factor}) : Size{factor};
  });
  if (solved.range.least > -kUnbounded) narrow(value - solved.range.least);
  if (solved.range.most < kUnbounded) narrow(solved.range.most - value);
  replacements_.emplace(solved.digest, value);
  resolved_.clear();
}

Size Symbols::bucket(const Size& size) {
  if (size.is_fixed()) return size;
  for_each_symbol(resolve(size), [this](std::size_t number) {
    if (is_bucketed_[number]) return;
    is_bucketed_[number] = true;
    narrow(Size::Factor{.number = number}, bucket_of(values_[number]));
  });
  return resolve(size);
}

void Symbols::keep_range(const Size& symbol) {
  for_each_symbol(symbol, [&](std::size_t number) {
    if (symbol == Size::symbol(number, ranges_[number]) && from_data_.erase(number) != 0) is_bucketed_[number] = true;
  });
}

void Symbols::pin_if_loose(const Size& extent) {
  constexpr std::int64_t kLoosest = 64;
  const Size now = resolve(extent);
  bool has_data = false;
  for_each_symbol(now, [&](std::size_t number) { has_data = has_data || from_data_.contains(number); });
  if (const Dim dim{now, this}; has_data && !counter_in(now) && dim < now.most() / kLoosest) dim.pin();
}

Guards Symbols::take_guards() {
  Guards guards{ranges_};
  for (const auto& [recorded, relation] : std::exchange(conditions_, {})) {
    const Size size = with_current_ranges(recorded);
    const bool is_implied = relation == Relation::not_negative ? size.least() >= 0
                            : relation == Relation::zero       ? size == 0
                                                               : size.least() > 0 || size.most() < 0;
    if (!is_implied) guards.conditions.push_back({size, relation});
  }
  return guards;
}

}  // namespace reprise::ir
