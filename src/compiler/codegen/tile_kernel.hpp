#pragma once

#include "compiler/codegen/elements.hpp"
#include "compiler/schedule/tiling.hpp"
#include "core/error.hpp"

namespace reprise::compiler {

std::string device_type_of(const Mma& mma);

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
  std::int64_t step() const { return mma_.k; }
  std::string unit() const { return device_type_of(mma_); }

  /// Defines `block`, of that type. Its shared memory is the launch's dynamic part, if that is given.
  void declare_block(std::string type, const Size& count, std::int64_t dynamic_bytes);
  /// From now on, a loader whose runs lie in memory as they are gives an rp::Unread.
  void leave_runs_unread() { leaves_runs_unread_ = true; }
  /// The loader for `rows` rows of operand `i` from `first` on, which is asked for k below `reach`. Gives whether its
  /// runs lie in memory as they are.
  bool define_loader(std::string_view name, std::size_t i, const Index& first, const Size& rows, const Size& reach);
  /// `call` fills the block's shared memory. What the epilogue loads is asked for before that, where it can be.
  Kernel finish(std::string kind, std::string call);

 private:
  Index held_below(const Index& index, const Size& extent, Guard& wanted);
  void store(const Index& run, int lanes);

  const ir::Program& program_;
  ir::Value anchor_;
  const ir::Node& node_;
  Mma mma_;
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
  std::int64_t dynamic_bytes_ = 0;
  bool leaves_runs_unread_ = false;
  Index batch_;
  Index first_row_;
  Index first_column_;
};

}  // namespace reprise::compiler
