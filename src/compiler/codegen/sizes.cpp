#include "compiler/codegen/sizes.hpp"

#include <algorithm>
#include <bit>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

KernelSizes::KernelSizes(std::map<const ir::Node*, NodeSizes> nodes, Size inner, std::vector<std::int64_t> actual,
                         std::vector<std::int64_t> typical)
    : nodes_{std::move(nodes)}, inner_{std::move(inner)}, actual_{std::move(actual)}, typical_{std::move(typical)} {}

const NodeSizes& KernelSizes::of(const ir::Node& node) {
  const auto [entry, is_new] = nodes_.try_emplace(&node);
  if (is_new) entry->second = {View{node}, {node.before.begin(), node.before.end()}};
  return entry->second;
}

Size KernelSizes::ceil_div(const Size& dividend, std::int64_t divisor) {
  if (dividend.is_fixed()) return reprise::ceil_div(dividend.fixed(), divisor);
  if (dividend.content() % divisor == 0) return dividend / divisor;
  std::vector<Quotient>& quotients = formulas_.quotients;
  const auto known = std::ranges::find_if(
      quotients, [&](const Quotient& each) { return each.dividend == dividend && each.divisor == divisor; });
  const std::size_t number = actual_.size() - (quotients.end() - known);
  if (known == quotients.end()) {
    quotients.push_back({dividend, divisor});
    actual_.push_back(reprise::ceil_div(actual(dividend), divisor));
    typical_.push_back(reprise::ceil_div(typical(dividend), divisor));
  }
  return Size::symbol(number, true);
}

bool KernelSizes::stays_below(const Size& size, std::int64_t limit) {
  if (size.roughly_at(actual_) >= static_cast<double>(limit)) return false;
  if (!size.is_fixed()) formulas_.limits.emplace_back(size, limit);
  return true;
}

std::int64_t wide_bits(const Tensor& scalar) {
  return visit_type(scalar.type(), [&]<class T>(std::type_identity<T>) -> std::int64_t {
    const T element = scalar.values<T>()[0];
    if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<std::int64_t>(element);
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<std::int64_t>(element);
    } else {
      return std::bit_cast<std::int32_t>(static_cast<float>(element));
    }
  });
}

}  // namespace reprise::compiler
