#include "compiler/codegen/library_op.hpp"

#include <map>

#include "compiler/codegen/packed_gemv.hpp"
#include "compiler/codegen/sequences.hpp"
#include "compiler/codegen/teams.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "ir/library_op.hpp"

namespace reprise::compiler {

LibraryKernel::LibraryKernel(const GroupInProgram& source, const Target& target)
    : program_{source.program},
      fusion_{source.fusion},
      target_{target},
      value_{source.group.anchors[0]},
      elements_{source, writer_} {}

void LibraryKernel::await_previous() {
  if (writer_.after_wait() == 0) writer_.await_previous();
}

Expr LibraryKernel::open_loader(std::size_t i, const Exprs& parameters) {
  if (fusion_.placement[under_views(program_, node().operands[i])] != Placement::folded) await_previous();
  Expr name = writer_.new_variable(code::kOpaque);
  writer_.open_lambda(name, parameters);
  return name;
}

void LibraryKernel::close_loader(std::size_t i, const Index& index) {
  const Elements element = elements_.get(node().operands[i], index);
  writer_.write(code::return_value(code::convert(code::wide(operand(i).type), element.value)));
  writer_.close();
}

Expr LibraryKernel::loader(std::size_t i) {
  const Expr at = code::variable(code::kIndex, "at");
  Expr name = open_loader(i, {at});
  close_loader(i, writer_.local(at, operand(i).size));
  return name;
}

Index LibraryKernel::position_in(const Size& size, const Expr& row, const Expr& column, const Size& columns) {
  const Index first = writer_.local(row, floor_div(size, columns)) * columns;
  return first + writer_.local(column, columns);
}

Expr LibraryKernel::loader(std::size_t i, const Size& columns) {
  const Expr row = code::variable(code::kIndex, "row");
  const Expr column = code::variable(code::kIndex, "column");
  Expr name = open_loader(i, {row, column});
  close_loader(i, position_in(operand(i).size, row, column, columns));
  return name;
}

Expr LibraryKernel::word_loader(std::size_t i, std::int64_t words) {
  const ElementType type = operand(i).type;
  const int lanes = 8 / static_cast<int>(bytes_of(type));
  const Expr row = code::variable(code::kIndex, "row");
  const Expr column = code::variable(code::kIndex, "column");
  Expr name = open_loader(i, {row, column});
  const Index first = position_in(floor_div(operand(i).size, lanes), row, column, words) * lanes;
  const Elements elements = elements_.get(node().operands[i], first + writer_.lane(lanes));
  if (!elements.source) fail(ErrorCode::internal, "operand {} of {} is not stored", i, node().library_op->name);
  // Only the vector's address is used, since the kernel compiler would take its bytes apart and join them again.
  const Expr word = code::call(code::stored(ElementType::uint64), "load_word", {elements.source->address});
  writer_.write(code::return_value(word));
  writer_.close();
  return name;
}

Expr LibraryKernel::epilogue(const Size& columns) {
  await_previous();
  const Expr row = code::variable(code::kIndex, "row");
  const Expr column = code::variable(code::kIndex, "column");
  const Expr value = code::variable(code::kFloat, "value");
  Expr name = named("epilogue");
  writer_.open_lambda(name, {row, column, value});
  const Index position = position_in(node().size, row, column, columns);
  elements_.provide(value_, value.within(writer_.innermost()));
  elements_.store_root(position, 1, {});
  writer_.close();
  return name;
}

Expr LibraryKernel::instantiate(std::string_view device_template, const std::vector<code::Field>& config) {
  writer_.write(code::configure(named("Config"), config));
  return code::device_name(device_template, {named("Config")});
}

Kernel LibraryKernel::finish(Stmt last, int threads, const Size& blocks) {
  await_previous();
  writer_.reaches(node().size);
  writer_.write(std::move(last));
  return elements_.finish(std::string{node().library_op->name}, threads, blocks);
}

Kernel generate_library_op(const GroupInProgram& source, const Target& target) {
  static const std::map<std::string_view, Kernel (*)(LibraryKernel&)> generators{
      // By the library op's name.
      {"roi_align", generate_roi_align},
      {"scan", generate_scan},
      {"search", generate_search},
      {"sort", generate_sort},
      {"suppress", generate_suppress},
      {"fourier", generate_fourier},
      {"linear_attention", generate_linear_attention},
      {"packed_product", generate_packed_gemv},
      {"recurrence", generate_recurrence},
  };
  LibraryKernel kernel{source, target};
  return generators.at(kernel.node().library_op->name)(kernel);
}

}  // namespace reprise::compiler
