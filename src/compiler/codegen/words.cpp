#include "compiler/codegen/words.hpp"

#include <algorithm>
#include <bit>

namespace reprise::compiler {

std::int32_t SizeWord::at(ir::SymbolValues values) const {
  const std::int64_t value = size.at(values);
  if (part == Part::low) return static_cast<std::int32_t>(value);
  if (part == Part::high) return static_cast<std::int32_t>(value >> 32);
  // Granlund and Montgomery's method. The multiplier has 33 bits, of which the highest is left out.
  const auto divisor = static_cast<std::uint64_t>(std::clamp<std::int64_t>(value, 1, std::int64_t{1} << 31));
  const auto shift = static_cast<std::int32_t>(std::bit_width(divisor - 1));
  if (part == Part::shift) return shift;
  return static_cast<std::int32_t>((((std::uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
}

Digest SizeWord::digest() const { return Hasher{}.add(size.digest()).add(part).digest(); }

}  // namespace reprise::compiler
