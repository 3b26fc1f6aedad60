#include "lowering/shape_arithmetic.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "ir/evaluator.hpp"

namespace reprise::lowering {
namespace {

using ir::Dim;
using ir::Dims;

/// Whether the node only moves elements, to places that no symbol decides.
bool is_fixed_move(const ir::Program& program, const ir::Node& node) {
  if (node.op == ir::Op::gather) return program[node.operands[1]].is_constant;
  return (node.op == ir::Op::view || node.op == ir::Op::concat || node.op == ir::Op::pad) && node.offset.is_fixed() &&
         ir::is_fixed(node.strides) && ir::is_fixed(node.before);
}

/// Has the host evaluator move the elements' numbers.
Dims moved_dims(const ir::Program& program, ir::Node node, const std::vector<Dims>& operands) {
  Dims all;
  std::vector<Tensor> numbers;
  for (const Dims& operand : operands) {
    const bool are_indices = node.op == ir::Op::gather && !numbers.empty();
    Tensor& tensor = numbers.emplace_back(ElementType::int64, ir::fixed(program[node.operands[numbers.size()]].shape));
    std::ranges::transform(operand, tensor.mutable_values<std::int64_t>().begin(), [&](const Dim& element) {
      all.push_back(element);
      return are_indices ? element.pin() : std::ssize(all) - 1;
    });
  }
  node.type = ElementType::int64;
  const Tensor picked = ir::evaluate_node(node, numbers);
  Dims result;
  for (const std::int64_t number : picked.values<std::int64_t>()) result.push_back(all[number]);
  return result;
}

/// Whether a formula in `dim` could overflow.
bool is_huge(const Dim& dim) { return dim > kMaxElements || dim < -kMaxElements; }

/// The largest absolute value of the numbers in its formula.
double largest_number(const Dim& dim) {
  const ir::Size size = dim.size();
  double largest = std::abs(static_cast<double>(size.constant()));
  for (const ir::Size::Term& term : size.terms())
    largest = std::max(largest, std::abs(static_cast<double>(term.coefficient)));
  return largest;
}

/// A formula's numbers can overflow while its value is small, as when a loop hashes its iteration number, which is 0.
Dim product_of(const Dim& a, const Dim& b) {
  const bool is_too_large =
      largest_number(a) * largest_number(b) > std::numeric_limits<std::int32_t>::max() ||
      std::abs(static_cast<double>(a.example()) * static_cast<double>(b.example())) > kMaxElements;
  if (!is_too_large && !is_huge(a * b)) return a * b;
  const std::int64_t left = a.pin();
  return Dim{left} * b.pin();
}

Dim apply_to_dims(ir::Function function, Dim a, Dim b, const Dim& c) {
  using enum ir::Function;
  // Fixed numbers wrap, as on the device.
  const bool may_overflow = function == add || function == sub || function == neg || function == div || function == rem;
  if (may_overflow && (is_huge(a) || is_huge(b))) {
    a = a.pin();
    b = b.pin();
  }
  switch (function) {
    case neg: return -a;
    case abs: return a < 0 ? -a : a;
    case add: return a + b;
    case sub: return a - b;
    case mul: return product_of(a, b);
    case div: return a / b;
    case rem: return b == 0 ? 0 : a % b;
    case equal: return a == b;
    case less: return a < b;
    case less_equal: return a <= b;
    case bit_not: return a == 0;
    case bit_and: return a != 0 && b != 0;
    case bit_or: return a != 0 || b != 0;
    case bit_xor: return a != b;
    case select: return a != 0 ? b : c;
    default: return a;
  }
}

Dim combine_dims(ir::Function function, const Dim& a, const Dim& b, const Dim& c = 0) {
  if (function == ir::Function::min) return min(a, b);
  return function == ir::Function::max ? max(a, b) : apply_to_dims(function, a, b, c);
}

Dim converted(const Dim& dim, ElementType type) {
  using Int32 = std::numeric_limits<std::int32_t>;
  if (type == ElementType::boolean) return dim != 0;
  if (type == ElementType::int64 || (dim >= Int32::min() && dim <= Int32::max())) return dim;
  return static_cast<std::int32_t>(dim.pin());
}

}  // namespace

bool is_small_integer(const ir::Node& node) {
  return (node.type == ElementType::int64 || node.type == ElementType::int32 || node.type == ElementType::boolean) &&
         ir::is_fixed(node.shape) && node.size.fixed() <= kMaxShapeInput;
}

bool has_formulas(const ir::Program& program, const ir::Node& node, bool reads_data) {
  using enum ir::Function;
  if (!is_small_integer(node) ||
      !std::ranges::all_of(node.operands, [&](ir::Value operand) { return is_small_integer(program[operand]); })) {
    return false;
  }
  if (node.op == ir::Op::size || is_fixed_move(program, node)) return true;
  if (node.op != ir::Op::map && node.op != ir::Op::reduce) return false;
  const auto is_among = [&](std::initializer_list<ir::Function> all) {
    return std::ranges::count(all, node.function) > 0;
  };
  const bool is_logic = node.type == ElementType::boolean;
  if (reads_data) return node.op == ir::Op::map && !is_logic && is_among({copy, cast, neg, add, sub, mul});
  return is_among({copy, cast, neg, abs, add, sub, mul, div, rem, min, max, equal, less, less_equal, select}) ||
         (is_logic && is_among({bit_not, bit_and, bit_or, bit_xor}));
}

Dims evaluate_dims(const ir::Builder& builder, const ir::Node& node, const std::vector<Dims>& operands) {
  if (node.op == ir::Op::size) return {builder.dim(node.offset)};
  if (node.op != ir::Op::map && node.op != ir::Op::reduce) return moved_dims(builder.program(), node, operands);
  Dims result(node.size.fixed());
  const std::size_t length = operands[0].size() / result.size();
  for (std::size_t i = 0; i < result.size(); ++i) {
    const auto operand = [&](std::size_t which) { return which < operands.size() ? operands[which][i] : Dim{}; };
    Dim element = operands[0][i * length];
    if (node.op == ir::Op::map) element = combine_dims(node.function, element, operand(1), operand(2));
    for (std::size_t k = 1; k < length; ++k)
      element = combine_dims(node.function, element, operands[0][i * length + k]);
    result[i] = converted(element, node.type);
  }
  return result;
}

}  // namespace reprise::lowering
