#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "reprise/argument_type.hpp"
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
  const Device& device() const noexcept;
  /// Its symbol, or its C++ signature if the symbol is mangled. Module::function takes either.
  const std::string& name() const noexcept;
  /// The size of each parameter in bytes; nothing if the code does not tell, and then arguments go unchecked.
  const std::optional<std::vector<std::size_t>>& parameter_sizes() const noexcept;
  /// The largest block that it can be launched with.
  int max_threads_per_block() const noexcept;
  /// The most blocks of this size in a cooperative launch; 0 if the device has no such launches.
  std::uint32_t max_cooperative_blocks(std::uint32_t threads, std::uint32_t shared_bytes = 0) const;

 protected:
  /// Later arguments are checked against these. Throws if the code or its source has other parameters.
  void declare_parameters(std::span<const std::size_t> sizes, std::span<const detail::ParameterType> types);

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
  /// Throws if the parameters differ from the kernel's in number or size, or in type where its code or source tells.
  explicit Kernel(Function function) : Function{std::move(function)} {
    declare_parameters(std::vector<std::size_t>{sizeof(Parameters)...},  // NOLINT(bugprone-sizeof-expression)
                       std::vector<detail::ParameterType>{detail::parameter_type<Parameters>()...});
  }
};

struct CompileOptions {
  /// The file name that the compiler's messages use. `#include "..."` looks in its folder first.
  std::string name = "kernel.hip";
  /// Macros, each as "NAME" or "NAME=VALUE".
  std::vector<std::string> defines;
  /// Where `#include` looks, in order.
  std::vector<std::filesystem::path> include_folders;
  /// The text of headers that are not files, by the name that includes them. They come before any file.
  std::map<std::string, std::string> headers;
  /// The kernel templates to build, each like "reduce<float, 256>".
  std::vector<std::string> instances;
  /// The disk cache's folder, in place of the one that the environment names.
  std::filesystem::path cache_dir;
  /// Whether the compiler may turn `a * b + c` into one fused multiply-add. If not, only `fmaf` and `fma` are fused.
  bool fp_contract = true;
};

/// Device code loaded on one device. A cheap handle, safe to share between threads. The code stays loaded while a
/// function, global or executable of it lives.
class Module {
 public:
  /// Compiles HIP C++17 for the device, or takes the result from the disk cache.
  static Module compile(const Device& device, std::string_view source, const CompileOptions& options = {});
  /// Loads an AMD code object or offload bundle, a cubin, a fatbin or PTX, whatever the file's name.
  static Module load(const Device& device, const std::filesystem::path& path);
  /// The same from memory. The bytes are copied.
  static Module load(const Device& device, std::span<const std::byte> image);

  /// Every kernel, in the order of their symbols.
  std::vector<Function> functions() const;
  /// Looks up a kernel by its symbol or its C++ name: "gain", "dsp::reduce<float, 256>", or "gain(float*)" among
  /// overloads.
  Function function(std::string_view name) const;
  template <class... Parameters>
  Kernel<Parameters...> kernel(std::string_view name) const {
    return Kernel<Parameters...>{function(name)};
  }

  /// The bytes of a `__device__` or `__constant__` variable, such as "taps" or "dsp::taps".
  Memory global(std::string_view name) const;

 private:
  friend detail::Internal;
  explicit Module(std::shared_ptr<const detail::ModuleState> state) : state_{std::move(state)} {}
  std::shared_ptr<const detail::ModuleState> state_;
};

}  // namespace reprise
