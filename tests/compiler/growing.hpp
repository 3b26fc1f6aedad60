#pragma once

#include "compiler/programs.hpp"

namespace reprise::testing {

/// Small transformers at one length. Weights do not depend on it, and each step has its origin, as a model's nodes do.
class Growing : public Programs {
 public:
  static constexpr std::int64_t kWidth = 32;
  static constexpr std::int64_t kHeads = 2;
  static constexpr std::int64_t kHeadSize = kWidth / kHeads;

  /// Without `has_data` it is quick to build, but not worth running.
  explicit Growing(ElementType type, bool has_data = true) : type_{type}, has_data_{has_data} {}

  std::vector<Value> encode(std::int64_t tokens, int layers) {
    const Value positions = gather(weights({256, kWidth}), iota(tokens), 0);
    Value x = map(Function::add, {data({1, tokens, kWidth}), positions});
    const Value mask = data({tokens});
    for (int layer = 0; layer < layers; ++layer) {
      const Value queries = heads(x);
      const Value keys = heads(x);
      x = attend(x, queries, keys, heads(x), mask);
    }
    return {x};
  }

  /// One token after `past` others. The outputs are the result, and each layer's keys and values.
  std::vector<Value> decode(std::int64_t past, int layers) {
    const Value position = slice(weights({256, kWidth}), 0, past, 1);
    std::vector<Value> outputs{map(Function::add, {data({1, 1, kWidth}), position})};
    const Value distances = cast(map(Function::sub, {iota(past + 1), scalar(ElementType::int64, past)}), type_);
    const Value bias = map(Function::mul, {distances, scalar(type_, 0.125)});
    for (int layer = 0; layer < layers; ++layer) {
      const Value x = outputs[0];
      const Value queries = heads(x);
      for (int i = 0; i < 2; ++i) {
        const Value cached = data({kHeads, past, kHeadSize});
        outputs.push_back(concat({cached, heads(x)}, 1));
      }
      outputs[0] = attend(x, queries, outputs.end()[-2], outputs.back(), bias);
    }
    return outputs;
  }

  /// An unrolled loop over the rows of an input.
  std::vector<Value> recur(std::int64_t steps) {
    const Value rows = data({1, steps, kWidth});
    const Value matrix = weights({1, kWidth, kWidth});
    Value state = data({1, 1, kWidth});
    set_origins({0});
    for (std::int64_t i = 0; i < steps; ++i)
      state = map(Function::tanh, {map(Function::add, {contract(state, matrix), slice(rows, 1, i, 1)})});
    return {state};
  }

 private:
  Value data(const Shape& shape) { return has_data_ ? given(type_, shape, 0.25F) : input(type_, shape); }

  Value weights(const Shape& shape) {
    set_origins({++origin_});
    if (has_data_) return constant(source_.random(type_, shape, -4, 4, 0x1p-5F));
    Tensor distinct{type_, shape};
    distinct.mutable_bytes()[0] = static_cast<std::byte>(origin_);
    return constant(distinct);
  }

  Value project(Value x, std::int64_t width) {
    const Value product = contract(x, weights({1, width, shape(x)[2]}));
    return map(Function::add, {product, weights({width})});
  }

  Value heads(Value x) { return transpose(reshape(project(x, kWidth), {shape(x)[1], kHeads, kHeadSize}), {1, 0, 2}); }

  Value attend(Value x, Value queries, Value keys, Value values, Value mask) {
    set_origins({++origin_});
    const Value joined = reshape(transpose(attention(queries, keys, values, mask), {1, 0, 2}), shape(x));
    x = layer_norm(map(Function::add, {project(joined, kWidth), x}), 2);
    return layer_norm(map(Function::add, {project(map(Function::tanh, {project(x, 2 * kWidth)}), kWidth), x}), 2);
  }

  ElementType type_;
  bool has_data_;
  Programs source_;
  int origin_ = 0;
};

}  // namespace reprise::testing
