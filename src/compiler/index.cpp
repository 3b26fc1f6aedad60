#include "compiler/index.hpp"

#include <algorithm>
#include <numeric>

#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

std::int64_t floor_div(std::int64_t value, std::int64_t divisor) { return value / divisor - (value % divisor < 0); }

Index single(AtomId id) {
  Index index;
  index.terms[id] = 1;
  return index;
}

}  // namespace

Index operator+(Index a, const Index& b) {
  a.constant += b.constant;
  for (const auto& [id, weight] : b.terms) {
    a.terms[id] += weight;
    if (a.terms[id] == 0) a.terms.erase(id);
  }
  return a;
}

Index operator*(Index a, std::int64_t factor) {
  if (factor == 0) return 0;
  a.constant *= factor;
  for (auto& term : a.terms) term.second *= factor;
  return a;
}

IndexAlgebra::Range IndexAlgebra::range(const Index& index) const {
  Range result{index.constant, index.constant};
  for (const auto& [id, weight] : index.terms)
    (weight < 0 ? result.low : result.high) += weight * (atoms_[id].extent - 1);
  return result;
}

bool IndexAlgebra::depends_on(const Index& index, const Index& variable) const {
  return std::ranges::any_of(index.terms, [&](const auto& term) {
    return variable.terms.contains(term.first) || depends_on(atoms_[term.first].operand, variable);
  });
}

Index IndexAlgebra::variable(std::int64_t extent) {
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
IndexAlgebra::Split IndexAlgebra::split(const Index& index, std::int64_t factor) const {
  Split result{factor, 0, index.constant};
  for (const auto& [id, weight] : index.terms) {
    if (weight % factor == 0) {
      result.high.terms[id] = weight / factor;
    } else {
      result.low.terms[id] = weight;
    }
  }
  result.high.constant = floor_div(range(result.low).low, factor);
  result.low.constant -= result.high.constant * factor;
  return result;
}

IndexAlgebra::Split IndexAlgebra::largest_split(const Index& index, std::int64_t multiple) const {
  std::vector<std::int64_t> weights{multiple};
  for (const auto& term : index.terms) weights.push_back(std::abs(term.second));
  std::sort(weights.begin() + 1, weights.end(), std::greater{});
  std::int64_t factor = multiple;
  for (const std::int64_t weight : weights) {
    factor = std::gcd(factor, weight);
    if (Split result = split(index, factor); range(result.low).high < factor) return result;
  }
  return {1, index, 0};
}

IndexAlgebra::Division IndexAlgebra::divide(const Index& index, std::int64_t divisor) {
  const auto [_, whole, rest] = split(index, divisor);
  const std::int64_t highest = range(rest).high;
  if (highest < divisor) return {whole, rest};
  // (8a + l) / 24 is a / 3, which frees the quotient of the lane l.
  if (const Split part = largest_split(rest, divisor); part.factor > 1) {
    const Division inner = divide(part.high, divisor / part.factor);
    return {whole + inner.quotient, inner.remainder * part.factor + part.low};
  }
  Atom quotient{Atom::Kind::quotient, rest, divisor, highest / divisor + 1};
  if (const AtomId id = rest.terms.begin()->first; rest == single(id) && atoms_[id].kind == Atom::Kind::quotient) {
    quotient.operand = atoms_[id].operand;
    quotient.parameter *= atoms_[id].parameter;
  }
  return {whole + intern(quotient), intern({Atom::Kind::remainder, rest, divisor, divisor})};
}

std::optional<IndexAlgebra::Confined> IndexAlgebra::confine(const Index& index, std::int64_t extent) {
  const Range reach = range(index);
  if (reach.high < 0 || reach.low >= extent) return std::nullopt;
  if (reach.low >= 0 && reach.high < extent) return Confined{index, std::nullopt};
  const Split part = largest_split(index, extent);
  const std::int64_t count = extent / part.factor;
  return Confined{intern({Atom::Kind::confined, part.high, 0, count}) * part.factor + part.low,
                  Bound{part.high, count}};
}

Index IndexAlgebra::clamp(const Index& index, std::int64_t extent) {
  if (range(index).high < extent) return index;
  // Keeping the low part lets a run of lanes move back as a whole.
  const Split part = largest_split(index, extent);
  return intern({Atom::Kind::clamped, part.high, 0, extent / part.factor}) * part.factor + part.low;
}

// Replaces x / c * c + x % c by x, so that equal positions look equal.
Index IndexAlgebra::rejoin(Index index) {
  for (const auto& [id, weight] : index.terms) {
    const Atom part = atoms_[id];
    if (part.kind != Atom::Kind::remainder) continue;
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
