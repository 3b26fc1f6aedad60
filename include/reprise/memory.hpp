#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "reprise/device.hpp"

namespace reprise {
namespace detail {
struct Allocation;
/// count * size; throws where that overflows.
std::size_t bytes_of(std::size_t count, std::size_t size);
}  // namespace detail

/// A range of bytes that a device can reach. Copies and slices share the allocation, which lives until the last of
/// them is gone and the device has finished with it. The handle is safe to share between threads.
class Memory {
 public:
  /// An empty range, which a kernel sees as a null pointer.
  Memory() = default;

  /// Device memory, aligned to 256 bytes and not initialised.
  static Memory device(const Device& device, std::size_t bytes);
  /// Pinned host memory that kernels can read and write in place, aligned to 256 bytes and not initialised.
  /// The host sees a kernel's writes once it has waited for the stream.
  static Memory pinned(const Device& device, std::size_t bytes);

  /// Throws if the part does not lie within this range.
  Memory slice(std::size_t offset, std::size_t bytes) const;

  std::size_t size_bytes() const noexcept { return size_; }
  /// The first byte as a kernel sees it.
  void* device_address() const noexcept { return address_; }
  /// The first byte as the host sees it; null unless the memory is pinned.
  std::byte* host_address() const noexcept { return host_; }

 private:
  friend detail::Internal;
  Memory(std::shared_ptr<const detail::Allocation> state, void* address, void* host, std::size_t size) noexcept
      : state_{std::move(state)},
        address_{static_cast<std::byte*>(address)},
        host_{static_cast<std::byte*>(host)},
        size_{size} {}

  std::shared_ptr<const detail::Allocation> state_;
  std::byte* address_ = nullptr;
  std::byte* host_ = nullptr;
  std::size_t size_ = 0;
};

/// Memory that holds elements of T: what a typed kernel takes for a `T*` or `const T*`.
template <class T>
class Array : public Memory {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Array() = default;
  explicit Array(Memory bytes) : Memory{std::move(bytes)} {}

  std::size_t size() const noexcept { return size_bytes() / sizeof(T); }
  Array subarray(std::size_t first, std::size_t count) const {
    return Array{slice(detail::bytes_of(first, sizeof(T)), detail::bytes_of(count, sizeof(T)))};
  }
};

/// An array in device memory.
template <class T>
class Buffer : public Array<T> {
 public:
  Buffer() = default;
  Buffer(const Device& device, std::size_t count)
      : Array<T>{Memory::device(device, detail::bytes_of(count, sizeof(T)))} {}
};

/// An array in pinned host memory. Leave the elements alone while work that uses them is in flight.
template <class T>
class Pinned : public Array<T> {
 public:
  Pinned() = default;
  Pinned(const Device& device, std::size_t count)
      : Array<T>{Memory::pinned(device, detail::bytes_of(count, sizeof(T)))} {}

  T* data() const noexcept { return reinterpret_cast<T*>(this->host_address()); }
  T* begin() const noexcept { return data(); }
  T* end() const noexcept { return data() + this->size(); }
  T& operator[](std::size_t index) const noexcept { return data()[index]; }
  std::span<T> span() const noexcept { return {data(), this->size()}; }
};

}  // namespace reprise
