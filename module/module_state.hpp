#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "device/device_state.hpp"
#include "module/code_object.hpp"
#include "module/includes.hpp"
#include "reprise/module.hpp"

namespace reprise::detail {

struct ModuleState {
  struct Origin {
    SourceFiles files;
    CompileOptions options;
  };

  /// Loads the best code for the device that `file` holds.
  ModuleState(const Device& owner, std::span<const std::byte> file, std::map<std::string, std::string> symbols = {});
  /// Represents a module that other code loaded, for an adopted kernel.
  ModuleState(const Device& owner, std::shared_ptr<const void> keeper);
  ModuleState(const ModuleState&) = delete;
  ModuleState& operator=(const ModuleState&) = delete;
  ~ModuleState();

  Device device;
  std::vector<std::byte> image;  ///< HIP reads it for as long as the module is loaded.
  bool has_mutable_globals = true;
  /// By Stream::launch, so that nothing else keeps it loaded while that work runs.
  mutable std::atomic<bool> was_launched_alone = false;
  /// Kept only where GuardedFunctions may need it, and can use it.
  std::optional<Origin> origin;
  KernelTable kernels;
  TypeTable types;  ///< From the source if there is one, else from the code.
  std::map<std::string, std::string> instance_symbols;
  std::shared_ptr<const void> foreign_owner;
  Handle<driver::hipModule_t> handle;
};

struct FunctionState {
  /// Throws unless the kernel takes arguments of these sizes.
  void expect_arguments(std::span<const std::size_t> sizes) const;
  ParameterType type_at(std::size_t index) const noexcept {
    return index < parameter_types.size() ? parameter_types[index] : ParameterType{};
  }

  std::shared_ptr<const ModuleState> module;
  std::string symbol;
  std::string name;
  driver::hipFunction_t handle = nullptr;
  driver::ParameterSizes parameter_sizes;
  /// What a Kernel declared, or else what the code or its source shows. Empty if nothing is known.
  ParameterTypes parameter_types;
  int max_threads = 0;
  int static_shared_bytes = 0;
};

inline const FunctionState& state_of(const Function& function) noexcept { return *Internal::state(function); }

}  // namespace reprise::detail
