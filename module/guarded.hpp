#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "module/module_state.hpp"

namespace reprise::detail {

/// Copies of kernels that take one more argument, a `const unsigned*`, and return at once if it points at zero.
class GuardedFunctions {
 public:
  /// Compiles each kernel's source again. Nothing if one has no source, or its module has variables, which the copy
  /// would not share.
  static std::optional<GuardedFunctions> of(std::span<const Function> kernels);

  /// `kernel` must be one of those, and still be loaded.
  const Function& guarded(const Function& kernel) const;

 private:
  std::map<std::pair<const ModuleState*, std::string>, Function> by_symbol_;
};

}  // namespace reprise::detail
