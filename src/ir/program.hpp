#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/hash.hpp"
#include "reprise/tensor.hpp"

/// The primitives that every operator is lowered to. Shapes are plain integers, and every value is dense and row-major
/// in meaning, whether or not it is ever stored.
namespace reprise::ir {

/// Names a node of a Program, and its one result.
struct Value {
  std::int32_t id = -1;
  auto operator<=>(const Value&) const = default;
};

enum class Op : std::uint8_t {
  input,     ///< The program's input number `index`.
  constant,  ///< `data`.
  iota,      ///< 0, 1, 2, ... as int64, of rank 1.
  map,       ///< `function` of the operands' elements; all have the result's shape.
  view,      ///< result[i...] = element `offset + sum(i * strides)` of the operand, counted in row-major order.
  pad,       ///< Operand 0 placed at `before` in the result's shape; the rest is operand 1, a scalar.
  concat,    ///< The operands joined along `axis`.
  gather,    ///< ONNX's Gather along `axis`, with int64 indices. Negative ones wrap; out of range is a run's error.
  reduce,    ///< `function` (add, mul, min or max) folded over the last axis, which is dropped.
  contract,  ///< [B, M, K] and [B, N, K] give [B, M, N]: the sum of products over K.
  kept,      ///< Its constant operand, which stays on the device as it is: nothing that is made from it is folded.
  routine,   ///< `routine` of the operands, with `parameters`.
  // Only the compiler makes the two below.
  scores,    ///< Stands for the [B, M, N] contraction of queries and keys, inside operand 3 of an attention.
  attention  ///< Queries [B, M, D], keys [B, N, D], values [B, E, N] and logits [B, M, N], a map of `scores`, give
             ///< [B, M, E]: the contraction of the logits' softmax with the values.
};

/// float16 and bfloat16 are computed in float32. They are rounded by `cast`, when stored, and where Node::is_rounded
/// says. Integers wrap.
enum class Function : std::uint8_t {
  copy,
  cast,  ///< To the node's type. Float to integer truncates and saturates, and NaN gives 0; to bool is `!= 0`.
  neg,
  abs,
  sign,
  bit_not,  ///< Logical on bool, like the other bit_ functions.
  // Floats only, from here to is_nan.
  floor,
  ceil,
  round,  ///< Ties to even.
  sqrt,
  pow_half,  ///< pow(x, 0.5), which differs from sqrt at -0 and at minus infinity.
  exp,
  expm1,
  log,
  log1p,
  erf,
  sigmoid,
  softplus,
  mish,
  gelu,
  gelu_tanh,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  is_nan,
  // Two operands of one type.
  add,
  sub,
  mul,
  fused_mul,  ///< A product of floats that the `add` reading it, map or reduction, may take unrounded: an FMA.
  div,        ///< Integers truncate; by zero gives 0.
  rem,        ///< Has the dividend's sign, as C's % and fmod; integer by zero gives 0.
  pow,        ///< Exact for integers, where a negative exponent gives 0 unless the base is 1 or -1.
  min,        ///< NaN wins, as in max.
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< Unsigned only; by the width or more gives 0, as does shift_right.
  shift_right,
  equal,
  less,
  less_equal,
  swish,   ///< a * sigmoid(a * b), of floats.
  atan2,   ///< Of floats.
  select,  ///< bool ? operand 1 : operand 2.
};

constexpr bool takes_only_floats(Function function) {
  using enum Function;
  return (function >= floor && function <= is_nan) || function == fused_mul || function == swish || function == atan2;
}

std::string_view name_of(Op op);
std::string_view name_of(Function function);

struct Routine;

struct Node {
  Op op = Op::constant;
  ElementType type = ElementType::float32;
  Shape shape;
  std::vector<Value> operands;

  Function function = Function::copy;
  std::int64_t axis = 0;
  std::int64_t index = 0;
  std::int64_t offset = 0;
  Shape strides;
  Shape before;
  const Routine* routine = nullptr;
  std::vector<std::int64_t> parameters;
  std::optional<Tensor> data;
  Digest identity;               ///< Of a constant: stands for `data`.
  bool zero_empty_rows = false;  ///< Of an attention: a row whose softmax is NaN has weights of zero.

  // Set by the compiler's settle_precision, so that every kernel that computes this value gets the same bits.
  bool is_rounded = false;  ///< Its readers see it rounded to its half type.
  bool is_quick = false;    ///< Its function may be an approximation, a few float32 ULP off.

  // Set by the Builder.
  std::int64_t size = 0;     ///< The number of elements.
  bool is_constant = false;  ///< Depends on no input, and on nothing that is kept.
  Digest key;                ///< Equal for the same computation, also in another program of the same model.
  std::vector<int> origins;  ///< The source model's nodes that this stands for.
};

/// Whether each of its elements is an element of an operand, up to the sign. Such a node has no rounding of its own.
inline bool only_selects(const Node& node) {
  using enum Function;
  if (node.op != Op::map && node.op != Op::reduce)
    return node.op == Op::view || node.op == Op::pad || node.op == Op::concat || node.op == Op::gather;
  const Function function = node.function;
  return function == copy || function == neg || function == abs || function == min || function == max ||
         function == select;
}

/// Operands come before their users.
struct Program {
  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;

  const Node& operator[](Value value) const { return nodes[value.id]; }
};

/// The first value below `value` that is no view.
inline Value under_views(const Program& program, Value value) {
  while (program[value].op == Op::view) value = program[value].operands[0];
  return value;
}

}  // namespace reprise::ir
