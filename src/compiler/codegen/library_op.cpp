#include "compiler/codegen/library_op.hpp"

#include <map>

#include "compiler/codegen/packed_gemv.hpp"
#include "compiler/codegen/sequences.hpp"
#include "compiler/codegen/teams.hpp"
#include "core/error.hpp"
#include "ir/library_op.hpp"

namespace reprise::compiler {

LibraryKernel::LibraryKernel(const GroupInProgram& source, const Target& target)
    : program_{source.program},
      fusion_{source.fusion},
      target_{target},
      value_{source.group.root},
      elements_{source, writer_} {}

void LibraryKernel::await_previous() {
  if (writer_.after_wait() == 0) writer_.await_previous();
}

std::string LibraryKernel::open_loader(std::size_t i, std::string_view parameters) {
  if (fusion_.placement[under_views(program_, node().operands[i])] != Placement::folded) await_previous();
  std::string name = writer_.new_name();
  writer_.open(fmt::format("const auto {} = [&]({}) RP_INLINE {{", name, parameters), "};");
  return name;
}

std::string LibraryKernel::loader(std::size_t i) {
  std::string name = open_loader(i, "Index at");
  return finish_loader(std::move(name), i, writer_.variable("at", operand(i).size));
}

std::string LibraryKernel::loader(std::size_t i, std::int64_t columns) {
  std::string name = open_loader(i, "Index row, Index column");
  const Index row = writer_.variable("row", operand(i).size / columns);
  return finish_loader(std::move(name), i, row * columns + writer_.variable("column", columns));
}

std::string LibraryKernel::finish_loader(std::string name, std::size_t i, const Index& index) {
  const Elements element = elements_.get(node().operands[i], index);
  writer_.write(fmt::format("return static_cast<{}>({});", wide_name(operand(i).type), element.text));
  writer_.close();
  return name;
}

Kernel LibraryKernel::finish(std::string_view statements, int threads, std::int64_t blocks) {
  await_previous();
  writer_.reaches(node().size);
  writer_.write(statements);
  elements_.provide(value_, {});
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
      {"packed_product", generate_packed_product},
      {"recurrence", generate_recurrence},
  };
  LibraryKernel kernel{source, target};
  return generators.at(kernel.node().library_op->name)(kernel);
}

}  // namespace reprise::compiler
