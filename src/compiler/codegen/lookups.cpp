// A concat of look-ups in many tables, by the columns of one matrix of indices, as recommenders have it. Taken part by
// part, a wave would wait for one index after another. Here each thread picks its table, and loads once.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/elements.hpp"
#include "compiler/codegen/precision.hpp"

namespace reprise::compiler {

using ir::Op;
using ir::Value;

std::optional<Elements> ElementWriter::look_up(const ir::Node& concat, const Index& index, const Guard& guard) {
  const std::vector<Value>& parts = concat.operands;
  const auto is_lookup = [&](Value value) {
    const ir::Node& node = program_[value];
    return node.op == Op::gather && node.axis == 0 && shape(value) == shape(parts[0]) &&
           is_computed_in(source_, value) && !is_computed_in(source_, node.operands[0]) &&
           program_[node.operands[0]].size > 1 && program_[node.operands[1]].op == Op::view &&
           is_computed_in(source_, node.operands[1]);
  };
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_lookup)) return std::nullopt;
  const auto column_of = [&](std::size_t i) -> const ir::Node& { return program_[program_[parts[i]].operands[1]]; };
  const View& first = sizes_.of(column_of(0));
  const Size step = sizes_.of(column_of(1)).offset - first.offset;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const View& column = sizes_.of(column_of(i));
    if (column_of(i).operands != column_of(0).operands || column.shape != first.shape ||
        column.strides != first.strides || column.offset != first.offset + step * static_cast<std::int64_t>(i)) {
      return std::nullopt;
    }
  }
  const Size part_size = product(std::span{shape(parts[0])}.subspan(concat.axis));
  const auto [rest, within] = writer_.algebra().divide(index, part_size);
  const auto [outer, part] = writer_.algebra().divide(rest, std::ssize(parts));
  if (writer_.position(part).lanes > 1) return std::nullopt;
  const Expression which = writer_.define("Index", writer_.position(part));

  // Equal neighbours cost nothing: the kernel compiler folds their choice.
  const auto pick = [&](std::string_view type, const auto& text_for) {
    std::string text;
    for (std::size_t i = 0; i + 1 < parts.size(); ++i)
      text += fmt::format("{} == {} ? {} : ", which.text, i, text_for(parts[i]));
    return writer_.define(type, {text + text_for(parts.back()), which.scope});
  };
  const auto table_of = [&](Value lookup) { return program_[lookup].operands[0]; };
  const Expression table =
      pick(fmt::format("{}* const", stored_name(concat.type)), [&](Value each) { return pointer_to(table_of(each)); });
  const Expression extent = pick("Index", [&](Value each) { return writer_.extent(shape(table_of(each))[0]); });
  const Expression blame = pick("int", [&](Value each) { return fault_number(each); });

  Size most = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Size& rows = shape(table_of(parts[i]))[0];
    if (is_below(most, rows)) {
      most = rows;
    } else if (!is_below(rows, most + 1)) {
      most += rows;
    }
    origins_.insert(program_[parts[i]].origins.begin(), program_[parts[i]].origins.end());
    if (column_of(i).size <= program_[column_of(i).operands[0]].size)
      origins_.insert(column_of(i).origins.begin(), column_of(i).origins.end());
  }
  const Size width = product(std::span{shape(table_of(parts[0]))}.subspan(1));
  const auto [along, inner] = writer_.algebra().divide(outer * part_size + within, width);
  const Expression given = get(column_of(0).operands[0], writer_.algebra().through(first, along) + part * step, guard);
  const Index row = writer_.variable(check_index(given, extent, blame, guard), most);
  return load_from(combine(table.text, {table, {.scope = writer_.after_wait()}}), concat.type, row * width + inner,
                   guard);
}

}  // namespace reprise::compiler
