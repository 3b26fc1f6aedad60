// Embedding look-ups in many tables, concatenated, with the indices in the columns of one matrix. Recommenders have
// these. The general code for a concat would make a wave wait for each table's index in turn. Here each thread selects
// its table first, and loads once.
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
           program_[node.operands[0]].size.most() > 1 && program_[node.operands[1]].op == Op::view &&
           is_computed_in(source_, node.operands[1]);
  };
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_lookup)) return std::nullopt;
  const auto column_of = [&](std::size_t i) -> const ir::Node& { return program_[program_[parts[i]].operands[1]]; };
  const ir::Node& first = column_of(0);
  const Size step = column_of(1).offset - first.offset;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const ir::Node& column = column_of(i);
    if (column_of(i).operands != column_of(0).operands || column.shape != first.shape ||
        column.strides != first.strides || column.offset != first.offset + step * static_cast<std::int64_t>(i)) {
      return std::nullopt;
    }
  }
  const Size part_size = product(std::span{shape(parts[0])}.subspan(concat.axis));
  const auto [rest, within] = writer_.algebra().divide(index, part_size);
  const auto [outer, part] = writer_.algebra().divide(rest, std::ssize(parts));
  if (writer_.position(part).lanes > 1) return std::nullopt;
  const Expr which = writer_.define(code::kIndex, writer_.position(part));

  // The kernel compiler folds a select between equal values.
  const auto pick = [&](code::Type type, const auto& value_for) {
    Exprs values;
    for (const Value each : parts) values.push_back(value_for(each));
    Expr picked = values.back();
    for (std::size_t i = parts.size() - 1; i-- > 0;) picked = code::select(code::equal(which, i), values[i], picked);
    return writer_.define(type, picked);
  };
  const auto table_of = [&](Value lookup) { return program_[lookup].operands[0]; };
  const Expr table = pick(code::const_pointer(concat.type), [&](Value each) { return pointer_to(table_of(each)); });
  const Expr extent = pick(code::kIndex, [&](Value each) { return writer_.extent(shape(table_of(each))[0]); });
  const Expr blame = pick(code::kInt, [&](Value each) { return fault_number(each); });

  Size most = 0;
  for (const Value each : parts) most = ir::max(most, shape(table_of(each))[0]);
  const Size width = product(std::span{shape(table_of(parts[0]))}.subspan(1));
  const auto [along, inner] = writer_.algebra().divide(outer * part_size + within, width);
  const Expr given = get(column_of(0).operands[0], writer_.algebra().through(first, along) + part * step, guard).value;
  const Index row = writer_.variable(check_index(given, extent, blame, guard), most);
  return load_from(table.within(writer_.after_wait()), concat.type, row * width + inner, guard);
}

}  // namespace reprise::compiler
