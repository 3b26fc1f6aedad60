#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "reprise/tensor.hpp"

namespace reprise::cli {

std::vector<double> as_doubles(const Tensor& tensor);
/// Integers are exact. Floats have `digits` significant digits.
std::string element_text(const Tensor& tensor, std::size_t index, int digits);
/// "float32 [2, 3]".
std::string type_and_shape(ElementType type, const Shape& shape);

}  // namespace reprise::cli
