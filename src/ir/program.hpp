#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/hash.hpp"
#include "ir/size.hpp"
#include "reprise/tensor.hpp"

/// The intermediate representation: the primitives that every operator is lowered to. Shapes are Sizes, which
/// may hold symbols. Every value is defined as a dense row-major tensor, even if fusion means that it is never stored.
/// A value that is not empty in one run of a plan is not empty in any.
namespace reprise::ir {

/// Refers to a node of a Program. Each node has one result, so this refers to that result too.
struct Value {
  std::int32_t id = -1;
  auto operator<=>(const Value&) const = default;
};

enum class Op : std::uint8_t {
  input,       ///< The program's input number `index`.
  constant,    ///< The tensor `data`.
  iota,        ///< 0, 1, 2, ... as int64, of rank 1.
  size,        ///< The value of `offset`, which is not fixed, as an int64 scalar.
  map,         ///< Elementwise: applies `function`. Every operand has the result's shape.
  view,        ///< result[i...] = element `offset + sum(i * strides)` of the operand, counted in row-major order.
  pad,         ///< Operand 0 placed at `before` in the result's shape; the rest is operand 1, a scalar.
  concat,      ///< The operands joined along `axis`.
  gather,      ///< ONNX's Gather along `axis`, by int64 indices. Negative ones wrap; one out of range fails the run.
  update,      ///< Operand 0 with some rows along `axis` replaced by those of operand 1: see Builder::update.
  reduce,      ///< Reduces the last axis with `function` (add, mul, min or max), and drops that axis.
  contract,    ///< Batched matmul with the second operand transposed: [B, M, K] and [B, N, K] give [B, M, N].
  kept,        ///< Its constant operand, as a barrier to constant folding: packed weights stay packed on the device.
  library_op,  ///< Applies `library_op` to the operands, with `parameters`.
  // Only the compiler creates the two below, when it fuses attention.
  scores,    ///< A placeholder for the [B, M, N] matmul of queries and keys, inside operand 3 of an attention.
  attention  ///< softmax(logits) times values, as [B, M, E]. The operands are queries [B, M, D], keys [B, N, D],
             ///< values [B, E, N] and logits [B, M, N], which are an elementwise function of `scores`.
};

/// What an Op::update gives after its new rows. Its Node::index holds this.
enum class Tail : std::uint8_t {
  kept,    ///< The rows of operand 0.
  unused,  ///< Zeros. Where the result shares the memory of operand 0, they may be anything.
};

/// The elementwise functions. float16 and bfloat16 are computed in float32, and rounded in three places: by `cast`,
/// when stored, and where Node::is_rounded is set. Integer overflow wraps.
enum class Function : std::uint8_t {
  copy,
  cast,      ///< To the node's type. Float to integer truncates and saturates, and NaN gives 0; to bool is `!= 0`.
  bit_cast,  ///< The same bits as the node's type: from float32 to uint32, or back.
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
  fused_mul,  ///< A float multiplication that may be fused, unrounded, into the add or sum that reads it: an FMA.
  div,        ///< Integer division truncates, and gives 0 for a zero divisor.
  rem,        ///< Takes the dividend's sign, like C's % and fmod. A zero integer divisor gives 0.
  pow,        ///< Exact for integers, where a negative exponent gives 0 unless the base is 1 or -1.
  min,        ///< min and max return NaN if either operand is NaN.
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< Shifts take unsigned types only. Shifting by the type's width or more gives 0.
  shift_right,
  equal,
  less,
  less_equal,
  swish,   ///< a * sigmoid(a * b), of floats.
  atan2,   ///< Floats only.
  select,  ///< bool ? operand 1 : operand 2.
};

constexpr bool takes_only_floats(Function function) {
  using enum Function;
  return (function >= floor && function <= is_nan) || function == fused_mul || function == swish || function == atan2;
}

std::string_view name_of(Op op);
std::string_view name_of(Function function);

struct LibraryOp;

/// One operation. `op` decides which of the fields after `operands` apply.
struct Node {
  Op op = Op::constant;
  ElementType type = ElementType::float32;
  Sizes shape;
  std::vector<Value> operands;

  Function function = Function::copy;
  std::int64_t axis = 0;
  std::int64_t index = 0;
  Size offset;
  Sizes strides;
  Sizes before;
  const LibraryOp* library_op = nullptr;
  Sizes parameters;
  std::optional<Tensor> data;
  Digest identity;               ///< For a constant: a hash that identifies `data`.
  bool zero_empty_rows = false;  ///< For an attention: a row whose softmax would be NaN gets weights of zero.

  // Set by the compiler's settle_precision, so that every kernel that computes this value gets the same bits.
  bool is_rounded = false;  ///< The result is rounded to its 16-bit float type before anything reads it.
  bool is_quick = false;    ///< The function may use a fast approximation, a few float32 ULP off.

  // Set by the Builder.
  Size size;                 ///< The number of elements.
  bool is_constant = false;  ///< Depends on no input, no symbol and no Op::kept node.
  Digest key;                ///< A hash of the computation. It holds across programs of the same model.
  std::vector<int> origins;  ///< The ONNX nodes that this node was lowered from.
};

/// The type of a `contract` of two such operands. That of int8 has exact sums, as matrix instructions give them.
constexpr ElementType contracted_type(ElementType operands) {
  return operands == ElementType::int8 ? ElementType::int32 : operands;
}

/// Whether the node only copies elements of its operands, perhaps changing their sign, and so never rounds.
inline bool only_selects(const Node& node) {
  using enum Function;
  if (node.op != Op::map && node.op != Op::reduce) {
    return node.op == Op::view || node.op == Op::pad || node.op == Op::concat || node.op == Op::gather ||
           node.op == Op::update;
  }
  const Function function = node.function;
  return function == copy || function == neg || function == abs || function == min || function == max ||
         function == select;
}

/// A dataflow graph, in topological order: operands come before their users.
struct Program {
  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;

  const Node& operator[](Value value) const { return nodes[value.id]; }
};

/// Follows a chain of views from `value` to the first value that is not a view.
inline Value under_views(const Program& program, Value value) {
  while (program[value].op == Op::view) value = program[value].operands[0];
  return value;
}

/// Whether the value is a constant, or a view of one. A bias that is broadcast to a symbolic shape is not constant.
inline bool reads_constant(const Program& program, Value value) {
  return program[under_views(program, value)].is_constant;
}

}  // namespace reprise::ir
