#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace reprise::ops {

/// What Reprise runs of one operator.
struct Support {
  std::string_view domain;
  std::string_view name;
  std::int64_t first_opset = 0;
  std::int64_t last_opset = 0;
  std::string_view types;  ///< Those of the data that it works on, such as "f16,f32".
};

/// Every operator, sorted by domain and name.
std::vector<Support> catalogue();

}  // namespace reprise::ops
