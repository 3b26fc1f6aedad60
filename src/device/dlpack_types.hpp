#pragma once

#include <dlpack/dlpack.h>

#include "reprise/tensor.hpp"

namespace reprise::detail {

DLDataType data_type_of(ElementType type);

}  // namespace reprise::detail
