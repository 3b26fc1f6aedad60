#pragma once

#include <cstddef>

#include "reprise/tensor.hpp"

/// Host tensors of int4 and uint4, and the bits of float8 ones.
namespace reprise {

int nibble_at(const Tensor& tensor, std::size_t index);
/// One element to a byte, as int8 or uint8. A tensor of any other type stays as it is.
Tensor unpacked(const Tensor& tensor);
/// The int8 or uint8 elements as `type`. Throws for one that is out of its range.
Tensor packed(const Tensor& tensor, ElementType type);

/// A tensor's bytes as uint8, in the same memory: a list for 4 bits, and of its shape for float8. A tensor of any other
/// type stays as it is.
Tensor stored_form(const Tensor& tensor);

}  // namespace reprise
