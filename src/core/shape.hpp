#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reprise/tensor.hpp"

namespace reprise {

/// Far beyond any device, and small enough that byte counts and index arithmetic cannot overflow.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;

/// Throws for a negative extent or more than kMaxElements.
std::int64_t element_count(const Shape& shape);
/// Row-major strides, in elements.
template <class Extent>
std::vector<Extent> dense_strides(const std::vector<Extent>& shape) {
  std::vector<Extent> strides(shape.size());
  Extent stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}
/// "[2, 3]"; an open extent is "?".
std::string to_string(const Shape& shape);

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return ceil_div(value, step) * step; }

}  // namespace reprise
