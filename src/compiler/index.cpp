#include "compiler/index.hpp"

#include <algorithm>

#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

Index single(AtomId id) {
  Index index;
  index.terms[id] = 1;
  return index;
}

/// A lower bound on value / divisor. For plain numbers it is the floor. It divides on the host only if nothing else
/// helps, since little can be proved of such a quotient.
Size floor_bound(const Size& value, const Size& divisor) {
  const auto [whole, rest] = value.divide_terms(divisor);
  if (!rest.is_fixed() || !divisor.is_fixed()) {
    if (rest.least() >= 0) return whole;
    if (is_at_most(-rest, divisor)) return whole - 1;
  }
  return whole + floor_div(rest, divisor);
}

}  // namespace

std::strong_ordering Index::operator<=>(const Index& other) const {
  const auto order = std::lexicographical_compare_three_way(
      terms.begin(), terms.end(), other.terms.begin(), other.terms.end(), [](const auto& a, const auto& b) {
        return a.first != b.first ? a.first <=> b.first : Size::order(a.second, b.second);
      });
  return std::is_neq(order) ? order : Size::order(constant, other.constant);
}

Index& Index::operator+=(const Index& other) {
  constant += other.constant;
  for (const auto& [id, weight] : other.terms) {
    const auto term = terms.try_emplace(id).first;
    term->second += weight;
    if (term->second == 0) terms.erase(term);
  }
  return *this;
}

Index& Index::operator*=(const Size& factor) {
  if (factor == 0) terms.clear();
  constant *= factor;
  for (auto& term : terms) term.second *= factor;
  return *this;
}

IndexAlgebra::Range IndexAlgebra::range(const Index& index) const {
  Range result{index.constant, index.constant};
  for (const auto& [id, weight] : index.terms) {
    const Size last = atoms_[id].extent - 1;
    if (weight.least() >= 0) {
      result.high += weight * last;
    } else if (weight.most() <= 0) {
      result.low += weight * last;
    } else {
      result.high += ir::max(weight, 0) * last;
      result.low += ir::min(weight, 0) * last;
    }
  }
  return result;
}

bool IndexAlgebra::depends_on(const Index& index, const Index& variable) const {
  return std::ranges::any_of(index.terms, [&](const auto& term) {
    return variable.terms.contains(term.first) || depends_on(atoms_[term.first].operand, variable);
  });
}

Index IndexAlgebra::variable(const Size& extent) {
  if (extent == 1) return 0;
  atoms_.push_back({.extent = extent});
  return single(static_cast<AtomId>(atoms_.size() - 1));
}

Index IndexAlgebra::intern(Atom atom) {
  if (atom.extent == 1) return 0;
  const auto [entry, is_new] =
      known_.try_emplace({atom.kind, atom.operand, atom.parameter, atom.extent}, static_cast<AtomId>(atoms_.size()));
  if (is_new) atoms_.push_back(std::move(atom));
  return single(entry->second);
}

// `low` is never negative, but may reach past the factor: the caller checks.
IndexAlgebra::Split IndexAlgebra::split(const Index& index, const Size& factor) const {
  Split result{factor, 0, index.constant};
  for (const auto& [id, weight] : index.terms) {
    if (Size::Division division = weight.divide_terms(factor); division.rest == 0) {
      result.high.terms[id] = std::move(division.quotient);
    } else {
      result.low.terms[id] = weight;
    }
  }
  result.high.constant = floor_bound(range(result.low).low, factor);
  result.low.constant += -result.high.constant * factor;
  return result;
}

IndexAlgebra::Split IndexAlgebra::largest_split(const Index& index, const Size& multiple) const {
  Sizes weights{multiple};
  for (const auto& term : index.terms) weights.push_back(term.second);
  std::ranges::sort(weights.begin() + 1, weights.end(), std::greater{}, magnitude);
  if (!index.constant.is_fixed()) weights.push_back(index.constant);
  Size factor = multiple;
  for (const Size& weight : weights) {
    if (&weight != weights.data()) {
      Size common = weight.common_divisor(factor);
      if (common == factor) continue;
      factor = std::move(common);
    }
    if (Split result = split(index, factor); stays_below(result.low, factor)) return result;
  }
  return {1, index, 0};
}

IndexAlgebra::Division IndexAlgebra::divide(const Index& index, const Size& divisor) {
  const auto [_, whole, rest] = split(index, divisor);
  const Size highest = range(rest).high;
  if (is_below(highest, divisor)) return {whole, rest};
  // (8a + l) / 24 is a / 3 for l below 8, so the quotient does not depend on the lane l.
  if (const Split part = largest_split(rest, divisor); part.factor != 1) {
    const Division inner = divide(part.high, divisor / part.factor);
    return {whole + inner.quotient, inner.remainder * part.factor + part.low};
  }
  Atom quotient{Atom::Kind::quotient, rest, divisor, ceil_div(highest + 1, divisor)};
  const AtomId id = rest.terms.empty() ? -1 : rest.terms.begin()->first;
  if (rest == single(id) && atoms_[id].kind == Atom::Kind::quotient) {
    quotient.operand = atoms_[id].operand;
    quotient.parameter = divisor * atoms_[id].parameter;
  }
  return {whole + intern(quotient), intern({Atom::Kind::remainder, rest, divisor, divisor})};
}

std::optional<IndexAlgebra::Confined> IndexAlgebra::confine(const Index& index, const Size& extent) {
  const Range reach = range(index);
  if (is_below(reach.high, 0) || is_below(extent - 1, reach.low)) return std::nullopt;
  if (is_below(-1, reach.low) && is_below(reach.high, extent)) return Confined{index, std::nullopt};
  const Split part = largest_split(index, extent);
  const Size count = extent / part.factor;
  return Confined{intern({Atom::Kind::confined, part.high, 0, count}) * part.factor + part.low,
                  Bound{part.high, count}};
}

Index IndexAlgebra::clamp(const Index& index, const Size& extent) {
  if (stays_below(index, extent)) return index;
  // Only the high part is clamped, so that a vector's lanes stay consecutive.
  const Split part = largest_split(index, extent);
  return intern({Atom::Kind::clamped, part.high, 0, extent / part.factor}) * part.factor + part.low;
}

// Replaces x / c * c + x % c by x, so that equal positions look equal.
Index IndexAlgebra::rejoin(Index index) {
  for (const auto& [id, weight] : index.terms) {
    if (atoms_[id].kind != Atom::Kind::remainder) continue;
    const Atom part = atoms_[id];
    const Index parts = (divide(part.operand, part.parameter).quotient * part.parameter + single(id)) * weight;
    const Index others = index - parts;
    if (others.terms.size() + parts.terms.size() == index.terms.size()) return rejoin(others + part.operand * weight);
  }
  return index;
}

Index IndexAlgebra::through(const ir::Node& view, const Index& index) {
  const std::vector<ir::Dimension> dimensions = ir::coalesce(view.shape, view.strides);
  Index result = view.offset;
  Index rest = index;
  for (std::size_t i = dimensions.size(); i-- > 0;) {
    const Division division = i == 0 ? Division{0, rest} : divide(rest, dimensions[i].extent);
    result = result + division.remainder * dimensions[i].stride;
    rest = division.quotient;
  }
  return rejoin(result);
}

}  // namespace reprise::compiler
