#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <variant>
#include <vector>

#include "reprise/argument_type.hpp"
#include "reprise/memory.hpp"

namespace reprise {

struct Dim3 {
  constexpr Dim3(std::uint32_t along_x = 1, std::uint32_t along_y = 1, std::uint32_t along_z = 1) noexcept
      : x{along_x}, y{along_y}, z{along_z} {}
  bool operator==(const Dim3&) const = default;

  std::uint32_t x, y, z;
};

struct Geometry {
  Dim3 grid;                       ///< In blocks.
  Dim3 block;                      ///< In threads.
  std::uint32_t shared_bytes = 0;  ///< The size of the kernel's `extern __shared__` array.

  bool operator==(const Geometry&) const = default;
};

/// The fewest blocks of `block` threads that have a thread for each of `items`; at least one.
Geometry cover(std::size_t items, std::uint32_t block = 256);

enum class Access { read, write, read_write };

/// Memory, and what a node does with it.
struct Use {
  Memory memory;
  Access access = Access::read_write;
  detail::ValueType element{};
};

inline Use reads(Memory memory) { return {std::move(memory), Access::read}; }
inline Use writes(Memory memory) { return {std::move(memory), Access::write}; }
inline Use reads_and_writes(Memory memory) { return {std::move(memory), Access::read_write}; }

// As an argument, an array is checked against what its parameter points at.
template <class T>
Use reads(const Array<T>& array) {
  return {array, Access::read, detail::value_type<T>()};
}
template <class T>
Use writes(const Array<T>& array) {
  return {array, Access::write, detail::value_type<T>()};
}
template <class T>
Use reads_and_writes(const Array<T>& array) {
  return {array, Access::read_write, detail::value_type<T>()};
}

/// The bytes of a by-value argument.
struct ByValue {
  std::vector<std::byte> bytes;
  /// It points at memory that the graph cannot see, whatever its type suggests.
  bool opaque_pointer = false;
  detail::ValueType type{};
};

template <class T>
  requires std::is_trivially_copyable_v<T>
ByValue by_value(const T& value) {
  const auto bytes = std::as_bytes(std::span<const T, 1>{&value, 1});
  return {{bytes.begin(), bytes.end()}, std::is_pointer_v<T>, detail::value_type<T>()};
}

/// A Param without its type.
class AnyParam {
 public:
  explicit AnyParam(std::span<const std::byte> initial)
      : state_{std::make_shared<const std::vector<std::byte>>(initial.begin(), initial.end())} {}

  std::span<const std::byte> initial() const noexcept { return *state_; }
  bool operator==(const AnyParam&) const = default;

 private:
  std::shared_ptr<const std::vector<std::byte>> state_;
};

/// Names a value that can change from one replay to the next at no cost; a kernel takes it as `const T*`.
/// Copies name the same value. Each Executable holds its own current value, so the handle is immutable.
template <class T>
class Param : public AnyParam {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 16);

 public:
  explicit Param(const T& initial = {}) : AnyParam{std::as_bytes(std::span<const T, 1>{&initial, 1})} {}
};

/// One argument of an untyped launch. A Use and a Param reach the kernel as pointers.
using Argument = std::variant<Use, ByValue, AnyParam>;

/// A node of one Graph and of its Executables: its place in program order. An embedded graph is a run of nodes.
struct Node {
  std::size_t index = 0;
  std::size_t count = 1;

  /// Where a node of an embedded graph went. Throws if that graph had no such node.
  Node operator[](Node inner) const;
  bool operator==(const Node&) const = default;
};

struct LaunchOptions {
  /// The kernel was written for programmatic dependent launch: every thread executes `griddepcontrol.wait` before it
  /// touches anything that an earlier node reads or writes. Only NVIDIA's sm_90 and later make use of this.
  bool early_start = false;
  /// All that the kernel touches besides its memory arguments. Without it, a kernel that has no memory argument, or
  /// has something that may hide a pointer, is ordered against every other node.
  std::optional<std::vector<Use>> other_uses;
};

}  // namespace reprise
