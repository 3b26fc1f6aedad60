// Random numbers as hashes of a key and a position, so that they fuse like any other map.
#include <bit>
#include <numbers>

#include "lowering/engine.hpp"
#include "ops/common/indexing.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr word(const Call& call, std::uint64_t bits) {
  Tensor tensor{ElementType::uint64, {}};
  tensor.mutable_values<std::uint64_t>()[0] = bits;
  return call.constant(tensor);
}

Expr shifted(Expr x, int count) { return binary(Function::shift_right, x, count); }

/// SplitMix64's output function.
Expr mix(const Call& call, Expr x) {
  x = binary(Function::bit_xor, x, shifted(x, 30)) * word(call, 0xbf58476d1ce4e5b9);
  x = binary(Function::bit_xor, x, shifted(x, 27)) * word(call, 0x94d049bb133111eb);
  return binary(Function::bit_xor, x, shifted(x, 31));
}

/// Random uint64 that differ in every run. With a 'seed' attribute, every session gives the same sequence of runs.
Expr random_bits(const Call& call, const Dims& shape) {
  ir::Builder& builder = call.engine().builder();
  const Expr drawn{builder, call.engine().segmenter().draw()};
  Expr seed = drawn.at(0, 1);
  if (const onnx::Attribute* given = call.find("seed")) {
    const bool is_integer = std::holds_alternative<std::int64_t>(*given);
    seed = word(call, is_integer ? call.integer("seed") : std::bit_cast<std::int64_t>(call.number("seed")));
  }
  const Expr key = mix(call, mix(call, seed) + drawn.at(0, 0));
  const Expr positions = call.iota(element_count(shape)).cast(ElementType::uint64).reshape(shape);
  return mix(call, key + positions * word(call, 0x9e3779b97f4a7c15));
}

/// In [0, 1), with as many bits as `type` holds exactly, so that rounding never gives 1.
Expr uniform(const Call& call, const Dims& shape, ElementType type = ElementType::float32) {
  if (!is_float(type)) invalid("it gives floats, not {}", name_of(type));
  using enum ElementType;
  const int digits = type == float64 ? 53 : type == float32 ? 24 : type == float16 ? 11 : 8;
  const Expr whole = shifted(random_bits(call, shape), 64 - digits).cast(type == float64 ? float64 : float32);
  return whole * (1.0 / static_cast<double>(std::int64_t{1} << digits));
}

Expr random_uniform(const Call& call, const Dims& shape, ElementType type) {
  const double low = call.number("low", 0);
  return (uniform(call, shape, type) * (call.number("high", 1) - low) + low).cast(type);
}

/// Uses the Box-Muller transform.
Expr random_normal(const Call& call, const Dims& shape, ElementType type) {
  const ElementType wide = is_half(type) ? ElementType::float32 : type;
  const Expr pairs = uniform(call, join({2}, shape), wide);
  const Expr normal =
      sqrt(log(1 - pairs.at(0, 0)) * -2) * (pairs.at(0, 1) * (2 * std::numbers::pi)).apply(Function::cos);
  return (normal * call.number("scale", 1) + call.number("mean", 0)).cast(type);
}

template <auto kDistribution>
Expr of_shape(const Call& call) {
  return kDistribution(call, dims_of(call.integers("shape")), call.type("dtype", ElementType::float32));
}

template <auto kDistribution>
Expr like(const Call& call) {
  return kDistribution(call, call[0].shape(), call.type("dtype", call[0].type()));
}

Expr bernoulli(const Call& call) {
  const Expr chance = call[0].wide();
  return (uniform(call, chance.shape(), chance.type()) < chance).cast(call.type("dtype", call[0].type()));
}

/// The Gumbel-max trick: the argmax of the logits plus Gumbel noise is a sample from their softmax.
Expr multinomial(const Call& call) {
  const Expr logits = call.ranked(0, 2).wide().unsqueeze(1);
  const Dims shape{logits.extent(0), call.count("sample_size", 1), logits.extent(2)};
  const Expr noisy = logits - log(-log(max(uniform(call, shape, logits.type()), 0x1p-25)));
  return position_of(Function::max, noisy, 2).at(2, 0).cast(call.type("dtype", ElementType::int32));
}

Results dropout(const Call& call) {
  const Expr x = call[0];
  if (!call.has(2) || call.known_integer(call[2]) == 0)
    return {x, call.full(call.opset() < 10 ? x.type() : ElementType::boolean, x.shape(), 1)};
  const Expr ratio = call.has(1) ? call[1].reshape({}).cast(x.wide().type()) : x.wide().scalar(0.5);
  const Expr kept = uniform(call, x.shape(), ratio.type()) >= ratio;
  return {select(kept, x.wide() / (1 - ratio), 0).cast(x.type()), kept};
}

}  // namespace

Family random_operators() {
  static constexpr Operator kOperators[] = {
      {"Bernoulli", 15, kFloats, 1, bernoulli},
      {"Dropout", 7, kFloats, 3, dropout},
      {"Multinomial", 7, kFloats, 1, multinomial},
      {"RandomNormal", 1, kFloats, 0, of_shape<random_normal>},
      {"RandomNormalLike", 1, kFloats, 1, like<random_normal>},
      {"RandomUniform", 1, kFloats, 0, of_shape<random_uniform>},
      {"RandomUniformLike", 1, kFloats, 1, like<random_uniform>},
  };
  return kOperators;
}

}  // namespace reprise::ops
