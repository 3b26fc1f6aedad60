// The polynomial arithmetic of Size.
#include "ir/size.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <tuple>

#include "core/error.hpp"

namespace reprise::ir {
namespace {

using Factors = std::vector<Size::FactorRef>;

std::strong_ordering factor_order(const Size::FactorRef& a, const Size::FactorRef& b) {
  return std::tie(a->weight, a->number, a->digest) <=> std::tie(b->weight, b->number, b->digest);
}

bool is_higher(const Size::FactorRef& a, const Size::FactorRef& b) { return std::is_gt(factor_order(a, b)); }

/// Graded lexicographic order, which multiplication preserves. Long division needs that.
std::strong_ordering monomial_order(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), factor_order);
}

Factors without(const Factors& all, const Factors& some) {
  Factors rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest), is_higher);
  return rest;
}

void require_no_overflow(bool overflows) {
  if (overflows) fail(ErrorCode::invalid_model, "a size does not fit 64 bits");
}

}  // namespace

Size::Size(const FactorRef& factor) {
  if (factor->range.least == factor->range.most) {
    constant_ = factor->range.least;
  } else {
    terms_ = std::make_shared<const std::vector<Term>>(1, Term{{factor}, 1});
  }
}

Size::Size(std::vector<Term> terms, std::int64_t constant) : constant_{constant} {
  std::ranges::sort(terms,
                    [](const Term& a, const Term& b) { return std::is_gt(monomial_order(a.factors, b.factors)); });
  std::vector<Term> joined;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      require_no_overflow(__builtin_add_overflow(constant_, term.coefficient, &constant_));
    } else if (!joined.empty() && std::is_eq(monomial_order(joined.back().factors, term.factors))) {
      std::int64_t& sum = joined.back().coefficient;
      require_no_overflow(__builtin_add_overflow(sum, term.coefficient, &sum));
    } else {
      joined.push_back(std::move(term));
    }
  }
  std::erase_if(joined, [](const Term& term) { return term.coefficient == 0; });
  if (!joined.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(joined));
}

std::int64_t Size::fail_not_fixed() const { fail(ErrorCode::internal, "the size {} is not fixed", to_string(*this)); }

std::vector<Size::Term> Size::all_terms() const {
  std::vector<Term> all{terms().begin(), terms().end()};
  if (constant_ != 0) all.push_back({{}, constant_});
  return all;
}

Size Size::sum(const Size& a, const Size& b) {
  Size result = a.terms_ ? a : b;
  if (a.terms_ && b.terms_) {
    std::vector<Term> terms = *a.terms_;
    terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
    result = Size{std::move(terms), 0};
  }
  require_no_overflow(__builtin_add_overflow(a.constant_, b.constant_, &result.constant_));
  return result;
}

Size Size::product(const Size& a, const Size& b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  std::vector<Term> terms;
  const std::vector<Term> others = b.all_terms();
  for (const Term& left : a.all_terms()) {
    for (const Term& right : others) {
      Term& term = terms.emplace_back();
      require_no_overflow(__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient));
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), is_higher);
    }
  }
  return {std::move(terms), 0};
}

std::int64_t Size::content() const {
  std::int64_t result = std::abs(constant_);
  for (const Term& term : terms()) result = std::gcd(result, term.coefficient);
  return result;
}

Size::Division Size::divide_terms(const Size& divisor) const {
  if (divisor == 0) return {0, *this};
  if (divisor == 1 || divisor == -1) return {*this * divisor, 0};
  if (is_fixed()) {
    const bool divides = divisor.is_fixed() && constant_ % divisor.constant_ == 0;
    return divides ? Division{constant_ / divisor.constant_, 0} : Division{0, *this};
  }
  const std::vector<Term> by = divisor.all_terms();
  const Term& lead = by.front();
  std::vector<Term> quotient;
  std::vector<Term> rest;
  for (std::vector<Term> left = all_terms(); !left.empty();) {
    const Term& term = left.front();
    if (term.coefficient % lead.coefficient != 0 || !std::ranges::includes(term.factors, lead.factors, is_higher)) {
      rest.push_back(term);
      left.erase(left.begin());
      continue;
    }
    quotient.push_back({without(term.factors, lead.factors), term.coefficient / lead.coefficient});
    left = (Size{std::move(left), 0} - Size{{quotient.back()}, 0} * divisor).all_terms();
  }
  return {{std::move(quotient), 0}, {std::move(rest), 0}};
}

std::optional<Size> Size::divided_by(const Size& divisor) const {
  Division division = divide_terms(divisor);
  return division.rest == 0 ? std::optional{std::move(division.quotient)} : std::nullopt;
}

Size Size::exact_quotient(const Size& divisor) const {
  std::optional<Size> quotient = divided_by(divisor);
  if (!quotient) fail(ErrorCode::internal, "{} does not divide {}", to_string(divisor), to_string(*this));
  return std::move(*quotient);
}

Size Size::common_divisor(const Size& other) const {
  if (*this == 0) return other;
  if (is_fixed() || other.is_fixed()) return std::gcd(content(), other.content());
  // Each is a monomial times a sum with nothing left to take out. The sums count only if one divides the other.
  const auto shared_factors = [](const Size& size) {
    Factors shared = size.constant_ == 0 ? size.terms()[0].factors : Factors{};
    for (const Term& term : size.terms()) shared = without(shared, without(shared, term.factors));
    return shared;
  };
  const Factors own = shared_factors(*this);
  const Factors others = shared_factors(other);
  Factors both = without(own, without(own, others));
  std::erase_if(both, [](const FactorRef& factor) { return factor->range.least < 0; });
  const Size monomial{{{both, std::gcd(content(), other.content())}}, 0};
  const Size own_sum = *this / Size{{{own, content()}}, 0};
  const Size other_sum = other / Size{{{others, other.content()}}, 0};
  if (other_sum.least() > 0 && own_sum.divided_by(other_sum)) return monomial * other_sum;
  const Size positive = own_sum.least() > 0 ? own_sum : -own_sum;
  return positive.least() > 0 && other_sum.divided_by(positive) ? monomial * positive : monomial;
}

Size Size::substitute(const std::function<Size(const FactorRef&)>& replacement) const {
  Size result = constant_;
  bool has_changed = false;
  std::vector<Sizes> replaced;
  for (const Term& term : terms()) {
    for (Sizes& factors = replaced.emplace_back(); const FactorRef& factor : term.factors) {
      const Size& next = factors.emplace_back(replacement(factor));
      const std::span<const Term> parts = next.terms();
      has_changed = has_changed || next.constant_ != 0 || parts.size() != 1 || parts[0].coefficient != 1 ||
                    parts[0].factors.size() != 1 || parts[0].factors[0] != factor;
    }
  }
  if (!has_changed) return *this;
  for (std::size_t i = 0; i < replaced.size(); ++i) result += ir::product(replaced[i]) * terms()[i].coefficient;
  return result;
}

std::strong_ordering Size::order(const Size& a, const Size& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const std::span<const Term> left = a.terms();
  const std::span<const Term> right = b.terms();
  return std::lexicographical_compare_three_way(
      left.begin(), left.end(), right.begin(), right.end(), [](const Term& one, const Term& other) {
        return one.coefficient != other.coefficient ? one.coefficient <=> other.coefficient
                                                    : monomial_order(one.factors, other.factors);
      });
}

Digest Size::digest() const {
  Hasher hasher;
  hasher.add(constant_);
  for (const Term& term : terms()) {
    hasher.add(term.coefficient).add(term.factors.size());
    for (const FactorRef& factor : term.factors) hasher.add(factor->digest);
  }
  return hasher.digest();
}

Size product(std::span<const Size> sizes) {
  Size result = 1;
  for (const Size& size : sizes) result *= size;
  return result;
}

Sizes sizes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

bool is_fixed(std::span<const Size> sizes) { return std::ranges::all_of(sizes, &Size::is_fixed); }

Shape fixed(std::span<const Size> sizes) {
  Shape shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(), &Size::fixed);
  return shape;
}

Shape most(std::span<const Size> sizes) {
  Shape shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(), &Size::most);
  return shape;
}

Shape at(std::span<const Size> sizes, SymbolValues values) {
  Shape shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(), [&](const Size& size) { return size.at(values); });
  return shape;
}

}  // namespace reprise::ir
