#include "core/shape.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace reprise {

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;  // leaves out zero extents, so that the strides of an empty tensor are bounded too
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorCode::invalid_argument, "shape {} has the negative extent {}", to_string(shape), extent);
    if (extent > kMaxElements / count) {
      fail(ErrorCode::invalid_argument, "shape {} has more than the limit of 2^48 elements", to_string(shape));
    }
    empty = empty || extent == 0;
    count *= std::max<std::int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) {
  constexpr std::size_t kLongest = 4096;  // a model can put any tensor where a shape belongs
  std::string text = "[";
  for (const std::int64_t extent : shape) {
    if (text.size() > kLongest) return text + ", ...]";
    if (text.size() > 1) text += ", ";
    text += extent == -1 ? "?" : std::to_string(extent);
  }
  return text + "]";
}

}  // namespace reprise
