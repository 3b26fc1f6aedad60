#pragma once

#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "compiler/kernel_library.hpp"
#include "ops/lower.hpp"

namespace reprise::cli {

/// Nothing that the compiler accepts needs a read-back, so a plan is never cut.
inline constexpr int kSegments = 1;

/// A model taken as far as kernel source, which needs no device.
struct Compilation {
  onnx::Model model;
  std::vector<ops::InputSignature> inputs;
  std::vector<std::size_t> fixed_inputs;  ///< Those whose values decide a shape, ascending.
  std::vector<std::string> node_names;
  compiler::Target target;
  compiler::Schedule schedule;
  compiler::KernelLibrary::Linked linked;

  std::vector<std::string> names_of(const std::vector<int>& origins) const;
};

/// Compiles the command line's model for --arch, or else for the device.
Compilation compile_model(const Options& options);

}  // namespace reprise::cli
