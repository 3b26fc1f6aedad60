#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "ir/program.hpp"

namespace reprise::compiler {

using ir::Size;
using ir::Sizes;

using AtomId = int;

/// The largest absolute value that `size` may have.
inline std::int64_t magnitude(const Size& size) { return std::max(size.most(), -size.least()); }

/// A position in a tensor: a constant plus a weighted sum of atoms.
struct Index {
  Index(std::int64_t value = 0) : constant{value} {}
  Index(Size value) : constant{std::move(value)} {}

  std::map<AtomId, Size> terms;
  Size constant;

  bool operator==(const Index&) const = default;
  /// Orders formulas, as keys of a map.
  std::strong_ordering operator<=>(const Index& other) const;

  Index& operator+=(const Index& other);
  Index& operator*=(const Size& factor);
  friend Index operator+(Index a, const Index& b) { return std::move(a += b); }
  friend Index operator*(Index a, const Size& factor) { return std::move(a *= factor); }
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
};

/// A term of an Index that is not itself a sum. Its value lies in [0, extent).
struct Atom {
  enum class Kind {
    variable,
    quotient,   ///< operand / parameter
    remainder,  ///< operand % parameter
    confined,   ///< The operand where that lies in the extent; elsewhere it is not used.
    clamped,    ///< min(operand, extent - 1)
  };

  Kind kind = Kind::variable;
  Index operand;
  Size parameter = 0;
  Size extent = 1;
};

/// Index arithmetic that uses the atoms' ranges to simplify. This is what lets views fold into loads at no cost, and
/// shows which loads can be vectors. Whatever it concludes holds for all values of the symbols.
class IndexAlgebra {
 public:
  struct Range {
    Size low;
    Size high;
  };
  struct Division {
    Index quotient;
    Index remainder;
  };
  /// The condition 0 <= index < extent.
  struct Bound {
    Index index;
    Size extent;
  };
  struct Confined {
    Index index;                     ///< Equal to the original where the condition holds.
    std::optional<Bound> condition;  ///< None if it always does.
  };

  const Atom& atom(AtomId id) const { return atoms_[id]; }
  Range range(const Index& index) const;
  /// Whether index < extent is certain.
  bool stays_below(const Index& index, const Size& extent) const { return is_below(range(index).high, extent); }
  bool depends_on(const Index& index, const Index& variable) const;

  /// A new variable in [0, extent), or the constant 0 if `extent` is 1.
  Index variable(const Size& extent);
  /// Rounds toward minus infinity.
  Division divide(const Index& index, const Size& divisor);
  /// Restricts to [0, extent). None if `index` is never there.
  std::optional<Confined> confine(const Index& index, const Size& extent);
  Index clamp(const Index& index, const Size& extent);

  /// Maps a position in a view to the position in its operand.
  Index through(const ir::Node& view, const Index& index);

 private:
  /// index = high * factor + low, with low in [0, factor).
  struct Split {
    Size factor;
    Index high;
    Index low;
  };

  Split split(const Index& index, const Size& factor) const;
  Split largest_split(const Index& index, const Size& multiple) const;
  Index intern(Atom atom);
  Index rejoin(Index index);

  std::vector<Atom> atoms_;
  std::map<std::tuple<Atom::Kind, Index, Index, Index>, AtomId> known_;
};

}  // namespace reprise::compiler
