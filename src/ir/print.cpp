#include "ir/print.hpp"

#include <fmt/core.h>

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/host_math.hpp"
#include "ir/library_op.hpp"

namespace reprise::ir {
namespace {

template <class T>
std::string list_of(const Tensor& data) {
  const Tensor converted = host::cast(data, element_type_of<T>());
  std::string text;
  for (const T value : converted.values<T>()) text += fmt::format(" {}", value);
  return text;
}

std::string list_of(const std::vector<Value>& values) {
  std::string text;
  for (const Value value : values) text += fmt::format(" %{}", value.id);
  return text;
}

std::string numbers(const Sizes& values) {
  std::string text;
  for (const Size& value : values) text += " " + (value.is_fixed() ? to_string(value) : "(" + to_string(value) + ")");
  return text;
}

std::string details_of(const Node& node) {
  constexpr std::size_t kMostShown = 8;
  switch (node.op) {
    case Op::input: return fmt::format(" {}", node.index);
    case Op::constant:
      if (!node.data || node.data->size() > kMostShown) return " ...";
      return is_float(node.type) ? list_of<float>(*node.data) : list_of<std::int64_t>(*node.data);
    case Op::size: return " " + to_string(node.offset);
    case Op::view: return fmt::format(" strides{} offset {}", numbers(node.strides), to_string(node.offset));
    case Op::pad: return " before" + numbers(node.before);
    case Op::concat:
    case Op::gather: return fmt::format(" axis {}", node.axis);
    case Op::update: return fmt::format(" axis {}{}", node.axis, Tail(node.index) == Tail::unused ? " then zeros" : "");
    case Op::reduce: return fmt::format(" by {}", name_of(node.function));
    case Op::library_op: return fmt::format(" {}{}", node.library_op->name, numbers(node.parameters));
    case Op::attention: return node.zero_empty_rows ? " zero_empty_rows" : "";
    default: return {};
  }
}

}  // namespace

std::string to_string(const Program& program, Value value) {
  const Node& node = program[value];
  return fmt::format("%{} = {}{}{} : {} {}", value.id, node.op == Op::map ? name_of(node.function) : name_of(node.op),
                     list_of(node.operands), details_of(node), name_of(node.type), to_string(node.shape));
}

std::string to_string(const Program& program) {
  std::string text;
  for (std::int32_t id = 0; id < std::ssize(program.nodes); ++id) text += to_string(program, Value{id}) + '\n';
  return text + "outputs" + list_of(program.outputs) + '\n';
}

}  // namespace reprise::ir
