// Quantised operands are (codes - zero) * scale. If the zero points and scales do not vary along K, then
//
//   sum((a - za) * sa * (b - zb) * sb) = (sum(a * b) - za * sum(b) - zb * (sum(a) - K * za)) * sa * sb
//
// and the first sum is an int8 GEMM. Every vendor's instruction takes int8, so uint8 codes have 128 subtracted.
#include <algorithm>
#include <map>

#include "compiler/passes/passes.hpp"
#include "core/element_type.hpp"
#include "ir/evaluator.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

// A float matmul of a longer K could overflow int32, where an integer one is meant to wrap.
constexpr std::int64_t kMostExactDepth = ((std::int64_t{1} << 31) - 1) / (std::int64_t{255} * 255);
constexpr int kMostStepsToCodes = 32;

bool is_code(ElementType type) { return type == ElementType::int8 || type == ElementType::uint8; }

/// A value in parts, each of which has the value's shape.
struct Quantised {
  Value codes;  ///< As int8, like `zero`.
  Value zero;
  std::optional<Value> scale;
  ElementType given;        ///< The type of the model's codes.
  bool is_centred = false;  ///< The model has subtracted a zero point, or padded.
};

class CodeMultiplier {
 public:
  explicit CodeMultiplier(Rewriter& rewriter) : rewriter_{rewriter} {}

  void run() {
    bool has_any = false;
    for (const ir::Node& node : program_.nodes) {
      if (node.op != Op::contract || node.is_constant) continue;
      const auto [a, b] = std::pair{codes_of(node.operands[0]), codes_of(node.operands[1])};
      if (!a || !b) continue;
      has_any = true;
      multiplied_.insert({{*a, *a}, {*b, *b}});
    }
    if (has_any) rewriter_.apply([&](Value value) { return rewrite(value); });
  }

 private:
  std::optional<Value> rewrite(Value value) {
    const ir::Node& node = program_[value];
    if (node.op == Op::contract) return multiply(node);
    const auto entry = multiplied_.find(value);
    if (entry == multiplied_.end()) return std::nullopt;
    const bool is_computed = node.op != Op::input && node.op != Op::kept;
    if (node.type == ElementType::int8 || !is_computed) return std::nullopt;
    // All readers take the signed codes, so that the kernel that makes them stores only those.
    entry->second = as_signed(builder_.rebuild(node, rewriter_.operands(value)));
    return flip_top_bit(builder_.cast(entry->second, ElementType::uint8));
  }

  /// Whether the node can lie between an operand and its codes, which are then under its first operand.
  static bool leads_to_codes(const ir::Node& node) {
    if (node.op == Op::view) return true;
    if (is_code(node.type)) return false;
    if (node.op != Op::map) return node.op == Op::pad;
    const bool is_int32 = node.type == ElementType::int32;
    if (!is_int32 && node.type != ElementType::float32 && !is_half(node.type)) return false;
    return node.function == Function::copy || node.function == Function::cast ||
           node.function == (is_int32 ? Function::sub : Function::mul);
  }

  std::optional<Value> codes_of(Value value) const {
    if (is_code(program_[value].type)) return std::nullopt;
    for (int step = 0; step < kMostStepsToCodes && leads_to_codes(program_[value]); ++step)
      value = program_[value].operands[0];
    const ir::Node& node = program_[value];
    return is_code(node.type) && node.op != Op::view ? std::optional{value} : std::nullopt;
  }

  Value flip_top_bit(Value x) { return builder_.map(Function::bit_xor, {x, builder_.scalar(ElementType::uint8, 128)}); }
  Value as_signed(Value x) {
    return builder_.type(x) == ElementType::int8 ? x : builder_.cast(flip_top_bit(x), ElementType::int8);
  }

  /// The new value for `old`. Weights need not be kept from folding, since they are not dequantised any more.
  Value unkept(Value old, int steps = kMostStepsToCodes) {
    const ir::Node& node = program_[old];
    if (node.op == Op::kept) return node.operands[0];
    const bool passes_on = node.op == Op::view || (node.op == Op::map && node.function == Function::cast);
    if (!passes_on || steps == 0 || node.is_constant) return rewriter_(old);
    return builder_.rebuild(node, {unkept(node.operands[0], steps - 1)});
  }

  /// The one element of `x`, if all are known to be equal. A long constant is not looked at.
  std::optional<Value> only_element(Value x) {
    constexpr std::int64_t kMostCompared = 1 << 18;
    const Value source = under_views(program_, x);
    const ir::Node& node = program_[source];
    if (node.size == 1) return builder_.reshape(source, {});
    if (!node.is_constant || node.size.fixed() > kMostCompared) return std::nullopt;
    const Tensor tensor = ir::Evaluator{program_}.evaluate(source);
    const std::span<const std::int8_t> all = tensor.values<std::int8_t>();
    if (std::ranges::count(all, all[0]) != std::ssize(all)) return std::nullopt;
    return builder_.scalar(ElementType::int8, all[0]);
  }

  bool is_zero(Value x) const {
    const Value source = under_views(program_, x);
    if (!program_[source].is_constant || program_[source].size != 1) return false;
    const Tensor scalar = ir::Evaluator{program_}.evaluate(source);
    return std::ranges::all_of(scalar.bytes(), [](std::byte b) { return b == std::byte{0}; });
  }

  /// One slice of `x`, if it is the same all along `axis`.
  std::optional<Value> constant_along(Value x, std::int64_t axis) {
    const ir::Node& node = program_[x];
    const bool repeats = node.shape[axis] == 1 || program_[under_views(program_, x)].size == 1 ||
                         (node.op == Op::view && node.strides[axis] == 0);
    return repeats ? std::optional{builder_.slice(x, axis, 0, 1)} : std::nullopt;
  }

  /// Takes apart a value for which codes_of() has an answer.
  std::optional<Quantised> split(Value value) {
    const ir::Node& node = program_[value];
    if (!leads_to_codes(node)) {
      const auto made = multiplied_.find(value);
      const Value codes = made != multiplied_.end() && made->second != value ? made->second : as_signed(unkept(value));
      const Value zero = builder_.full(ElementType::int8, node.shape, node.type == ElementType::int8 ? 0 : -128);
      return Quantised{codes, zero, std::nullopt, node.type};
    }
    std::optional<Quantised> x = split(node.operands[0]);
    if (!x) return std::nullopt;
    if (node.op == Op::pad) return padded(*x, node);
    if (node.op == Op::view) {
      x->codes = builder_.rebuild(node, {x->codes});
      x->zero = builder_.rebuild(node, {x->zero});
      if (x->scale) x->scale = builder_.rebuild(node, {*x->scale});
    } else if (node.function == Function::sub) {
      return centred(*x, node.operands[1]);
    } else if (node.function == Function::mul) {
      const Value factor = builder_.cast(unkept(node.operands[1]), ElementType::float32);
      x->scale = x->scale ? builder_.map(Function::mul, {*x->scale, factor}) : factor;
    } else if (x->scale && !is_float(node.type)) {
      return std::nullopt;
    }
    return x;
  }

  std::optional<Quantised> centred(Quantised x, Value zero_point) {
    const ir::Node& cast = program_[under_views(program_, zero_point)];
    const bool is_plain = cast.op == Op::map && cast.function == Function::cast &&
                          program_[cast.operands[0]].type == x.given && codes_of(zero_point);
    const std::optional<Quantised> zero = is_plain && !x.is_centred ? split(zero_point) : std::nullopt;
    if (!zero) return std::nullopt;
    const std::optional<Value> one = only_element(zero->codes);
    x.zero = one ? builder_.broadcast(*one, builder_.shape(x.codes)) : zero->codes;
    x.is_centred = true;
    return x;
  }

  /// Zeros around a value are zero points around its codes.
  std::optional<Quantised> padded(Quantised x, const ir::Node& pad) {
    const std::optional<Value> fill = only_element(x.zero);
    if (!fill || !is_zero(pad.operands[1])) return std::nullopt;
    Sizes after = pad.shape;
    for (std::int64_t axis = 0; axis < std::ssize(after); ++axis) {
      const Size extent = builder_[x.codes].shape[axis];
      after[axis] -= pad.before[axis] + extent;
      if (!x.scale || extent == pad.shape[axis]) continue;
      x.scale = constant_along(*x.scale, axis);
      if (!x.scale) return std::nullopt;
    }
    x.codes = builder_.pad(x.codes, pad.before, after, *fill);
    x.zero = builder_.broadcast(*fill, pad.shape);
    if (x.scale) x.scale = builder_.broadcast(*x.scale, pad.shape);
    x.is_centred = true;
    return x;
  }

  /// A matmul's operand, with one zero point and one scale for each row.
  std::optional<Quantised> operand(Value value) {
    std::optional<Quantised> x = split(value);
    if (!x) return std::nullopt;
    const std::optional<Value> zero = constant_along(x->zero, 2);
    const std::optional<Value> scale = x->scale ? constant_along(*x->scale, 2) : std::nullopt;
    if (!zero || (x->scale && !scale)) return std::nullopt;
    return Quantised{x->codes, *zero, scale, x->given};
  }

  Value widened(Value x) { return builder_.cast(x, ElementType::int32); }
  Value across(Value rows) { return builder_.transpose(rows, {0, 2, 1}); }

  Value row_sums(Value codes) {
    if (!builder_[codes].is_constant) return builder_.reduce(Function::add, widened(codes), {2}, true);
    // The host multiplies bytes without making a wide copy of the weights.
    const Sizes shape = builder_.shape(codes);
    return builder_.contract(codes, builder_.full(ElementType::int8, {shape[0], 1, shape[2]}, 1));
  }

  std::optional<Value> multiply(const ir::Node& node) {
    const Size k = program_[node.operands[0]].shape[2];
    if (!codes_of(node.operands[0]) || !codes_of(node.operands[1]) ||
        (is_float(node.type) && k.most() > kMostExactDepth)) {
      return std::nullopt;
    }
    const std::optional<Quantised> a = operand(node.operands[0]);
    const std::optional<Quantised> b = operand(node.operands[1]);
    if (!a || !b) return std::nullopt;
    const auto times = [&](Value x, Value y) { return builder_.map(Function::mul, {x, y}); };
    const auto minus = [&](Value x, Value y) { return builder_.map(Function::sub, {x, y}); };
    // The sums come first, so that the matmul is the last thing that its epilogue reads.
    std::vector<Value> excess;
    if (!is_zero(a->zero)) excess.push_back(times(widened(a->zero), across(row_sums(b->codes))));
    if (!is_zero(b->zero)) {
      const Value sums = minus(row_sums(a->codes), times(widened(a->zero), widened(builder_.size(k))));
      excess.push_back(times(sums, across(widened(b->zero))));
    }
    std::optional<Value> scale = a->scale;
    if (b->scale) scale = scale ? times(*scale, across(*b->scale)) : across(*b->scale);
    Value result = builder_.contract(a->codes, b->codes);
    for (const Value term : excess) result = minus(result, term);
    if (scale) result = builder_.product_term(builder_.cast(result, ElementType::float32), *scale);
    return builder_.cast(result, node.type);
  }

  Rewriter& rewriter_;
  ir::Builder& builder_ = rewriter_.builder();
  const ir::Program& program_ = rewriter_.program();
  /// The old codes that matmuls read. Each leads to itself, or to its signed form once that has been made.
  std::map<Value, Value> multiplied_;
};

}  // namespace

void multiply_codes(Rewriter& rewriter) { CodeMultiplier{rewriter}.run(); }

}  // namespace reprise::compiler
