#include "core/tensor.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise {

Tensor::Tensor(ElementType type, Shape shape) : type_{type}, shape_{std::move(shape)}, size_(element_count(shape_)) {
  const std::size_t length = bytes_of(type_, size_);
  void* memory = std::calloc(std::max<std::size_t>(length, 1), 1);
  if (memory == nullptr) {
    fail(ErrorCode::out_of_memory, "no host memory for a {} tensor of shape {} ({} bytes)", name_of(type_),
         to_string(shape_), length);
  }
  owner_ = std::shared_ptr<void>{memory, std::free};
  data_ = static_cast<const std::byte*>(memory);
}

Tensor::Tensor(ElementType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : type_{type},
      shape_{std::move(shape)},
      size_(element_count(shape_)),
      data_{bytes.data()},
      writable_{false},
      owner_{std::move(owner)} {
  if (bytes.size() != bytes_of(type_, size_)) {
    fail(ErrorCode::invalid_argument, "a {} tensor of shape {} takes {} bytes, but {} were given", name_of(type_),
         to_string(shape_), bytes_of(type_, size_), bytes.size());
  }
}

std::span<std::byte> Tensor::mutable_bytes() {
  if (!writable_)
    fail(ErrorCode::invalid_argument, "this tensor is a read-only view; write to the memory that it views");
  return {const_cast<std::byte*>(data_), bytes_of(type_, size_)};
}

void Tensor::require(ElementType type) const {
  if (type != type_) fail(ErrorCode::invalid_argument, "the tensor holds {}, not {}", name_of(type_), name_of(type));
}

Tensor clone(const Tensor& tensor) {
  Tensor copy{tensor.type(), tensor.shape()};
  std::ranges::copy(tensor.bytes(), copy.mutable_bytes().begin());
  return copy;
}

}  // namespace reprise
