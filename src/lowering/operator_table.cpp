#include "lowering/operator_table.hpp"

#include <algorithm>

namespace reprise::lowering {

std::string operator_name(const onnx::Node& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

OperatorTable::OperatorTable(std::initializer_list<Family> families) {
  for (const Family family : families) {
    for (const Operator& row : family) {
      if (!rows_.emplace(row.name, &row).second) fail(ErrorCode::internal, "the operator {} has two rows", row.name);
    }
  }
}

std::vector<std::string_view> OperatorTable::names() const {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : rows_) names.push_back(name);
  return names;
}

const Operator& OperatorTable::check(const onnx::Node& node, const Call& call) const {
  const auto entry = rows_.find(operator_name(node));
  if (entry == rows_.end()) unsupported("the operator " + operator_name(node));
  const Operator& row = *entry->second;
  const auto last =
      std::find_if(node.inputs.rbegin(), node.inputs.rend(), [](const auto& name) { return !name.empty(); });
  if (const auto count = static_cast<std::size_t>(node.inputs.rend() - last); count > row.most_inputs)
    invalid("it has {} inputs, but takes at most {}", count, row.most_inputs);
  if (row.check != nullptr) row.check(call);
  return row;
}

AnyValues OperatorTable::apply(const onnx::Node& node, const Call& call) const {
  const Operator& row = check(node, call);
  // Any other operator would compute with the bits.
  for (std::size_t i = 0; i < call.input_count(); ++i) {
    const Expr* x = call.has(i) ? std::get_if<Expr>(&call.any(i)) : nullptr;
    if (x != nullptr && is_float8(x->onnx_type()) && row.types.find("f8") == std::string_view::npos)
      unsupported(fmt::format("the element type {} in this operator", name_of(x->onnx_type())));
  }
  if (row.one != nullptr) return {row.one(call)};
  if (row.any != nullptr) return row.any(call);
  const Results results = row.many(call);
  return {results.begin(), results.end()};
}

}  // namespace reprise::lowering
