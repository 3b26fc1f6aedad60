#pragma once

#include "compiler/codegen/elements.hpp"

namespace reprise::compiler {

/// Writes the kernel of a library op: loaders for its operands, then a call of its template. The result is `out`, a
/// pointer to the stored type, which the kernel may also read back. Positions have the type `Index`.
class LibraryKernel {
 public:
  LibraryKernel(const GroupInProgram& source, const Target& target);

  const Target& target() const { return target_; }
  const ir::Node& node() const { return program_[value_]; }
  const ir::Node& operand(std::size_t i) const { return program_[node().operands[i]]; }

  /// The name of a function from a row-major position in operand `i` to that element, in its wide type. Half types
  /// that are computed on the way are not rounded.
  std::string loader(std::size_t i);
  /// The same for two positions, the operand being seen as rows of `columns`. This often spares a division.
  std::string loader(std::size_t i, std::int64_t columns);
  /// Text for a number. Unlike a template argument, it can differ between plans without a new compilation.
  std::string integer(std::int64_t value) { return writer_.extent(value); }
  /// The last two arguments of rp::checked.
  std::string fault() { return elements_.fault(value_); }

  /// Adds a statement. Those before the first loader of anything but a constant run while the kernel before is still
  /// running, and may write nothing but registers and shared memory.
  void write(std::string_view statement) { writer_.write(statement); }
  Kernel finish(std::string_view statements, int threads, std::int64_t blocks);

 private:
  void await_previous();
  std::string open_loader(std::size_t i, std::string_view parameters);
  std::string finish_loader(std::string name, std::size_t i, const Index& index);

  const ir::Program& program_;
  const Fusion& fusion_;
  const Target& target_;
  ir::Value value_;
  KernelWriter writer_;
  ElementWriter elements_;
};

}  // namespace reprise::compiler
