#include "compiler/codegen/routine.hpp"

#include <map>

#include "core/error.hpp"
#include "ir/routine.hpp"

namespace reprise::compiler {

RoutineKernel::RoutineKernel(const GroupInProgram& source, const Target& target)
    : program_{source.program}, target_{target}, value_{source.group.root}, elements_{source, writer_} {
  writer_.await_previous();
}

std::string RoutineKernel::loader(std::size_t i) {
  std::string name = writer_.new_name();
  writer_.open(fmt::format("const auto {} = [&](Index at) RP_INLINE {{", name), "};");
  return finish_loader(std::move(name), i, writer_.variable("at", operand(i).size));
}

std::string RoutineKernel::loader(std::size_t i, std::int64_t columns) {
  std::string name = writer_.new_name();
  writer_.open(fmt::format("const auto {} = [&](Index row, Index column) RP_INLINE {{", name), "};");
  const Index row = writer_.variable("row", operand(i).size / columns);
  return finish_loader(std::move(name), i, row * columns + writer_.variable("column", columns));
}

std::string RoutineKernel::finish_loader(std::string name, std::size_t i, const Index& index) {
  const Elements element = elements_.get(node().operands[i], index);
  writer_.write(fmt::format("return static_cast<{}>({});", wide_name(operand(i).type), element.text));
  writer_.close();
  return name;
}

Kernel RoutineKernel::finish(std::string_view statements, int threads, std::int64_t blocks) {
  writer_.reaches(node().size);
  writer_.write(statements);
  elements_.provide(value_, {});
  return elements_.finish(std::string{node().routine->name}, threads, blocks);
}

Kernel generate_routine(const GroupInProgram& source, const Target& target) {
  static const std::map<std::string_view, Kernel (*)(RoutineKernel&)> generators{
      // By the routine's name.
  };
  RoutineKernel kernel{source, target};
  return generators.at(kernel.node().routine->name)(kernel);
}

}  // namespace reprise::compiler
