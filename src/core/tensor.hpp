#pragma once

#include "reprise/tensor.hpp"

namespace reprise {

/// In host memory of its own.
Tensor clone(const Tensor& tensor);

}  // namespace reprise
