#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "reprise/device.hpp"
#include "reprise/memory.hpp"

namespace reprise {
namespace detail {
struct ModuleState;
struct FunctionState;
}  // namespace detail

/// A kernel whose parameter types are not stated; each launch is checked against the code object.
/// Immutable, safe to share between threads, and keeps its module loaded.
class Function {
 public:
  const std::string& name() const noexcept;
  /// The largest block that it can be launched with.
  int max_threads_per_block() const noexcept;

 protected:
  /// Throws unless the code object has parameters of these sizes.
  void expect_parameters(std::span<const std::size_t> sizes) const;

 private:
  friend detail::Internal;
  explicit Function(std::shared_ptr<const detail::FunctionState> state) : state_{std::move(state)} {}
  std::shared_ptr<const detail::FunctionState> state_;
};

/// A Function with its parameter types. In a graph `const T*` reads, and `T*` reads and writes.
template <class... Parameters>
class Kernel : public Function {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...), "a kernel's arguments are copied as bytes");

 public:
  /// Throws if the number or the sizes of the parameters differ from the code object's.
  explicit Kernel(Function function) : Function{std::move(function)} {
    expect_parameters(std::vector<std::size_t>{sizeof(Parameters)...});  // NOLINT(bugprone-sizeof-expression)
  }
};

struct CompileOptions {
  /// The file name that the compiler's messages use.
  std::string name = "kernel.hip";
  /// Macros, each as "NAME" or "NAME=VALUE".
  std::vector<std::string> defines;
};

/// Device code loaded on one device. A cheap handle, safe to share between threads. The code stays loaded while a
/// function, global or executable of it lives.
class Module {
 public:
  /// Compiles HIP C++17 for the device, or takes the result from the disk cache.
  static Module compile(const Device& device, std::string_view source, const CompileOptions& options = {});
  /// Loads a code object that was built for the device.
  static Module load(const Device& device, const std::filesystem::path& path);
  /// The same from memory. The bytes are copied.
  static Module load(const Device& device, std::span<const std::byte> image);

  /// Looks up a kernel by its symbol, which is its plain name if it is `extern "C"`.
  Function function(std::string_view name) const;
  template <class... Parameters>
  Kernel<Parameters...> kernel(std::string_view name) const {
    return Kernel<Parameters...>{function(name)};
  }

  /// The bytes of a `__device__` or `__constant__` variable.
  Memory global(std::string_view name) const;

 private:
  friend detail::Internal;
  explicit Module(std::shared_ptr<const detail::ModuleState> state) : state_{std::move(state)} {}
  std::shared_ptr<const detail::ModuleState> state_;
};

}  // namespace reprise
