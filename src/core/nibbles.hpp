#pragma once

#include <cstddef>

#include "reprise/tensor.hpp"

/// Host tensors of int4 and uint4.
namespace reprise {

int nibble_at(const Tensor& tensor, std::size_t index);
/// One element to a byte, as int8 or uint8. A tensor of any other type stays as it is.
Tensor unpacked(const Tensor& tensor);
/// The int8 or uint8 elements as `type`. Throws for one that is out of its range.
Tensor packed(const Tensor& tensor, ElementType type);

/// A tensor's bytes as a list of uint8, in the same memory. A tensor of any other type stays as it is.
Tensor stored_form(const Tensor& tensor);

}  // namespace reprise
