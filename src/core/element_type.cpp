#include "core/element_type.hpp"

#include <bit>
#include <cmath>

namespace reprise {

std::string_view name_of(ElementType type) noexcept {
  switch (type) {
    case ElementType::float32: return "float32";
    case ElementType::float64: return "float64";
    case ElementType::float16: return "float16";
    case ElementType::bfloat16: return "bfloat16";
    case ElementType::float8e4m3fn: return "float8e4m3fn";
    case ElementType::float8e4m3fnuz: return "float8e4m3fnuz";
    case ElementType::float8e5m2: return "float8e5m2";
    case ElementType::float8e5m2fnuz: return "float8e5m2fnuz";
    case ElementType::boolean: return "bool";
    case ElementType::int8: return "int8";
    case ElementType::int16: return "int16";
    case ElementType::int32: return "int32";
    case ElementType::int64: return "int64";
    case ElementType::uint8: return "uint8";
    case ElementType::uint16: return "uint16";
    case ElementType::uint32: return "uint32";
    case ElementType::uint64: return "uint64";
    case ElementType::uint4: return "uint4";
    case ElementType::int4: return "int4";
  }
  return "unknown";
}

std::size_t bytes_of(ElementType type, std::size_t count) noexcept {
  switch (type) {
    case ElementType::uint4:
    case ElementType::int4: return count / 2 + count % 2;
    case ElementType::float8e4m3fn:
    case ElementType::float8e4m3fnuz:
    case ElementType::float8e5m2:
    case ElementType::float8e5m2fnuz:
    case ElementType::boolean:
    case ElementType::int8:
    case ElementType::uint8: return count;
    case ElementType::float16:
    case ElementType::bfloat16:
    case ElementType::int16:
    case ElementType::uint16: return count * 2;
    case ElementType::float32:
    case ElementType::int32:
    case ElementType::uint32: return count * 4;
    case ElementType::float64:
    case ElementType::int64:
    case ElementType::uint64: return count * 8;
  }
  return 0;
}

Float16::Float16(float value) noexcept {
  const float magnitude = std::fabs(value);
  const auto word = std::bit_cast<std::uint32_t>(magnitude);
  std::uint32_t result = 0;
  if (std::isnan(value)) {
    result = 0x7e00;
  } else if (magnitude >= 65520.0f) {
    result = 0x7c00;
  } else if (magnitude < 0x1p-14f) {
    // A float next to 0.5 has the spacing of the subnormal halves, so the addition does the rounding.
    result = std::bit_cast<std::uint32_t>(magnitude + 0.5f) - std::bit_cast<std::uint32_t>(0.5f);
  } else {
    result = (word - (112u << 23) + 0xfff + (word >> 13 & 1)) >> 13;
  }
  bits = static_cast<std::uint16_t>(result | (std::signbit(value) ? 0x8000 : 0));
}

Float16::operator float() const noexcept {
  const std::uint32_t rest = bits & 0x7fffu;
  float magnitude = static_cast<float>(rest) * 0x1p-24f;
  if (rest >= 0x400) magnitude = std::bit_cast<float>((rest << 13) + ((rest >= 0x7c00 ? 224u : 112u) << 23));
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value) noexcept {
  const auto word = std::bit_cast<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16);
}

BFloat16::operator float() const noexcept { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

}  // namespace reprise
