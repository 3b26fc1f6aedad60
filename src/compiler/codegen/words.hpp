#pragma once

#include <cstdint>
#include <utility>

#include "ir/size.hpp"

namespace reprise::compiler {

inline bool needs_64_bits(const ir::Size& size) {
  return !std::in_range<std::int32_t>(size.least()) || !std::in_range<std::int32_t>(size.most());
}

/// 32 bits that the host computes from a size when a shape changes, and that a kernel reads from device memory.
struct SizeWord {
  enum class Part : std::uint8_t {
    low,
    high,        ///< Of a value that may need 64 bits.
    multiplier,  ///< With `shift`, replaces a division by the size: see rp::Divisor.
    shift,
  };

  ir::Size size;
  Part part = Part::low;

  std::int32_t at(ir::SymbolValues values) const;
  Digest digest() const;
  bool operator==(const SizeWord&) const = default;
};

}  // namespace reprise::compiler
