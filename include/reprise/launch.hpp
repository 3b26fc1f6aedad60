#pragma once

#include <array>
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
#include "reprise/module.hpp"
#include "reprise/stream.hpp"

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
  explicit AnyParam(std::span<const std::byte> initial, detail::ValueType type = {})
      : state_{std::make_shared<const std::vector<std::byte>>(initial.begin(), initial.end())}, type_{type} {}

  std::span<const std::byte> initial() const noexcept { return *state_; }
  detail::ValueType type() const noexcept { return type_; }
  bool operator==(const AnyParam&) const = default;

 private:
  std::shared_ptr<const std::vector<std::byte>> state_;
  detail::ValueType type_;
};

/// Names a value that can change from one replay to the next at no cost; a kernel takes it as `const T*`.
/// Copies name the same value. Each Executable holds its own current value, so the handle is immutable.
template <class T>
class Param : public AnyParam {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 16);

 public:
  explicit Param(const T& initial = {})
      : AnyParam{std::as_bytes(std::span<const T, 1>{&initial, 1}), detail::value_type<T>()} {}
};

/// A node of one Graph and of its Executables: its place in program order. An embedded graph is a run of nodes.
struct Node {
  std::size_t index = 0;
  std::size_t count = 1;
  std::size_t margin = 0;  ///< The nodes at each end that are not the embedded graph's: a conditional's two tests.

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
  /// All blocks run at once, so that the kernel may synchronise its grid: see Function::max_cooperative_blocks.
  bool cooperative = false;
};

namespace detail {
template <class Parameter, class Given>
Argument bind(const Given& given) {
  using Pointee = std::remove_pointer_t<Parameter>;
  using Element = std::remove_cv_t<Pointee>;
  if constexpr (std::is_base_of_v<AnyParam, Given>) {
    static_assert(std::is_const_v<Pointee> && std::is_same_v<Given, Param<Element>>, "Param<T> binds to const T*");
    return AnyParam{given};
  } else if constexpr (std::is_base_of_v<Memory, Given>) {
    static_assert(std::is_pointer_v<Parameter>, "memory binds to a pointer");
    if constexpr (!std::is_void_v<Element> && !std::is_same_v<Given, Memory>) {
      static_assert(std::is_base_of_v<Array<Element>, Given>, "the array's element type is not the kernel's");
    }
    return Use{given, std::is_const_v<Pointee> ? Access::read : Access::read_write, element_type(given)};
  } else {
    return by_value(convert<Parameter>(given));
  }
}

template <class... Parameters, class... Given>
std::array<Argument, sizeof...(Given)> bind_all(const Kernel<Parameters...>& /*kernel*/, const Given&... given) {
  static_assert(sizeof...(Parameters) == sizeof...(Given), "wrong number of arguments for this kernel");
  return {detail::bind<Parameters>(given)...};
}
}  // namespace detail

template <class... Parameters, class... Given>
void Stream::launch(const Kernel<Parameters...>& kernel, const Geometry& geometry, const Given&... given) const {
  launch(LaunchOptions{}, kernel, geometry, given...);
}

template <class... Parameters, class... Given>
void Stream::launch(const LaunchOptions& options, const Kernel<Parameters...>& kernel, const Geometry& geometry,
                    const Given&... given) const {
  launch_untyped(kernel, geometry, detail::bind_all(kernel, given...), options);
}

}  // namespace reprise
