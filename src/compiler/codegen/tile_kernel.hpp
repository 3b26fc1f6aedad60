#pragma once

#include "compiler/codegen/elements.hpp"
#include "core/error.hpp"

namespace reprise::compiler {

/// What contraction and attention kernels share: a block's place in the result, its loaders and its epilogue.
class TileKernel {
 public:
  /// Each block gives `rows` x `columns` of the anchor's result.
  TileKernel(const GroupInProgram& source, const Target& target, std::int64_t rows, std::int64_t columns, int waves);

  KernelWriter& writer() { return writer_; }
  ElementWriter& elements() { return elements_; }
  const Index& batch() const { return batch_; }
  const Index& first_row() const { return first_row_; }
  const Index& first_column() const { return first_column_; }
  std::int64_t step() const;

  /// Defines `block`, of the template `name` with the unit and `arguments`.
  void declare(std::string_view name, std::string_view arguments, const Size& count);
  /// The loader for `rows` rows of operand `i` from `first` on, which is asked for k below `reach`.
  void define_loader(std::string_view name, std::size_t i, const Index& first, const Size& rows, const Size& reach);
  /// `call` fills the block's shared memory. What the epilogue loads is asked for before that, where it can be.
  Kernel finish(std::string kind, std::string call);

 private:
  Index held_below(const Index& index, const Size& extent, Guard& wanted);
  void store(const Index& run, int lanes);

  const ir::Program& program_;
  const Target& target_;
  ir::Value anchor_;
  const ir::Node& node_;
  KernelWriter writer_;
  ElementWriter elements_;
  KernelSizes& sizes_;
  const Sizes& shape_;
  std::int64_t rows_;
  std::int64_t columns_;
  int threads_;
  Index thread_ = writer_.variable("threadIdx.x", threads_);
  Size blocks_ = 1;
  std::string block_;  ///< The template that a block runs.
  Index batch_;
  Index first_row_;
  Index first_column_;
};

}  // namespace reprise::compiler
