#pragma once

#include "reprise/tensor.hpp"

namespace reprise {

/// A deep copy, in newly allocated host memory.
Tensor clone(const Tensor& tensor);

}  // namespace reprise
