// A lower bound on a Size, from its symbols' ranges. Every proof about sizes comes down to this.
#include <algorithm>
#include <map>

#include "ir/size.hpp"

namespace reprise::ir {
namespace {

__extension__ using Wide = __int128;

/// Far beyond kUnbounded, so that no sum of finite terms makes up for an infinite one.
constexpr Wide kInfinite = Wide{1} << 110;

Wide widened(std::int64_t bound) { return bound >= kUnbounded ? kInfinite : bound <= -kUnbounded ? -kInfinite : bound; }

Wide saturated_product(Wide a, Wide b) {
  Wide result = 0;
  if (__builtin_mul_overflow(a, b, &result)) return (a < 0) != (b < 0) ? -kInfinite : kInfinite;
  return std::clamp(result, -kInfinite, kInfinite);
}

/// Adds lower bounds. A term that is too large to tell counts as kUnbounded, which is below it.
Wide add_lower(Wide sum, Wide term) {
  return sum <= -kInfinite || term <= -kInfinite ? -kInfinite : sum + std::min<Wide>(term, kUnbounded);
}

/// Takes each term at its own least. That is exact if all terms rise together, or all fall together.
Wide least_by_terms(const Size& size) {
  Wide sum = size.constant();
  for (const Size::Term& term : size.terms()) {
    Wide least = term.coefficient;
    Wide most = least;
    for (const Size::FactorRef& factor : term.factors) {
      const Wide low = widened(factor->range.least);
      const Wide high = widened(factor->range.most);
      std::tie(least, most) = std::minmax({saturated_product(least, low), saturated_product(least, high),
                                           saturated_product(most, low), saturated_product(most, high)});
    }
    sum = add_lower(sum, least);
  }
  return sum;
}

/// Writes each factor as its least plus something that starts at zero, and multiplies out. This shows that
/// b*n - n is not negative.
Wide least_by_shifting(const Size& size) {
  constexpr std::size_t kHighestDegree = 8;
  struct Shifted {
    Wide coefficient = 0;
    Wide most = 1;
  };
  std::map<std::vector<std::pair<Digest, std::int64_t>>, Shifted> shifted;
  for (const Size::Term& term : size.terms()) {
    if (term.factors.size() > kHighestDegree) return -kInfinite;
    for (unsigned kept = 0; kept < 1U << term.factors.size(); ++kept) {
      decltype(shifted)::key_type key;
      Shifted part{term.coefficient};
      for (std::size_t i = 0; i < term.factors.size(); ++i) {
        const auto [least, most] = term.factors[i]->range;
        if ((kept >> i & 1U) == 0) {
          part.coefficient = saturated_product(part.coefficient, widened(least));
          continue;
        }
        key.emplace_back(term.factors[i]->digest, least);
        part.most = saturated_product(part.most, most >= kUnbounded ? kInfinite : widened(most) - widened(least));
      }
      if (part.coefficient >= kUnbounded || part.coefficient <= -kUnbounded) return -kInfinite;
      Shifted& sum = shifted[key];
      sum = {sum.coefficient + part.coefficient, kept == 0 ? 1 : std::max(sum.most, part.most)};
    }
  }
  Wide sum = size.constant();
  for (const auto& [key, term] : shifted) {
    if (key.empty() || term.coefficient < 0) sum = add_lower(sum, saturated_product(term.coefficient, term.most));
  }
  return sum;
}

bool has_small_numbers(const Size& size) {
  constexpr std::int64_t kSmall = std::int64_t{1} << 28;
  const auto is_small = [](std::int64_t number) { return number > -kSmall && number < kSmall; };
  return is_small(size.constant()) && std::ranges::all_of(size.terms(), is_small, &Size::Term::coefficient);
}

Wide least_of(const Size& size, int depth);

/// Replaces the heaviest factor by a bound in its operands. This shows that n - 2*floor(n/2) is 0 or 1.
Wide least_by_expanding(const Size& size, int depth) {
  using enum Size::Factor::Kind;
  Size::FactorRef heaviest;
  for (const Size::Term& term : size.terms()) {
    if (!heaviest || term.factors[0]->weight > heaviest->weight) heaviest = term.factors[0];
  }
  const Size& a = heaviest->a;
  const Size& b = heaviest->b;
  if (heaviest->kind == symbol || !has_small_numbers(size) || !has_small_numbers(a) || !has_small_numbers(b))
    return -kInfinite;
  const auto [weight, rest] = size.divide_terms(Size{heaviest});
  if (heaviest->kind == sealed) return least_of(weight * a + rest, depth);
  const bool rises = least_by_terms(weight) >= 0;
  if (!rises && least_by_terms(-weight) < 0) return -kInfinite;
  if (heaviest->kind != quotient) {
    const auto [worse, better] = std::minmax({least_of(weight * a + rest, depth), least_of(weight * b + rest, depth)});
    return rises == (heaviest->kind == maximum) ? better : worse;
  }
  if (!b.is_fixed()) return -kInfinite;
  const Wide scaled = least_of(weight * (rises ? a - b + 1 : a) + rest * b, depth);
  return scaled <= -kInfinite ? scaled : scaled / b.fixed() + (scaled % b.fixed() > 0 ? 1 : 0);
}

Wide least_of(const Size& size, int depth) {
  Wide least = least_by_terms(size);
  const std::span<const Size::Term> terms = size.terms();
  const auto falls = [](const Size::Term& term) { return term.coefficient < 0; };
  if (std::ranges::all_of(terms, falls) || std::ranges::none_of(terms, falls)) return least;
  if (terms[0].factors.size() > 1) least = std::max(least, least_by_shifting(size));
  return depth == 0 ? least : std::max(least, least_by_expanding(size, depth - 1));
}

}  // namespace

std::int64_t Size::symbolic_least() const {
  constexpr int kMostExpanded = 5;
  return static_cast<std::int64_t>(std::clamp<Wide>(least_of(*this, kMostExpanded), -kUnbounded, kUnbounded - 1));
}

}  // namespace reprise::ir
