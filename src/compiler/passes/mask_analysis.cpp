#include "compiler/passes/mask_analysis.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/element_type.hpp"
#include "ir/builder.hpp"
#include "ir/folding.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

constexpr double kNoBound = std::numeric_limits<double>::infinity();
constexpr Bounds kAnything{-kNoBound, kNoBound};
constexpr Bounds kEitherTruth{0, 1};
// These three bound the work for a mask that is not of the usual kinds.
constexpr int kMaxMaskDepth = 32;
constexpr std::size_t kMaxMaskSteps = 4096;
constexpr std::size_t kMaxMaskCuts = 16;
// Arithmetic on positions below this wraps in neither int32 nor int64.
constexpr std::int64_t kLargestPosition = std::int64_t{1} << 30;

Bounds exactly(double value) { return {value, value, true}; }

template <class T>
Bounds bounds_of_element(T element) {
  if constexpr (std::is_arithmetic_v<T>) {
    const auto value = static_cast<double>(element);
    if (std::isnan(value)) return kAnything;
    return {value, value, !std::is_integral_v<T> || std::abs(value) < 0x1p53};
  } else {
    return bounds_of_element(static_cast<float>(element));
  }
}

Bounds hull(const Bounds& a, const Bounds& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_known && b.is_known && a.low == b.low};
}

Bounds hull_of_corners(std::initializer_list<double> corners) {
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); })) return kAnything;
  return {std::min(corners), std::max(corners)};
}

template <class T>
MaskConstants::Summary summarise(std::span<const T> elements, const Shape& shape) {
  MaskConstants::Summary summary{bounds_of_element(elements[0])};
  const std::int64_t height = shape.size() < 2 ? 1 : shape[shape.size() - 2];
  const std::int64_t width = shape.empty() ? 1 : shape.back();
  if (height > 1 && width > 1) {
    for (std::int64_t row = height - 1; row > 0; --row)
      summary.diagonals.push_back(bounds_of_element(elements[row * width]));
    for (const T element : elements.first(width)) summary.diagonals.push_back(bounds_of_element(element));
    for (std::int64_t row = 0; row < std::ssize(elements) / width; ++row) {
      Bounds* diagonal = &summary.diagonals[height - 1 - row % height];
      for (const T element : elements.subspan(row * width, width)) {
        *diagonal = hull(*diagonal, bounds_of_element(element));
        ++diagonal;
      }
    }
    for (const Bounds& diagonal : summary.diagonals) summary.whole = hull(summary.whole, diagonal);
  } else {
    for (const T element : elements) summary.whole = hull(summary.whole, bounds_of_element(element));
  }
  if constexpr (std::is_same_v<T, std::int64_t> || std::is_same_v<T, std::int32_t>) {
    if (std::max(-summary.whole.low, summary.whole.high) >= static_cast<double>(kLargestPosition)) return summary;
    const std::int64_t step = elements.size() > 1 ? std::int64_t{elements[1]} - elements[0] : 0;
    const auto is_uneven = [&](std::int64_t a, std::int64_t b) { return b - a != step; };
    if (std::ranges::adjacent_find(elements, is_uneven) == elements.end()) summary.first_and_step = {elements[0], step};
  }
  return summary;
}

MaskConstants::Summary summarise(const Tensor& tensor) {
  return visit_type(tensor.type(),
                    [&]<class T>(std::type_identity<T>) { return summarise<T>(tensor.values<T>(), tensor.shape()); });
}

/// The host evaluator does the arithmetic, so that it rounds and wraps as the type does.
Bounds evaluate_map(const ir::Program& program, const ir::Node& node, const std::vector<Bounds>& operands) {
  ir::Builder scalars;
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < operands.size(); ++i)
    tensors.push_back(scalars[scalars.scalar(program[node.operands[i]].type, operands[i].low)].data.value());
  return summarise(ir::evaluate_node({.op = Op::map, .type = node.type, .function = node.function}, tensors)).whole;
}

Bounds of_logic(Function function, const Bounds& a, const Bounds& b) {
  if (function != Function::bit_and && function != Function::bit_or) return kEitherTruth;
  const double deciding = function == Function::bit_or ? 1 : 0;
  return (a.is_known && a.low == deciding) || (b.is_known && b.low == deciding) ? exactly(deciding) : kEitherTruth;
}

Bounds of_map(const ir::Program& program, const ir::Node& node, const std::vector<Bounds>& operands) {
  if (std::ranges::all_of(operands, &Bounds::is_known)) return evaluate_map(program, node, operands);
  const Bounds& a = operands.front();
  const Bounds& b = operands.back();
  if (node.function == Function::select) return a.is_known ? operands[a.low != 0 ? 1 : 2] : hull(operands[1], b);
  if (node.type == ElementType::boolean) return of_logic(node.function, a, b);
  switch (node.function) {
    case Function::copy: return a;
    case Function::cast: return is_float(node.type) || a.high - a.low <= 1 ? a : Bounds{};
    case Function::neg: return {-a.high, -a.low};
    case Function::add: return hull_of_corners({a.low + b.low, a.high + b.high});
    case Function::sub: return hull_of_corners({a.low - b.high, a.high - b.low});
    case Function::mul:
    case Function::fused_mul: return hull_of_corners({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Function::div: return b.is_known ? hull_of_corners({a.low / b.low, a.high / b.low}) : Bounds{};
    case Function::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Function::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Function::tanh: return {-1, 1};
    default: return {};
  }
}

/// How many diagonals from one corner on are alike: all hidden, or all of one value.
std::int64_t alike_from(auto corner, auto end) {
  const auto differs = [&](const Bounds& diagonal) {
    return corner->high <= MaskAnalysis::kHidden ? diagonal.high > MaskAnalysis::kHidden
                                                 : !hull(diagonal, *corner).is_known;
  };
  return std::find_if(corner, end, differs) - corner;
}

}  // namespace

MaskConstants::MaskConstants(const ir::Program& program) : program_{program} {
  for (const Value value : values_of(program))
    footprint_[value] = ir::footprint_of(program[value], [&](Value operand) { return footprint_[operand]; });
}

const MaskConstants::Summary* MaskConstants::summary_of(Value value) {
  constexpr std::int64_t kLongestPositions = 1 << 17;
  const ir::Node& node = program_[value];
  if (!node.is_constant || is_nibble(node.type) || !ir::is_folded(node, footprint_[value])) return nullptr;
  // Arithmetic on large tensors is bounded by its operands instead.
  const bool is_cheap = node.op == Op::constant || node.type == ElementType::boolean || node.size == 1 ||
                        (!is_float(node.type) && node.size.fixed() <= kLongestPositions);
  if (!is_cheap || node.size == 0) return nullptr;
  const auto [entry, is_new] = summaries_.try_emplace(value);
  if (is_new) entry->second = summarise(evaluator_.evaluate(value));
  return &entry->second;
}

MaskAnalysis::MaskAnalysis(const ir::Program& program, MaskConstants& constants, Value logits)
    : program_{program}, constants_{constants}, shape_{program[logits].shape} {}

Bounds MaskAnalysis::bounds(Value value, const Index& index, const Diagonals& diagonals) {
  const std::tuple<Value, Index, Index, Index> key{value, index, diagonals.low, diagonals.high};
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (depth_ == kMaxMaskDepth || known_.size() >= kMaxMaskSteps)
    return program_[value].type == ElementType::boolean ? kEitherTruth : kAnything;
  ++depth_;
  const Bounds result = compute(value, index, diagonals);
  --depth_;
  return known_[key] = result;
}

Bounds MaskAnalysis::compute(Value value, const Index& index, const Diagonals& diagonals) {
  const ir::Node& node = program_[value];
  if (const MaskConstants::Summary* summary = constants_.summary_of(value))
    return of_constant(node, *summary, index, diagonals);
  if (node.op == Op::view) return bounds(node.operands[0], algebra_.through(node, index), diagonals);
  if (node.op != Op::map) return node.type == ElementType::boolean ? kEitherTruth : Bounds{};
  if (const std::optional<Bounds> truth = of_comparison(node, index, diagonals)) return *truth;
  std::vector<Bounds> operands;
  operands.reserve(node.operands.size());
  for (const Value operand : node.operands) operands.push_back(bounds(operand, index, diagonals));
  return of_map(program_, node, operands);
}

Bounds MaskAnalysis::of_constant(const ir::Node& node, const MaskConstants::Summary& summary, const Index& index,
                                 const Diagonals& diagonals) {
  const std::vector<Bounds>& own = summary.diagonals;
  if (own.empty() || summary.whole.is_known) return summary.whole;
  const Size& height = node.shape[node.shape.size() - 2];
  const auto [rows, column] = algebra_.divide(index, node.shape.back());
  // The constant's diagonal is `direction * diagonal + place.constant`.
  const Index place = column - algebra_.divide(rows, height).remainder + (height - 1);
  const int direction = direction_of(place);
  if (direction == 0) return summary.whole;
  for (const std::int64_t count :
       {alike_from(own.begin(), own.end()), std::ssize(own) - alike_from(own.rbegin(), own.rend())}) {
    if (count > 0 && count < std::ssize(own))
      note_cut(direction > 0 ? count - 1 - place.constant : place.constant - count);
  }
  const Size from = place.constant + (direction > 0 ? diagonals.low : -diagonals.high);
  const Size to = place.constant + (direction > 0 ? diagonals.high : -diagonals.low);
  const std::int64_t first = std::max<std::int64_t>(from.least(), 0);
  const std::int64_t last = std::min<std::int64_t>(to.most(), std::ssize(own) - 1);
  if (first > last) return summary.whole;
  Bounds result = own[first];
  for (std::int64_t i = first; i <= last; ++i) result = hull(result, own[i]);
  return result;
}

std::optional<Bounds> MaskAnalysis::of_comparison(const ir::Node& node, const Index& index,
                                                  const Diagonals& diagonals) {
  if (node.function < Function::equal || node.function > Function::less_equal) return std::nullopt;
  const std::optional<Index> a = as_position(node.operands[0], index);
  const std::optional<Index> b = a ? as_position(node.operands[1], index) : std::nullopt;
  if (!a || !b) return std::nullopt;
  const Bounds below = is_at_most_zero(*a - *b + (node.function == Function::less ? 1 : 0), diagonals);
  if (node.function != Function::equal) return below;
  const Bounds above = is_at_most_zero(*b - *a, diagonals);
  return below.low * above.low != 0 ? exactly(1) : of_logic(Function::bit_and, below, above);
}

Bounds MaskAnalysis::is_at_most_zero(const Index& difference, const Diagonals& diagonals) {
  IndexAlgebra::Range range = algebra_.range(difference);
  const Size& offset = difference.constant;
  if (const int direction = direction_of(difference); direction > 0) {
    note_cut(-offset);
    range = {offset + diagonals.low, offset + diagonals.high};
  } else if (direction < 0) {
    note_cut(offset - 1);
    range = {offset - diagonals.high, offset - diagonals.low};
  }
  return range.high.most() <= 0 ? exactly(1) : range.low.least() > 0 ? exactly(0) : kEitherTruth;
}

/// An integer as a formula in the logit's coordinates.
std::optional<Index> MaskAnalysis::as_position(Value value, const Index& index, int depth) {
  constexpr int kMaxPositionDepth = 12;
  const ir::Node& node = program_[value];
  if ((node.type != ElementType::int64 && node.type != ElementType::int32) || depth == kMaxPositionDepth)
    return std::nullopt;
  if (node.op == Op::iota) return index;
  if (node.op == Op::view) return as_position(node.operands[0], algebra_.through(node, index), depth + 1);
  if (const MaskConstants::Summary* summary = constants_.summary_of(value); summary && summary->first_and_step)
    return index * summary->first_and_step->second + summary->first_and_step->first;
  std::optional<Index> result;
  if (node.op == Op::size) result = node.offset;
  if (node.op == Op::map) {
    const std::optional<Index> a = as_position(node.operands[0], index, depth + 1);
    const std::optional<Index> b = a && node.operands.size() == 2 ? as_position(node.operands[1], index, depth + 1) : a;
    if (!a || !b) return std::nullopt;
    if (node.function == Function::cast || node.function == Function::copy) result = a;
    if (node.function == Function::neg) result = *a * -1;
    if (node.function == Function::add) result = *a + *b;
    if (node.function == Function::sub) result = *a - *b;
    if (node.function == Function::mul && a->terms.empty()) result = *b * a->constant;
    if (node.function == Function::mul && b->terms.empty()) result = *a * b->constant;
  }
  if (!result) return std::nullopt;
  const IndexAlgebra::Range range = algebra_.range(*result);
  return std::max(magnitude(range.low), magnitude(range.high)) < kLargestPosition ? result : std::nullopt;
}

/// 1 or -1 if `index` is a constant plus or minus the diagonal, and otherwise 0.
int MaskAnalysis::direction_of(const Index& index) const {
  if (query_.terms.empty() || key_.terms.empty()) return 0;
  return index.terms == (key_ - query_).terms ? 1 : index.terms == (query_ - key_).terms ? -1 : 0;
}

void MaskAnalysis::note_cut(const Size& diagonal) {
  if (cuts_.size() < kMaxMaskCuts && std::ranges::count(cuts_, diagonal) == 0) cuts_.push_back(diagonal);
}

}  // namespace reprise::compiler
