#pragma once

#include <random>

#include "core/element_type.hpp"
#include "ir/builder.hpp"

namespace reprise::testing {

/// A builder with seeded data, and the compound operators that exporters write out.
class Programs : public ir::Builder {
 public:
  using Value = ir::Value;
  using Function = ir::Function;

  explicit Programs(unsigned seed = 1) : generator_{seed} {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(generator_() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// Multiples of `step` from `low * step` to `high * step`. With few bits each, their sums of products are exact.
  Tensor random(ElementType type, const Shape& shape, int low = -4, int high = 4, float step = 1) {
    Tensor tensor{type, shape};
    visit_type(type, [&]<class T>(std::type_identity<T>) {
      for (T& element : tensor.mutable_values<T>()) {
        const std::int64_t drawn = between(low, high);
        if constexpr (std::is_integral_v<T>) {
          element = static_cast<T>(drawn);
        } else {
          element = static_cast<T>(static_cast<float>(drawn) * step);
        }
      }
    });
    return tensor;
  }

  Value given(const Tensor& data) {
    inputs.push_back(data);
    return input(data.type(), data.shape());
  }
  Value given(ElementType type, const Shape& shape, float step = 1) { return given(random(type, shape, -4, 4, step)); }
  Value fixed(ElementType type, const Shape& shape, float step = 1) {
    return constant(random(type, shape, -4, 4, step));
  }

  Value softmax(Value x, std::int64_t axis) {
    const Value powers = map(Function::exp, {map(Function::sub, {x, reduce(Function::max, x, {axis}, true)})});
    return map(Function::div, {powers, reduce(Function::add, powers, {axis}, true)});
  }
  Value mean(Value x, std::int64_t axis) {
    const Value count = scalar(type(x), static_cast<double>(shape(x)[axis]));
    return map(Function::div, {reduce(Function::add, x, {axis}, true), count});
  }
  Value layer_norm(Value x, std::int64_t axis) {
    const Value centred = map(Function::sub, {x, mean(x, axis)});
    const Value variance =
        map(Function::add, {mean(map(Function::mul, {centred, centred}), axis), scalar(type(x), 1e-3)});
    return map(Function::div, {centred, map(Function::sqrt, {variance})});
  }
  /// [B, M, K] to [B, M, width], with a bias.
  Value linear(Value x, std::int64_t width, float step = 1) {
    const Shape in = shape(x);
    const Value product = contract(reshape(x, {1, in[0] * in[1], in[2]}), fixed(type(x), {1, width, in[2]}, step));
    return map(Function::add, {reshape(product, {in[0], in[1], width}), fixed(type(x), {width}, step)});
  }
  /// Values are [B, N, E]. `mask` is added to the scores.
  Value attention(Value queries, Value keys, Value values, Value mask) {
    const Value scores = map(Function::mul, {contract(queries, keys), scalar(type(keys), 0.25)});
    return contract(softmax(map(Function::add, {scores, mask}), 2), transpose(values, {0, 2, 1}));
  }
  /// One layer of an encoder over [1, tokens, width].
  Value encoder(Value x, std::int64_t heads, Value mask) {
    const Shape whole = shape(x);
    const auto split = [&] {
      return transpose(reshape(linear(x, whole[2], 0x1p-5F), {whole[1], heads, whole[2] / heads}), {1, 0, 2});
    };
    const Value queries = split();
    const Value keys = split();
    const Value joined = reshape(transpose(attention(queries, keys, split(), mask), {1, 0, 2}), whole);
    x = layer_norm(map(Function::add, {linear(joined, whole[2], 0x1p-5F), x}), 2);
    return layer_norm(
        map(Function::add, {linear(map(Function::tanh, {linear(x, 2 * whole[2], 0x1p-5F)}), whole[2], 0x1p-5F), x}), 2);
  }

  ir::Program with_outputs(std::vector<Value> outputs) const { return ir::Builder{*this}.finish(std::move(outputs)); }

  std::vector<Tensor> inputs;

 private:
  std::mt19937 generator_;
};

}  // namespace reprise::testing
