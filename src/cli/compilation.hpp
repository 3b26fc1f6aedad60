#pragma once

#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "compiler/codegen/kernel_library.hpp"
#include "compiler/schedule/choices.hpp"
#include "ops/lower.hpp"

namespace reprise::cli {

/// One of a segment's programs.
struct Part {
  std::size_t segment = 0;
  ops::Compute step;
  std::int64_t turns = 1;  ///< How often its segment runs it.
  compiler::Schedule schedule;
  compiler::KernelLibrary::Linked linked;
};

/// A model taken as far as kernel source.
struct Compilation {
  onnx::Model model;
  std::vector<ops::InputSignature> inputs;
  std::vector<std::size_t> fixed_inputs;  ///< Those whose values decide a shape, ascending.
  std::vector<std::string> node_names;
  compiler::Target target;
  compiler::Choices choices;
  std::vector<ops::Segment> segments;
  std::vector<Part> parts;

  std::vector<std::string> names_of(const std::vector<int>& origins) const;
  /// Why a segment that is not the last ends.
  std::string reason_for(const ops::Segment& segment) const;
  std::size_t arena_bytes() const;
  const std::string& answer_to(const compiler::Question& question) const;
};

/// Compiles the command line's model for --arch, or else for the device, up to its first cut. That needs no device.
/// With `follow_cuts`, a model that has one is run once, and the segments are those that the run went through.
Compilation compile_model(const Options& options, bool follow_cuts);

}  // namespace reprise::cli
