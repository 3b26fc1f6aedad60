#include "compiler/size.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

namespace reprise::compiler {
namespace {

std::int64_t floor_div(std::int64_t value, std::int64_t divisor) { return value / divisor - (value % divisor < 0); }

template <class T>
std::vector<T> without(const std::vector<T>& all, const std::vector<T>& some) {
  std::vector<T> rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

}  // namespace

Size Size::symbol(std::size_t number, bool is_extent) {
  Size size;
  size.terms_.push_back({{{number, is_extent}}, 1});
  return size;
}

void Size::add(const Term& term) {
  if (term.symbols.empty() || term.coefficient == 0) {
    constant_ += term.coefficient;
    return;
  }
  const auto place = std::ranges::lower_bound(terms_, term.symbols, {}, &Term::symbols);
  if (place == terms_.end() || place->symbols != term.symbols) {
    terms_.insert(place, term);
    return;
  }
  place->coefficient += term.coefficient;
  if (place->coefficient == 0) terms_.erase(place);
}

std::vector<Size::Term> Size::all_terms() const {
  std::vector<Term> terms = terms_;
  if (constant_ != 0) terms.push_back({{}, constant_});
  return terms;
}

Size::Term Size::only_term() const {
  const std::vector<Term> terms = all_terms();
  if (terms.size() != 1 || terms[0].coefficient < 0) throw NotGeneral{};
  return terms[0];
}

Size Size::times(const Size& other) const {
  Size result;
  for (const Term& a : all_terms()) {
    for (const Term& b : other.all_terms()) {
      Term term;
      if (__builtin_mul_overflow(a.coefficient, b.coefficient, &term.coefficient)) throw NotGeneral{};
      std::ranges::merge(a.symbols, b.symbols, std::back_inserter(term.symbols));
      result.add(term);
    }
  }
  return result;
}

std::int64_t Size::fixed() const {
  if (!is_fixed()) throw NotGeneral{};
  return constant_;
}

std::int64_t Size::at(std::span<const std::int64_t> values) const {
  // Unsigned, since a formula that is being tried may overflow.
  auto sum = static_cast<std::uint64_t>(constant_);
  for (const Term& term : terms_) {
    auto value = static_cast<std::uint64_t>(term.coefficient);
    for (const Symbol& symbol : term.symbols) value *= static_cast<std::uint64_t>(values[symbol.number]);
    sum += value;
  }
  return static_cast<std::int64_t>(sum);
}

double Size::roughly_at(std::span<const std::int64_t> values) const {
  auto sum = static_cast<double>(constant_);
  for (const Term& term : terms_) {
    auto value = static_cast<double>(term.coefficient);
    for (const Symbol& symbol : term.symbols) value *= static_cast<double>(values[symbol.number]);
    sum += value;
  }
  return sum;
}

double Size::magnitude() const {
  double sum = std::abs(static_cast<double>(constant_));
  for (const Term& term : terms_)
    sum += std::ldexp(std::abs(static_cast<double>(term.coefficient)), 20 * static_cast<int>(term.symbols.size()));
  return sum;
}

Size Size::positive_part() const {
  Size result = std::max<std::int64_t>(constant_, 0);
  for (const Term& term : terms_) {
    if (term.coefficient > 0) result.terms_.push_back(term);
  }
  return result;
}

bool Size::is_never_negative() const {
  // With each extent written as 1 + x, every symbol starts at zero.
  Size shifted = constant_;
  for (const Term& term : terms_) {
    Size part = term.coefficient;
    for (const Symbol& each : term.symbols) part = part * (symbol(each.number, false) + (each.is_extent ? 1 : 0));
    shifted += part;
  }
  return shifted == shifted.positive_part();
}

std::int64_t Size::content() const {
  std::int64_t result = std::abs(constant_);
  for (const Term& term : terms_) result = std::gcd(result, term.coefficient);
  return result;
}

Size::Division Size::divide_terms(const Size& divisor) const {
  if (is_fixed() && divisor.is_fixed())
    return constant_ % divisor.constant_ == 0 ? Division{constant_ / divisor.constant_, 0} : Division{0, constant_};
  const Term by = divisor.only_term();
  Division result;
  for (const Term& term : all_terms()) {
    if (term.coefficient % by.coefficient == 0 && std::ranges::includes(term.symbols, by.symbols)) {
      result.quotient.add({without(term.symbols, by.symbols), term.coefficient / by.coefficient});
    } else {
      result.rest.add(term);
    }
  }
  return result;
}

Size Size::operator/(const Size& divisor) const {
  Division division = divide_terms(divisor);
  if (division.rest != 0) throw NotGeneral{};
  return std::move(division.quotient);
}

Size Size::floor_bound(const Size& divisor) const {
  if (is_fixed() && divisor.is_fixed()) return floor_div(constant_, divisor.constant_);
  auto [result, rest] = divide_terms(divisor);
  if (!rest.is_fixed() && rest.is_never_negative()) return result;
  const Term by = divisor.only_term();
  for (const Term& term : rest.all_terms()) {
    // An extent that is left in the divisor only brings a term nearer to zero.
    if (term.coefficient < 0 || std::ranges::includes(term.symbols, by.symbols))
      result.add({without(term.symbols, by.symbols), floor_div(term.coefficient, by.coefficient)});
  }
  return result;
}

Size Size::common_divisor(const Size& divisor) const {
  if (divisor.is_fixed()) return std::gcd(content(), divisor.constant_);
  Term common = divisor.only_term();
  common.coefficient = std::gcd(common.coefficient, content());
  for (const Term& term : all_terms()) common.symbols = without(common.symbols, without(common.symbols, term.symbols));
  Size result;
  result.add(common);
  return result;
}

Size product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size{1}, [](const Size& a, const Size& b) { return a * b; });
}

}  // namespace reprise::compiler
