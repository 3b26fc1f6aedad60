// Decides which float32 values can live in 16 bits. Activations are trusted to fit, as they are in a float16 export.
// What is known to be large or to need its bits stays float32, and so does what is computed from it.
#include "compiler/passes/narrowing.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/element_type.hpp"
#include "ir/host_math.hpp"
#include "ir/host_weights.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// A constant above this could overflow float16 in one addition.
constexpr double kHugeConstant = 0x1p15;
/// Above this, bfloat16 no longer holds every integer, and a product with an activation could overflow float16.
constexpr double kLargeConstant = 0x1p8;
/// A tensor that is all below this would be mostly subnormal in float16.
constexpr double kTinyConstant = 0x1p-10;
/// A larger constant that is not stored, such as a causal mask, is judged by how it is computed.
constexpr std::int64_t kMostEvaluated = 1 << 20;
constexpr std::int64_t kShortSum = 64;
constexpr std::int64_t kOuterProductDepth = 4;

bool is_one_of(const ir::Node& node, std::initializer_list<Function> functions) {
  return node.op == Op::map && std::ranges::count(functions, node.function) != 0;
}

bool is_bounded_by_one(const ir::Node& node) {
  using enum Function;
  return is_one_of(node, {sin, cos, tanh, sigmoid, erf, sign});
}

class WidthChooser {
 public:
  WidthChooser(const ir::Program& program, Narrowing& narrowing) : program_{program}, narrowing_{narrowing} {}

  PerValue<Typing> run() && {
    for (const Value value : values_of(program_)) {
      const ir::Node& node = program_[value];
      is_activation_[value] = holds_activations(node);
      if (!is_measurable(value)) typings_[value] = is_pooled(value) ? Typing{Width::narrow, true} : typing_of(node);
    }
    narrow_what_is_rounded_anyway();
    return std::move(typings_);
  }

 private:
  /// If one reader rounds a plain value, all take the rounded one, so that only that is stored.
  void narrow_what_is_rounded_anyway() {
    PerValue<bool> is_rounded{program_};
    const std::vector<Value> values = values_of(program_);
    for (const Value value : std::views::reverse(values)) {
      const ir::Node& node = program_[value];
      const Typing typing = typings_[value];
      const bool is_moved = !moved_operands(node).empty();
      if (is_rounded[value] && typing.width == Width::plain && node.op == Op::map && !is_moved && is_activation_[value])
        typings_[value] = {Width::narrow, true};
      if (typing.width == Width::narrow && node.op == Op::reduce && typing.is_computed_wide) {
        is_rounded[program_[node.operands[0]].operands[0]] = true;
      } else if ((typing.width == Width::narrow && !typing.is_computed_wide) || (is_rounded[value] && is_moved)) {
        for (const Value operand : node.operands) is_rounded[operand] = program_[operand].type == ElementType::float32;
      }
    }
  }

  /// Whether the value is the mean of a few narrow ones. A norm's mean is not: it is broadcast back to its row.
  bool is_pooled(Value value) const {
    const ir::Node& node = program_[value];
    if (node.type != ElementType::float32 || node.op != Op::map || !is_mean(node)) return false;
    const Value terms = source_of(node.operands[0]).operands[0];
    return typings_[terms].width == Width::narrow && program_[terms].shape.back().most() <= kShortSum &&
           !is_broadcast(value);
  }

  bool is_broadcast(Value value) const {
    return std::ranges::any_of(uses_.users(value), [&](Value user) {
      const ir::Node& node = program_[user];
      const auto repeats = [&](std::size_t axis) { return node.strides[axis] == 0 && node.shape[axis] != 1; };
      return node.op == Op::view &&
             (std::ranges::any_of(std::views::iota(std::size_t{0}, node.shape.size()), repeats) || is_broadcast(user));
    });
  }

  const ir::Node& source_of(Value value) const { return program_[under_views(program_, value)]; }

  bool is_measurable(Value value) const {
    const ir::Node& source = source_of(value);
    return source.op == Op::constant || (source.is_constant && source.size.fixed() <= kMostEvaluated);
  }

  std::optional<double> magnitude_of(Value value) const {
    if (!is_measurable(value)) return std::nullopt;
    return narrowing_.magnitude_of(program_, under_views(program_, value));
  }

  bool is_tiny(Value value) const {
    const double magnitude = magnitude_of(value).value_or(0);
    return magnitude > 0 && magnitude < kTinyConstant;
  }

  /// Constants are measured only when they are asked about.
  Width width_of(Value value) const {
    const std::optional<double> magnitude = magnitude_of(value);
    if (!magnitude) return typings_[value].width;
    if (!is_float(program_[value].type)) return *magnitude > kLargeConstant ? Width::position : Width::plain;
    if (*magnitude > kHugeConstant) return Width::huge;
    return *magnitude > kLargeConstant || is_tiny(value) ? Width::precise : Width::plain;
  }

  Width widest_of(std::span<const Value> values) const {
    Width widest = Width::plain;
    for (const Value value : values) widest = std::max(widest, width_of(value));
    return widest;
  }

  bool has_narrow(std::span<const Value> values) const {
    return std::ranges::any_of(values, [&](Value value) { return typings_[value].width == Width::narrow; });
  }

  /// Whether the value follows from the model's signals, and not only from positions, masks and constants.
  bool holds_activations(const ir::Node& node) const {
    if (node.type == ElementType::boolean || node.is_constant) return false;
    if (node.op == Op::input) return is_float(node.type) || bytes_of(node.type) <= 2;
    if (node.op == Op::kept || (node.op == Op::gather && is_float(node.type))) return true;
    return std::ranges::any_of(node.operands, [&](Value operand) { return is_activation_[operand]; });
  }

  Typing typing_of(const ir::Node& node) const {
    if (node.type != ElementType::float32) return {of_other_type(node)};
    if (const std::span<const Value> moved = moved_operands(node); !moved.empty()) {
      const auto fits = [&](Value each) {
        return typings_[each].width == Width::narrow || ir::reads_constant(program_, each);
      };
      const Width widest = widest_of(moved);
      return {widest == Width::plain && has_narrow(moved) && std::ranges::all_of(moved, fits) ? Width::narrow : widest};
    }
    switch (node.op) {
      case Op::scores: return {Width::logit};
      case Op::kept: return {width_of(node.operands[0])};
      case Op::map: return of_map(node);
      case Op::reduce: return of_reduction(node);
      case Op::contract: return {of_matmul(node, node.operands)};
      case Op::attention: return {of_matmul(node, std::span{node.operands}.first(3))};
      default: return {Width::precise};
    }
  }

  Width of_other_type(const ir::Node& node) const {
    if (is_float(node.type) || node.op == Op::contract) return Width::precise;
    if (node.op == Op::kept || bytes_of(node.type) <= 2) return Width::plain;
    if (const std::span<const Value> moved = moved_operands(node); !moved.empty()) return widest_of(moved);
    if (node.op != Op::map || is_float(program_[node.operands.back()].type)) return Width::position;
    return widest_of(node.operands);
  }

  Width of_matmul(const ir::Node& node, std::span<const Value> operands) const {
    const Width widest = widest_of(operands);
    if (widest >= Width::huge) return Width::huge;
    // A product of depth 1 to 4 makes angles or transforms coordinates, and gains nothing from a matrix unit.
    const bool is_outer = program_[operands[0]].shape[2].most() <= kOuterProductDepth && !has_narrow(operands);
    const bool has_tiny = std::ranges::any_of(operands, [&](Value operand) { return is_tiny(operand); });
    return widest == Width::position || is_outer || has_tiny || node.is_constant ? Width::precise : Width::narrow;
  }

  Typing of_reduction(const ir::Node& node) const {
    const Value operand = node.operands[0];
    const Width width = width_of(operand);
    if (node.function == Function::min || node.function == Function::max) return {width};
    if (width >= Width::position) return {width};
    const ir::Node& terms = program_[operand];
    // A sum of products with weights is a matmul by another name, such as a depthwise convolution.
    if (is_one_of(terms, {Function::fused_mul}) && width <= Width::plain &&
        ir::reads_constant(program_, terms.operands[1]))
      return {Width::narrow, true};
    return {node.function == Function::add && terms.shape.back().most() <= kShortSum ? Width::precise : Width::huge};
  }

  /// Whether the map's result may be far larger than its operands.
  bool magnifies(const ir::Node& node) const {
    using enum Function;
    const Value first = node.operands.front();
    const Value last = node.operands.back();
    if (is_one_of(node, {exp, sinh, cosh, pow}) || (is_one_of(node, {mul, fused_mul}) && first == last))
      return !is_bounded_by_one(source_of(first));
    if (is_one_of(node, {mul, fused_mul}))
      return magnitude_of(first).value_or(0) > kLargeConstant || magnitude_of(last).value_or(0) > kLargeConstant;
    return is_one_of(node, {div}) && magnitude_of(last).value_or(1) < 1 / kLargeConstant;
  }

  /// Whether the value is computed from the signals, and is no ordinary activation, such as a sum or a deviation.
  bool is_statistic(Value value) const { return is_activation_[value] && width_of(value) >= Width::precise; }

  /// Whether the map divides by a statistic, as a norm and a softmax do, which brings a huge value back.
  bool normalizes(const ir::Node& node) const {
    if (is_one_of(node, {Function::div})) return is_statistic(node.operands[1]);
    return is_one_of(node, {Function::mul}) && std::ranges::any_of(node.operands, [&](Value operand) {
             const ir::Node& inverse = source_of(operand);
             return is_one_of(inverse, {Function::div}) && ir::reads_constant(program_, inverse.operands[0]) &&
                    is_one_of(source_of(inverse.operands[1]), {Function::sqrt, Function::pow_half});
           });
  }

  bool is_mean(const ir::Node& node) const {
    const ir::Node& sum = source_of(node.operands[0]);
    return is_one_of(node, {Function::div}) && sum.op == Op::reduce && sum.function == Function::add &&
           width_of(sum.operands[0]) <= Width::precise && !magnifies(node);
  }

  Typing of_map(const ir::Node& node) const {
    using enum Function;
    const std::span<const Value> operands = std::span{node.operands}.subspan(node.function == select ? 1 : 0);
    const Width widest = widest_of(operands);
    const bool reads_narrow = has_narrow(operands);
    if (widest == Width::logit) return {widest};
    if (is_bounded_by_one(node) || is_one_of(node, {log, log1p, atan}))
      return {reads_narrow ? Width::narrow : Width::plain};
    if (magnifies(node)) return {Width::huge};
    const bool is_reciprocal = node.function == div && ir::reads_constant(program_, operands[0]);
    if (is_mean(node) || is_reciprocal || node.function == expm1) return {Width::precise};
    if (is_one_of(node, {sqrt, pow_half}) && widest == Width::huge) return {Width::precise};
    if (normalizes(node)) return reads_narrow ? Typing{Width::narrow, true} : Typing{Width::plain};
    if (widest == Width::huge) return {widest};
    if (widest == Width::plain) return {reads_narrow ? Width::narrow : Width::plain};

    // A constant that needs its bits, such as an epsilon, leaves them in the result.
    const auto is_fine_constant = [&](Value each) { return is_measurable(each) && width_of(each) == Width::precise; };
    const auto is_ordinary = [&](Value each) { return is_activation_[each] && width_of(each) <= Width::plain; };
    if (std::ranges::any_of(operands, is_fine_constant) || std::ranges::none_of(operands, is_ordinary))
      return {std::ranges::any_of(operands, [&](Value each) { return is_activation_[each]; }) ? Width::precise
                                                                                              : widest};
    // A product keeps its relative error when it is rounded. A sum, such as x - mean, is left to its readers.
    return reads_narrow && is_one_of(node, {mul, div, select}) ? Typing{Width::narrow, true} : Typing{Width::plain};
  }

  const ir::Program& program_;
  Narrowing& narrowing_;
  Uses uses_{program_};
  PerValue<Typing> typings_{program_};
  PerValue<bool> is_activation_{program_};
};

}  // namespace

double Narrowing::magnitude_of(const ir::Program& program, Value constant) {
  const std::scoped_lock lock{mutex_};
  const Digest& key = program[constant].key;
  if (const auto known = magnitudes_.find(key); known != magnitudes_.end()) return known->second;
  ir::WeightEvaluator evaluator{program};
  const Tensor numbers = ir::host::cast(evaluator.evaluate(constant), ElementType::float32);
  // Compared as integers, which the compiler vectorises.
  constexpr std::int32_t kInfinityBits = 0x7f800000;
  std::int32_t largest = 0;
  for (const float number : numbers.values<float>()) {
    const std::int32_t bits = std::bit_cast<std::int32_t>(number) & 0x7fffffff;
    largest = std::max(largest, bits < kInfinityBits ? bits : 0);
  }
  return magnitudes_[key] = std::bit_cast<float>(largest);
}

std::span<const Value> moved_operands(const ir::Node& node) {
  if (node.op == Op::view || node.op == Op::pad || node.op == Op::concat) return node.operands;
  const bool takes_first = node.op == Op::gather || (node.op == Op::map && node.function == Function::copy);
  return std::span{node.operands}.first(takes_first ? 1 : 0);
}

PerValue<Typing> choose_widths(const ir::Program& program, Narrowing& narrowing) {
  return WidthChooser{program, narrowing}.run();
}

}  // namespace reprise::compiler
