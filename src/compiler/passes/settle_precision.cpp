// Kernels keep half types in float32 registers, and may compute one value in several places. What those places must
// agree on is decided here, for the whole program and before fusion.
#include <algorithm>
#include <ranges>

#include "compiler/passes/passes.hpp"
#include "compiler/schedule/tiling.hpp"
#include "core/element_type.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

bool is_map(const ir::Node& node, std::initializer_list<Function> functions) {
  return node.op == Op::map && std::ranges::count(functions, node.function) > 0;
}

bool is_extreme(const ir::Node& node) {
  return (node.op == Op::map || node.op == Op::reduce) &&
         (node.function == Function::min || node.function == Function::max);
}

/// Whether the last bit of a float operand can change the result by a whole step: a comparison, a sort, a Floor.
bool is_test(const ir::Node& node) {
  return !is_float(node.type) ||
         is_map(node, {Function::floor, Function::ceil, Function::round, Function::sign, Function::rem});
}

/// How a value is used, directly or through nodes that only select it.
struct Readers {
  bool need_rounding = false;
  bool store = false;     ///< A copy is, or may be, stored in the half type.
  bool subtract = false;  ///< A `sub` reads the bits beyond the half type.
  bool compute = false;   ///< Other arithmetic does.

  bool read_wide() const { return subtract || compute; }

  /// A value that is both stored and read in float32 would have two different values, so it must be rounded.
  void add(const Readers& other) {
    need_rounding |= other.need_rounding || (store && other.read_wide()) || (read_wide() && other.store);
    store |= other.store;
    subtract |= other.subtract;
    compute |= other.compute;
  }
};

/// Whether a min or max only bounds by a constant, as in Relu and Clip. It then compares no two data values.
bool is_clamp(const ir::Program& program, const ir::Node& extreme) {
  return extreme.op == Op::map && std::ranges::any_of(extreme.operands, [&](Value operand) {
           const ir::Node& source = program[under_views(program, operand)];
           return source.is_constant && source.size == 1;
         });
}

/// How `node` reads its operand `i`, given its own readers.
Readers reading_by(const ir::Program& program, const ir::Node& node, std::size_t i, Readers readers) {
  if (is_test(node)) return {.need_rounding = true};
  if (node.op == Op::contract || (node.op == Op::attention && i < 3)) return {.store = true};
  const bool is_cast = is_map(node, {Function::cast});
  if (is_cast && is_half(node.type)) return {.store = true, .compute = true};
  if (!is_cast && !ir::only_selects(node)) {
    const bool subtracts = is_map(node, {Function::sub});
    return {.subtract = subtracts, .compute = !subtracts};
  }
  if (is_extreme(node) && !is_clamp(program, node)) {
    // A maximum that is read in float32 must match the values it came from. A softmax is exempt: it only subtracts its
    // maximum, and an error in that cancels.
    readers.need_rounding |= is_half(node.type) ? readers.read_wide() : readers.compute;
  }
  readers.store |= is_half(node.type) && node.op != Op::view;
  return readers;
}

void mark_rounded(ir::Program& program, const PerValue<bool>& is_static) {
  PerValue<Readers> readers{program};
  for (const Value output : program.outputs) {
    const bool is_narrow = is_half(program[output].type);
    readers[output] = {.store = is_narrow, .compute = !is_narrow};
  }
  const std::vector<Value> values = values_of(program);
  for (const Value value : std::views::reverse(values)) {
    ir::Node& node = program.nodes[value.id];
    const bool has_excess_bits = is_half(node.type) && !ir::only_selects(node) && !is_map(node, {Function::cast});
    // The host, which computes most constants, rounds after every step.
    node.is_rounded = has_excess_bits && (readers[value].need_rounding || is_static[value]);
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      readers[node.operands[i]].add(reading_by(program, node, i, readers[value]));
  }
}

/// The reasons why a value must not be computed approximately.
struct Accuracy {
  bool is_shown = false;      ///< It reaches a result or a test without passing through a float16.
  bool is_magnified = false;  ///< A small error could cross a step or a domain's edge: sqrt(1 - x / x) must be 0.
};

void mark_quick(ir::Program& program, const PerValue<bool>& is_static, const Target& target) {
  using enum Function;
  PerValue<Accuracy> needs{program};
  for (const Value output : program.outputs) needs[output].is_shown = true;
  const std::vector<Value> values = values_of(program);
  for (const Value value : std::views::reverse(values)) {
    ir::Node& node = program.nodes[value.id];
    const bool is_float16 = node.type == ElementType::float16;
    Accuracy need{needs[value].is_shown && !is_float16, needs[value].is_magnified};
    node.is_quick = node.op == Op::map && (is_float16 || node.type == ElementType::float32) && !is_static[value] &&
                    !need.is_shown && !need.is_magnified;

    const bool is_sum =
        node.op == Op::contract || node.op == Op::attention || (node.op == Op::reduce && !is_extreme(node));
    if (is_sum || (is_float16 && is_map(node, {cast}))) need.is_magnified = false;
    // TF32 keeps as many bits of its operands as float16 does.
    if (node.op == Op::contract && mma_for(target, node.type).is_tf32) need.is_shown = false;
    if (is_test(node) || node.op == Op::library_op || node.type == ElementType::float64) need = {true, true};
    // The sine of a large angle turns a relative error into an absolute one.
    if (is_map(node, {sqrt, pow_half, pow, log, sin, cos, tan, asin, acos, acosh, atanh})) need.is_magnified = true;
    for (const Value operand : node.operands) {
      needs[operand].is_shown |= need.is_shown;
      needs[operand].is_magnified |= need.is_magnified;
    }
  }
}

}  // namespace

ir::Program settle_precision(ir::Program program, const Target& target) {
  const PerValue<bool> is_static = static_values(program);
  mark_rounded(program, is_static);
  mark_quick(program, is_static, target);
  return program;
}

}  // namespace reprise::compiler
