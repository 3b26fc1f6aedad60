#pragma once

#include "compiler/codegen/elements.hpp"
#include "compiler/schedule/tiling.hpp"
#include "core/error.hpp"

namespace reprise::compiler {

/// The type in src/kernels/mma that issues `mma`.
Expr device_type_of(const Mma& mma);
/// What a loader gives for an asynchronous copy, if `loaded` is one vector load. It copies nothing unless `has_row`.
std::optional<Expr> deferred_load(const Elements& loaded, ElementType type, const Guard& has_row);

/// What GEMM and attention kernels share: a block's tile of the result, the loaders (prologue) and the epilogue.
class TileKernel {
 public:
  /// Each block gives `rows` x `columns` of the anchor's result. With `last_rows_first`, blocks start in descending
  /// order of their rows, across all batches. The blocks of a `cluster` share a tile, and the first stores it.
  TileKernel(const GroupInProgram& source, const Target& target, const Mma& mma, std::int64_t rows,
             std::int64_t columns, int waves, bool last_rows_first = false, int cluster = 1);

  KernelWriter& writer() { return writer_; }
  ElementWriter& elements() { return elements_; }
  const Index& batch() const { return batch_; }
  const Index& first_row() const { return first_row_; }
  const Index& first_column() const { return first_column_; }
  const Index& thread() const { return thread_; }
  /// The K of one MMA step.
  std::int64_t step() const { return mma_.k; }
  Expr mma_type() const { return device_type_of(mma_); }

  /// Defines the object that runs the main loop, from a device template and its configuration. Its constructor takes
  /// `arguments`. If `dynamic_bytes` is not 0, it lives in dynamic shared memory of that size.
  Expr declare_block(std::string_view device_template, const std::vector<code::Field>& config, const Exprs& arguments,
                     std::int64_t dynamic_bytes);
  /// From now on, a loader that would only load a vector gives its address, for an asynchronous copy.
  void defer_plain_loads() { defers_plain_loads_ = true; }
  /// Defines the loader for `rows` rows of operand `i` from `first` on, which is asked for k below `reach`. Returns
  /// whether it only loads a vector.
  bool define_loader(const Expr& name, std::size_t i, const Index& first, const Size& rows, const Size& reach);
  /// Gives a thread's vector of accumulators, or those so many columns further in the block's shared memory.
  using Accumulators = std::function<Expr(std::int64_t further)>;
  using ProvideResults = std::function<void(const Index& column, const Accumulators& read)>;
  /// For a kernel whose accumulators are not simply the anchor's value.
  void provide_results(ProvideResults provide) { provide_ = std::move(provide); }
  /// Adds the epilogue after `main_loop`, which leaves the accumulators in shared memory. Where they can be, the
  /// epilogue's loads are issued before the main loop.
  Kernel finish(std::string kind, const Stmt& main_loop);

 private:
  Index clamp_guarded(const Index& index, const Size& extent, Guard& wanted);
  void store(const Index& vector, int lanes);

  const ir::Program& program_;
  ir::Value anchor_;
  const ir::Node& node_;
  Mma mma_;
  KernelWriter writer_;
  ElementWriter elements_;
  const Sizes& shape_;
  std::int64_t rows_;
  std::int64_t columns_;
  int threads_;
  Index thread_ = writer_.local(code::thread_index(), threads_);
  Size blocks_ = 1;
  Expr block_ = named("block");
  Family family_;
  std::int64_t dynamic_bytes_ = 0;
  bool defers_plain_loads_ = false;
  int cluster_;
  Guard is_first_in_cluster_;
  ProvideResults provide_ = [this](const Index&, const Accumulators& read) { elements_.provide(anchor_, read(0)); };
  Index batch_;
  Index first_row_;
  Index first_column_;
};

}  // namespace reprise::compiler
