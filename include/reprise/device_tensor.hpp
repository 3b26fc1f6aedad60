#pragma once

#include "reprise/memory.hpp"
#include "reprise/tensor.hpp"

namespace reprise {

/// A dense, row-major tensor in memory that a device can reach. Copies share the elements.
struct DeviceTensor {
  Memory memory;
  ElementType type = ElementType::float32;
  Shape shape;
};

}  // namespace reprise
