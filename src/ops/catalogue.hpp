#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace reprise::ops {

/// One line of `reprise ops`, made from the operator's row in its family's table.
struct Support {
  std::string_view domain;
  std::string_view name;
  std::int64_t first_opset = 0;
  std::int64_t last_opset = 0;
  std::string_view types;  ///< The element types of its data, such as "f16,f32".
};

/// Every operator, sorted by domain and name.
std::vector<Support> catalogue();

}  // namespace reprise::ops
