#pragma once

#include "compiler/codegen/elements.hpp"

namespace reprise::compiler {

/// Writes the kernel of a library op: loaders for its operands, then a call of its device template. Positions have the
/// type `Index`.
class LibraryKernel {
 public:
  LibraryKernel(const GroupInProgram& source, const Target& target);

  const Target& target() const { return target_; }
  const ir::Node& node() const { return program_[value_]; }
  const ir::Node& operand(std::size_t i) const { return program_[node().operands[i]]; }

  /// The pointer to the result, in its stored type. The kernel may read it back.
  Expr output() const { return elements_.output(); }
  /// A lambda from a row-major position in operand `i` to that element, in its wide type. Half types that are computed
  /// on the way are not rounded.
  Expr loader(std::size_t i);
  /// The same for a row and a column, the operand being seen as rows of `columns`. This often spares a division.
  Expr loader(std::size_t i, const Size& columns);
  /// The same for the bytes of an Op::kept operand, as rows of `words` 64-bit words.
  Expr word_loader(std::size_t i, std::int64_t words);
  /// A lambda `(row, column, value)` that applies the group's maps to one float32 element of the result, seen as rows
  /// of `columns`, and stores it. For library ops that take an epilogue, in place of output().
  Expr epilogue(const Size& columns);
  /// Unlike a template argument, this number may hold symbols.
  Expr integer(const Size& value) { return writer_.extent(value); }
  /// Defines the configuration of a device template, and gives that template's instance.
  Expr instantiate(std::string_view device_template, const std::vector<code::Field>& config);

  /// Adds a statement. Those before the first loader of anything but a constant run while the previous kernel is still
  /// running, so they may write only registers and shared memory.
  void write(Stmt statement) { writer_.write(std::move(statement)); }
  Kernel finish(Stmt last, int threads, const Size& blocks);

 private:
  void await_previous();
  Expr open_loader(std::size_t i, const Exprs& parameters);
  Index position_in(const Size& size, const Expr& row, const Expr& column, const Size& columns);
  void close_loader(std::size_t i, const Index& index);

  const ir::Program& program_;
  const Fusion& fusion_;
  const Target& target_;
  ir::Value value_;
  KernelWriter writer_;
  ElementWriter elements_;
};

}  // namespace reprise::compiler
