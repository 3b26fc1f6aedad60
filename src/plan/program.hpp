#pragma once

#include <memory>
#include <vector>

#include "compiler/codegen/kernel_library.hpp"
#include "compiler/schedule/choices.hpp"

namespace reprise::plan {

/// Translation units. Programs that use the same kernel share the unit that defines it.
using Sources = std::vector<std::shared_ptr<const compiler::TranslationUnit>>;

/// A count of a program's work, good only for an order of magnitude of its run time.
struct RoughWork {
  double elements = 0;
  double multiply_adds = 0;
};

/// A compiled IR program: kernel launches that run in order, and the buffers that they use.
///
/// Loading it onto a device drops `sources`, `questions`, the kernels' text and the schedule's IR, which are most of a
/// plan's host memory.
struct Program {
  compiler::Schedule schedule;
  std::vector<compiler::KernelCall> calls;  ///< One for each launch.
  Sources sources;                          ///< Of those kernels that had not been loaded when it was compiled.
  std::vector<compiler::Question> questions;
  RoughWork work;

  /// Whether a kernel may report an index that is out of range.
  bool can_fault() const;
};

}  // namespace reprise::plan
