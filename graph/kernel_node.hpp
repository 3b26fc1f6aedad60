#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "module/module_state.hpp"
#include "reprise/launch.hpp"

namespace reprise::detail {

/// Argument values, laid end to end.
class Arguments {
 public:
  void append(std::span<const std::byte> value);
  void append_pointer(const void* pointer) { append(std::as_bytes(std::span{&pointer, 1})); }
  void set_pointer(std::size_t index, const void* pointer);

  std::span<const std::size_t> sizes() const noexcept { return sizes_; }
  /// What HIP takes as kernelParams; valid while this stays unchanged. Never empty: runtimes before ROCm 6 refuse a
  /// null array even for a kernel without parameters.
  std::vector<void*> pointers() const;

  bool operator==(const Arguments&) const = default;

 private:
  std::vector<std::byte> bytes_;
  std::vector<std::size_t> sizes_;
};

/// Every node is a kernel: copies and fills are too. It does not keep its memory alive.
struct KernelNode {
  Function function;
  Geometry geometry;
  Arguments arguments;
  bool early_start = false;
  /// Earlier nodes, in ascending order.
  std::vector<std::size_t> dependencies;
};

/// Throws unless the device can launch `function` like this.
void check_geometry(const Function& function, const Geometry& geometry);

}  // namespace reprise::detail
