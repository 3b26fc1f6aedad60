#include "ir/program.hpp"

namespace reprise::ir {

std::string_view name_of(Op op) {
  switch (op) {
    case Op::input: return "input";
    case Op::constant: return "constant";
    case Op::iota: return "iota";
    case Op::size: return "size";
    case Op::map: return "map";
    case Op::view: return "view";
    case Op::pad: return "pad";
    case Op::concat: return "concat";
    case Op::gather: return "gather";
    case Op::update: return "update";
    case Op::reduce: return "reduce";
    case Op::contract: return "contract";
    case Op::kept: return "kept";
    case Op::library_op: return "routine";
    case Op::scores: return "scores";
    case Op::attention: return "attention";
  }
  return "unknown";
}

std::string_view name_of(Function function) {
  switch (function) {
    case Function::copy: return "copy";
    case Function::cast: return "cast";
    case Function::bit_cast: return "bit_cast";
    case Function::neg: return "neg";
    case Function::abs: return "abs";
    case Function::sign: return "sign";
    case Function::bit_not: return "bit_not";
    case Function::floor: return "floor";
    case Function::ceil: return "ceil";
    case Function::round: return "round";
    case Function::sqrt: return "sqrt";
    case Function::pow_half: return "pow_half";
    case Function::exp: return "exp";
    case Function::expm1: return "expm1";
    case Function::log: return "log";
    case Function::log1p: return "log1p";
    case Function::erf: return "erf";
    case Function::sigmoid: return "sigmoid";
    case Function::softplus: return "softplus";
    case Function::mish: return "mish";
    case Function::gelu: return "gelu";
    case Function::gelu_tanh: return "gelu_tanh";
    case Function::swish: return "swish";
    case Function::atan2: return "atan2";
    case Function::sin: return "sin";
    case Function::cos: return "cos";
    case Function::tan: return "tan";
    case Function::asin: return "asin";
    case Function::acos: return "acos";
    case Function::atan: return "atan";
    case Function::sinh: return "sinh";
    case Function::cosh: return "cosh";
    case Function::tanh: return "tanh";
    case Function::asinh: return "asinh";
    case Function::acosh: return "acosh";
    case Function::atanh: return "atanh";
    case Function::is_nan: return "is_nan";
    case Function::add: return "add";
    case Function::sub: return "sub";
    case Function::mul: return "mul";
    case Function::fused_mul: return "fused_mul";
    case Function::div: return "div";
    case Function::rem: return "rem";
    case Function::pow: return "pow";
    case Function::min: return "min";
    case Function::max: return "max";
    case Function::bit_and: return "bit_and";
    case Function::bit_or: return "bit_or";
    case Function::bit_xor: return "bit_xor";
    case Function::shift_left: return "shift_left";
    case Function::shift_right: return "shift_right";
    case Function::equal: return "equal";
    case Function::less: return "less";
    case Function::less_equal: return "less_equal";
    case Function::select: return "select";
  }
  return "unknown";
}

}  // namespace reprise::ir
