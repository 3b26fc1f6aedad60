#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "module/module_state.hpp"
#include "reprise/launch.hpp"

namespace reprise::detail {

/// Argument values, laid end to end.
class Arguments {
 public:
  enum class Kind : std::uint8_t { value, memory, param };
  struct Slot {
    std::size_t offset;
    std::size_t size;
    Kind kind;
    ValueType type;  ///< Set only for a by-value argument.
  };

  void append(const ByValue& value) { append(value.bytes, Kind::value, value.type); }
  void append(std::span<const std::byte> value, Kind kind, ValueType type);
  void append_pointer(const void* pointer, Kind kind = Kind::memory) {
    append(std::as_bytes(std::span{&pointer, 1}), kind, {});
  }
  /// `value` must be of the slot's size.
  void set(std::size_t index, std::span<const std::byte> value) noexcept;
  void set_pointer(std::size_t index, const void* pointer) noexcept {
    set(index, std::as_bytes(std::span{&pointer, 1}));
  }

  const std::vector<std::byte>& bytes() const noexcept { return bytes_; }
  const std::vector<Slot>& slots() const noexcept { return slots_; }
  std::span<const std::byte> value_of(const Slot& slot) const noexcept {
    return std::span{bytes_}.subspan(slot.offset, slot.size);
  }
  std::vector<std::size_t> sizes() const;
  /// What HIP takes as kernelParams, made in `scratch`. Never null: runtimes before ROCm 6 refuse that even for a
  /// kernel without parameters.
  void** pointers(std::vector<void*>& scratch) const;

 private:
  std::vector<std::byte> bytes_;
  std::vector<Slot> slots_;
};

/// A launch. Copies and fills are launches too. It does not keep its memory alive.
struct KernelNode {
  Function function;
  Geometry geometry;
  Arguments arguments;
  bool early_start = false;
  bool is_cooperative = false;
};

/// Throws unless the device can launch `function` like this.
void check_geometry(const Function& function, const Geometry& geometry, bool is_cooperative);

/// A plain launch. The kernel's device must be current.
void queue_kernel(const KernelNode& kernel, driver::hipStream_t stream, std::vector<void*>& scratch);

}  // namespace reprise::detail
