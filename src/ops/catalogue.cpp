#include "ops/catalogue.hpp"

#include <algorithm>
#include <tuple>

#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

Support support_of(const lowering::Operator& row) {
  const std::size_t dot = row.name.rfind('.');
  if (dot == std::string_view::npos) return {"ai.onnx", row.name, row.opsets.first, row.opsets.last, row.types};
  // The other domains have only one version.
  return {row.name.substr(0, dot), row.name.substr(dot + 1), row.opsets.first, row.opsets.first, row.types};
}

}  // namespace

std::vector<Support> catalogue() {
  std::vector<Support> all;
  for (const auto& [name, row] : operator_table().rows()) all.push_back(support_of(*row));
  std::ranges::sort(all, {}, [](const Support& each) { return std::tie(each.domain, each.name); });
  return all;
}

}  // namespace reprise::ops
