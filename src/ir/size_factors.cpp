// The factors of a Size: making them in a normal form, evaluating them and printing them.
#include <algorithm>
#include <array>
#include <numeric>

#include "core/error.hpp"
#include "ir/size.hpp"

namespace reprise::ir {
namespace {

using FactorKind = Size::Factor::Kind;

std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor) {
  return divisor <= 0 ? 0 : dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

Size compound(FactorKind kind, const Size& a, const Size& b, Range range) {
  const Digest digest = Hasher{}.add(kind).add(a.digest()).add(b.digest()).digest();
  const std::size_t weight = 1 + weight_of(a) + weight_of(b);
  return Size{std::make_shared<const Size::Factor>(Size::Factor{kind, 0, a, b, range, weight, digest})};
}

Range quotient_range(const Size& dividend, const Size& divisor) {
  const std::array by{std::max<std::int64_t>(divisor.least(), 1), std::max<std::int64_t>(divisor.most(), 1)};
  const std::int64_t least = dividend.least();
  const std::int64_t most = dividend.most();
  return {least <= -kUnbounded ? least : floor_quotient(least, by[least < 0 ? 0 : 1]),
          most >= kUnbounded ? most : floor_quotient(most, by[most < 0 ? 1 : 0])};
}

/// For a dividend in which no term is a multiple of the divisor.
Size floor_div_by_number(const Size& dividend, std::int64_t divisor) {
  const std::int64_t whole = floor_quotient(dividend.constant(), divisor);
  const Size terms = dividend - dividend.constant();
  const std::int64_t common = std::gcd(terms.content(), divisor);
  const Size rest = terms / common + (dividend.constant() - whole * divisor) / common;
  divisor /= common;
  // (n / 2 + 1) / 2 is (n + 2) / 4, so that extents that are halved again and again stay shallow.
  if (const Size::Factor* inner = lone_factor(rest - rest.constant());
      inner != nullptr && inner->kind == FactorKind::quotient && inner->b.is_fixed() &&
      inner->b.fixed() < kMaxElements / divisor) {
    return floor_div(inner->a + inner->b * rest.constant(), inner->b * divisor) + whole;
  }
  return compound(FactorKind::quotient, rest, divisor, quotient_range(rest, divisor)) + whole;
}

Size extreme(FactorKind kind, const Size& a, const Size& b, Range range) {
  return SizeOrder{}(a, b) ? compound(kind, a, b, range) : compound(kind, b, a, range);
}

std::int64_t value_of(const Size::Factor& factor, SymbolValues values) {
  switch (factor.kind) {
    case FactorKind::symbol: return values[factor.number];
    case FactorKind::quotient: return floor_quotient(factor.a.at(values), factor.b.at(values));
    case FactorKind::minimum: return std::min(factor.a.at(values), factor.b.at(values));
    case FactorKind::maximum: return std::max(factor.a.at(values), factor.b.at(values));
    default: return factor.a.at(values);
  }
}

std::string text_of(const Size::Factor& factor, std::span<const std::string> names) {
  if (factor.kind == FactorKind::symbol)
    return factor.number < names.size() ? names[factor.number] : fmt::format("s{}", factor.number);
  const std::string a = to_string(factor.a, names);
  const std::string b = to_string(factor.b, names);
  const auto grouped = [](const Size& size, const std::string& text) {
    return size.is_fixed() || lone_factor(size) != nullptr ? text : "(" + text + ")";
  };
  switch (factor.kind) {
    case FactorKind::quotient: return fmt::format("floor({}/{})", grouped(factor.a, a), grouped(factor.b, b));
    case FactorKind::minimum: return fmt::format("min({}, {})", a, b);
    case FactorKind::maximum: return fmt::format("max({}, {})", a, b);
    default: return grouped(factor.a, a);
  }
}

}  // namespace

Size Size::symbol(std::size_t number, Range range) {
  const Digest digest = Hasher{}.add(number).digest();
  return Size{std::make_shared<const Factor>(Factor{.number = number, .range = range, .digest = digest})};
}

Size floor_div(const Size& dividend, const Size& divisor) {
  if (divisor.most() <= 0) return 0;
  if (dividend.is_fixed() && divisor.is_fixed()) return floor_quotient(dividend.fixed(), divisor.fixed());
  const auto [whole, rest] = dividend.divide_terms(divisor);
  if (rest.least() >= 0 && is_below(rest, divisor)) return whole;
  if (divisor.is_fixed())
    return whole + (rest.is_fixed() ? floor_div(rest, divisor) : floor_div_by_number(rest, divisor.fixed()));
  const Size common = rest.common_divisor(divisor);
  if (common != 1) return whole + floor_div(rest / common, divisor / common);
  return whole + compound(FactorKind::quotient, rest, divisor, quotient_range(rest, divisor));
}

Size min(const Size& a, const Size& b) {
  if (is_at_most(a, b)) return a;
  if (is_at_most(b, a)) return b;
  return extreme(FactorKind::minimum, a, b, {std::min(a.least(), b.least()), std::min(a.most(), b.most())});
}

Size max(const Size& a, const Size& b) {
  if (is_at_most(a, b)) return b;
  if (is_at_most(b, a)) return a;
  return extreme(FactorKind::maximum, a, b, {std::max(a.least(), b.least()), std::max(a.most(), b.most())});
}

Size sealed(const Size& size) { return compound(FactorKind::sealed, size, 0, {size.least(), size.most()}); }

Size Size::Factor::with(const Size& new_a, const Size& new_b) const {
  switch (kind) {
    case Kind::quotient: return floor_div(new_a, new_b);
    case Kind::minimum: return min(new_a, new_b);
    case Kind::maximum: return max(new_a, new_b);
    default: return ir::sealed(new_a);
  }
}

std::int64_t Size::symbolic_at(SymbolValues values) const {
  std::uint64_t sum = bits();
  for (const Term& term : *terms_) {
    auto value = static_cast<std::uint64_t>(term.coefficient);
    for (const FactorRef& factor : term.factors) value *= static_cast<std::uint64_t>(value_of(*factor, values));
    sum += value;
  }
  return static_cast<std::int64_t>(sum);
}

const Size::Factor* lone_factor(const Size& size) {
  const std::span<const Size::Term> terms = size.terms();
  const bool is_lone =
      size.constant() == 0 && terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return is_lone ? terms[0].factors[0].get() : nullptr;
}

std::size_t weight_of(const Size& size) {
  std::size_t weight = 0;
  for (const Size::Term& term : size.terms()) {
    for (const Size::FactorRef& factor : term.factors) weight += factor->weight;
  }
  return weight;
}

void for_each_symbol(const Size& size, const std::function<void(std::size_t)>& visit) {
  for (const Size::Term& term : size.terms()) {
    for (const Size::FactorRef& factor : term.factors) {
      if (factor->kind == FactorKind::symbol) visit(factor->number);
      for_each_symbol(factor->a, visit);
      for_each_symbol(factor->b, visit);
    }
  }
}

std::string to_string(const Size& size, std::span<const std::string> names) {
  std::string text;
  const auto add = [&](std::int64_t coefficient, const std::string& factors) {
    const std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text = "-";
    text += factors.empty() ? digits : digits == "1" ? factors : digits + "*" + factors;
  };
  for (const Size::Term& term : size.terms()) {
    std::string factors;
    for (const Size::FactorRef& factor : term.factors)
      factors.insert(0, text_of(*factor, names) + (factors.empty() ? "" : "*"));
    add(term.coefficient, factors);
  }
  if (size.constant() != 0 || text.empty()) add(size.constant(), "");
  return text;
}

std::string to_string(const Sizes& sizes, std::span<const std::string> names) {
  std::string text;
  for (const Size& size : sizes) text += (text.empty() ? "" : ", ") + to_string(size, names);
  return "[" + text + "]";
}

}  // namespace reprise::ir
