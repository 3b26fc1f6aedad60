#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "reprise/element_type.hpp"

namespace reprise {

/// Extents, outermost first. Empty for a scalar.
using Shape = std::vector<std::int64_t>;

/// A dense, row-major tensor in host memory. Copies share the elements, as copies of a shared_ptr do.
class Tensor {
 public:
  /// A float32 tensor of shape {0}.
  Tensor() = default;
  /// Allocates zeroed elements.
  Tensor(ElementType type, Shape shape);
  /// Reads `bytes` in place, and never writes them. They must be aligned for `type`, match `shape` in size, and stay
  /// valid while the tensor or a copy is used; `owner`, if given, is kept until then.
  Tensor(ElementType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner = {});

  ElementType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  /// The number of elements.
  std::size_t size() const noexcept { return size_; }

  std::span<const std::byte> bytes() const noexcept { return {data_, bytes_of(type_, size_)}; }
  /// Throws for a tensor that reads someone else's memory.
  std::span<std::byte> mutable_bytes();

  /// Throws unless T is the element type.
  template <class T>
  std::span<const T> values() const {
    require(element_type_of<T>());
    return {reinterpret_cast<const T*>(data_), size_};
  }
  template <class T>
  std::span<T> mutable_values() {
    require(element_type_of<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), size_};
  }

 private:
  void require(ElementType type) const;

  ElementType type_ = ElementType::float32;
  Shape shape_{0};
  std::size_t size_ = 0;
  const std::byte* data_ = nullptr;
  bool writable_ = true;
  std::shared_ptr<const void> owner_;
};

/// A tensor that reads a contiguous range (a vector, an array, a span) in place. The range must outlive it.
template <class Range>
Tensor view(const Range& values, Shape shape) {
  const std::span elements{std::data(values), std::size(values)};
  return {element_type_of<typename decltype(elements)::value_type>(), std::move(shape), std::as_bytes(elements)};
}

}  // namespace reprise
