#pragma once

#include <cstdint>
#include <vector>

#include "module/bytes.hpp"

namespace reprise {

struct CubinAttribute {
  std::uint8_t kind;
  ByteReader value;
};

/// Reads one of a cubin's .nv.info sections. Each attribute is a format, a kind, and a value or its length.
inline std::vector<CubinAttribute> cubin_attributes(std::span<const std::byte> section) {
  constexpr std::uint8_t kFormatWithLength = 4;
  std::vector<CubinAttribute> attributes;
  for (ByteReader reader{section, "cubin"}; reader.left() > 0;) {
    const auto format = reader.take<std::uint8_t>();
    const auto kind = reader.take<std::uint8_t>();
    const auto length = reader.take<std::uint16_t>();
    attributes.push_back({kind, ByteReader{reader.take(format == kFormatWithLength ? length : 0), "cubin"}});
  }
  return attributes;
}

}  // namespace reprise
