#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "device/device_state.hpp"
#include "reprise/module.hpp"

namespace reprise::detail {

struct ModuleState {
  ModuleState(const Device& owner, std::vector<std::byte> code);
  ModuleState(const ModuleState&) = delete;
  ModuleState& operator=(const ModuleState&) = delete;
  ~ModuleState();

  Device device;
  std::vector<std::byte> image;  ///< HIP reads it for as long as the module is loaded.
  bool has_mutable_globals;
  Handle<driver::hipModule_t> handle;
};

struct FunctionState {
  /// Throws unless the kernel takes arguments of these sizes.
  void expect_arguments(std::span<const std::size_t> sizes) const;

  std::shared_ptr<const ModuleState> module;
  std::string name;
  driver::hipFunction_t handle = nullptr;
  driver::ParameterSizes parameter_sizes;
  int max_threads = 0;
  int static_shared_bytes = 0;
};

inline const FunctionState& state_of(const Function& function) noexcept { return *Internal::state(function); }

}  // namespace reprise::detail
