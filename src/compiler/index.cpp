#include "compiler/index.hpp"

#include <algorithm>

namespace reprise::compiler {
namespace {

struct Dimension {
  Size extent;
  Size stride;
};

/// As ir::coalesce.
std::vector<Dimension> coalesce(const View& view) {
  std::vector<Dimension> dimensions;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) continue;
    if (!dimensions.empty() && dimensions.back().stride == view.strides[axis] * view.shape[axis]) {
      dimensions.back() = {dimensions.back().extent * view.shape[axis], view.strides[axis]};
    } else {
      dimensions.push_back({view.shape[axis], view.strides[axis]});
    }
  }
  return dimensions;
}

Index single(AtomId id) {
  Index index;
  index.terms[id] = 1;
  return index;
}

}  // namespace

Index operator+(Index a, const Index& b) {
  a.constant += b.constant;
  for (const auto& [id, weight] : b.terms) {
    const auto term = a.terms.try_emplace(id).first;
    term->second += weight;
    if (term->second == 0) a.terms.erase(term);
  }
  return a;
}

Index operator*(Index a, const Size& factor) {
  if (factor == 0) return 0;
  if (factor == 1) return a;
  a.constant = a.constant * factor;
  for (auto& term : a.terms) term.second = term.second * factor;
  return a;
}

IndexAlgebra::Range IndexAlgebra::range(const Index& index) const {
  Range result{index.constant, index.constant};
  for (const auto& [id, weight] : index.terms) {
    const Size& extent = atoms_[id].extent;
    if (weight.is_fixed() && extent.is_fixed()) {
      (weight.fixed() > 0 ? result.high : result.low) += weight.fixed() * (extent.fixed() - 1);
      continue;
    }
    const Size last = extent - 1;
    const Size rising = weight.positive_part();
    result.high += rising * last;
    if (rising != weight) result.low += (weight - rising) * last;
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
  result.high.constant = range(result.low).low.floor_bound(factor);
  result.low.constant += -result.high.constant * factor;
  return result;
}

IndexAlgebra::Split IndexAlgebra::largest_split(const Index& index, const Size& multiple) const {
  Sizes weights{multiple};
  for (const auto& term : index.terms) weights.push_back(term.second);
  std::ranges::sort(weights.begin() + 1, weights.end(), std::greater{}, &Size::magnitude);
  if (!index.constant.is_fixed()) weights.push_back(index.constant);
  Size factor = multiple;
  for (const Size& weight : weights) {
    factor = weight.common_divisor(factor);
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
  Atom quotient{Atom::Kind::quotient, rest, divisor, -(-highest - 1).floor_bound(divisor)};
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

Index IndexAlgebra::through(const View& view, const Index& index) {
  const std::vector<Dimension> dimensions = coalesce(view);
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
