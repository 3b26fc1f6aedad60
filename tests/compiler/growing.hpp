#pragma once

#include "compiler/programs.hpp"

namespace reprise::testing {

/// Small models whose length or image size may be symbolic. Each step has its origin, as a model's nodes do.
class Growing : public Programs {
 public:
  static constexpr std::int64_t kWidth = 32;
  static constexpr std::int64_t kHeads = 2;
  static constexpr std::int64_t kHeadSize = kWidth / kHeads;

  /// Without `has_data` it is quick to build, but not worth running.
  explicit Growing(ElementType type, bool has_data = true) : type_{type}, has_data_{has_data} {}

  std::vector<Value> encode(const Size& tokens, int layers) {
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
  std::vector<Value> decode(const Size& past, int layers) {
    const Value position = slice(weights({256, kWidth}), 0, past, 1);
    std::vector<Value> outputs{map(Function::add, {data({1, 1, kWidth}), position})};
    const Value distances = cast(map(Function::sub, {iota(past + 1), size(past)}), type_);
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

  /// A stem and a residual block that each halve the image, a pooling, and a mean over what is left.
  std::vector<Value> classify(const Size& batch, const Size& height, const Size& width) {
    Value x = convolve(transpose(data({batch, 3, height, width}), {0, 2, 3, 1}), 3, 2);
    x = reduce(Function::max, windows(x, 3, 1), {3, 4}, false);
    x = map(Function::add, {convolve(convolve(x, 3, 2), 3, 1), convolve(x, 1, 2)});
    const Sizes last = shape(x);
    return {transpose(x, {0, 3, 1, 2}), mean(reshape(x, {batch, last[1] * last[2], kWidth}), 1)};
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
  Value data(const Sizes& shape) { return has_data_ ? given(type_, shape, 0.25F) : input(type_, shape); }

  Value weights(const Shape& shape) {
    set_origins({++origin_});
    if (has_data_) return constant(source_.random(type_, shape, -4, 4, 0x1p-5F));
    Tensor distinct{type_, shape};
    distinct.mutable_bytes()[0] = static_cast<std::byte>(origin_);
    return constant(distinct);
  }

  Value project(Value x, std::int64_t width) {
    const Value product = contract(x, weights({1, width, shape(x)[2].fixed()}));
    return map(Function::add, {product, weights({width})});
  }

  /// [batch, height, width, side, side, channels], from an image with its channels last.
  Value windows(Value x, std::int64_t side, std::int64_t stride) {
    const Sizes border{0, side / 2, side / 2, 0};
    x = pad(x, border, border, scalar(type_, 0));
    const Sizes in = shape(x);
    const Sizes steps = dense_strides(in);
    const auto places = [&](std::size_t axis) { return floor_div(in[axis] - side, stride) + 1; };
    return view(x, {in[0], places(1), places(2), side, side, in[3]},
                {steps[0], stride * steps[1], stride * steps[2], steps[1], steps[2], 1});
  }

  Value convolve(Value x, std::int64_t side, std::int64_t stride) {
    const Value patches = windows(x, side, stride);
    const Sizes all = shape(patches);
    const Value product = project(reshape(patches, {1, all[0] * all[1] * all[2], side * side * all[5]}), kWidth);
    return map(Function::max, {reshape(product, {all[0], all[1], all[2], kWidth}), scalar(type_, 0)});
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
