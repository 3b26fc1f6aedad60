#include "ir/library/scan.hpp"

#include <algorithm>
#include <cmath>

#include "core/element_type.hpp"
#include "ir/host_math.hpp"

namespace reprise::ir {
namespace {

/// T is double, or an integer of 64 bits.
template <class T>
T combine(Function function, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (function) {
    case Function::add: return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    case Function::mul: return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    case Function::min: return a < b || std::isnan(a) ? a : b;
    default: return a > b || std::isnan(a) ? a : b;
  }
}

template <class T>
Tensor scan_as(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const Tensor source = host::cast(operands[0], element_type_of<T>());
  Tensor result{source.type(), shape};
  const std::span<const T> x = source.values<T>();
  const std::span<T> y = result.mutable_values<T>();
  const auto function = static_cast<Function>(node.parameters[0].fixed());
  const std::int64_t inner = shape[2];
  for (std::int64_t step = 0; step < node.size.fixed() / inner; ++step) {
    const bool restarts = step % shape[1] == 0 || (operands.size() > 2 && operands[2].values<bool>()[step]);
    for (std::int64_t i = step * inner; i < (step + 1) * inner; ++i) {
      y[i] = restarts ? x[i] : combine(function, y[i - inner], x[i]);
    }
  }
  return host::cast(result, node.type);
}

Tensor scan(const Node& node, const std::vector<Tensor>& operands) {
  if (is_float(node.type)) return scan_as<double>(node, operands);
  if (node.type == ElementType::uint64) return scan_as<std::uint64_t>(node, operands);
  return scan_as<std::int64_t>(node, operands);
}

Tensor search(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  Tensor result{ElementType::int64, shape};
  const std::span<std::int64_t> counts = result.mutable_values<std::int64_t>();
  const std::int64_t length = operands[0].shape()[1];
  visit_type(operands[0].type(), [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      for (std::int64_t i = 0; i < node.size.fixed(); ++i) {
        const std::span<const T> row = operands[0].values<T>().subspan(i / shape[1] * length, length);
        counts[i] = std::ranges::lower_bound(row, operands[1].values<T>()[i]) - row.begin();
      }
    } else {
      fail(ErrorCode::internal, "cannot search {}", name_of(operands[0].type()));
    }
  });
  return host::cast(result, node.type);
}

}  // namespace

constinit const LibraryOp kScan{"scan", scan};
constinit const LibraryOp kSearch{"search", search};

}  // namespace reprise::ir
