#pragma once

#include <functional>
#include <map>
#include <random>

#include "core/element_type.hpp"
#include "ir/builder.hpp"

namespace reprise::testing {

using ir::Size;
using ir::Sizes;

/// A shape with symbols or without.
struct AnyShape : Sizes {
  AnyShape(std::initializer_list<Size> sizes) : Sizes{sizes} {}
  AnyShape(Sizes sizes) : Sizes{std::move(sizes)} {}
  AnyShape(const Shape& shape) : Sizes{ir::sizes_of(shape)} {}
};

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

  /// A new symbol, or a number if both ends are equal.
  Size symbol(std::int64_t least, std::int64_t most) {
    if (least == most) return least;
    ranges_.push_back({least, most});
    return Size::symbol(ranges_.size() - 1, ranges_.back());
  }
  /// Values of the symbols to test at: the highest, the lowest, and odd ones in between.
  std::vector<Shape> samples() const {
    std::vector<Shape> all(ranges_.empty() ? 1 : 3);
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      const auto [least, most] = ranges_[i];
      all[0].push_back(most);
      all[1].push_back(least);
      all[2].push_back(std::min((least + (most - least) * (i % 2 == 0 ? 2 : 1) / 3) | 1, most));
    }
    return all;
  }

  Value given(const Tensor& data) {
    inputs.push_back(data);
    return input(data.type(), ir::sizes_of(data.shape()));
  }
  /// Filled as by random().
  Value given_between(ElementType type, const AnyShape& shape, const Size& low, const Size& high, float step = 1) {
    const auto draw = [=](Programs& source, ir::SymbolValues values) {
      return source.random(type, ir::at(shape, values), static_cast<int>(low.at(values)),
                           static_cast<int>(high.at(values)), step);
    };
    if (ir::is_fixed(shape) && low.is_fixed() && high.is_fixed()) return given(draw(*this, {}));
    draws_[inputs.size()] = draw;
    inputs.emplace_back(type, Shape{0});
    return input(type, shape);
  }
  Value given(ElementType type, const AnyShape& shape, float step = 1) {
    return given_between(type, shape, -4, 4, step);
  }
  std::vector<Tensor> inputs_at(ir::SymbolValues values) const {
    std::vector<Tensor> all = inputs;
    Programs source{2};
    for (const auto& [place, draw] : draws_) all[place] = draw(source, values);
    return all;
  }
  Value fixed(ElementType type, const Shape& shape, float step = 1) {
    return constant(random(type, shape, -4, 4, step));
  }

  Value softmax(Value x, std::int64_t axis) {
    const Value powers = map(Function::exp, {map(Function::sub, {x, reduce(Function::max, x, {axis}, true)})});
    return map(Function::div, {powers, reduce(Function::add, powers, {axis}, true)});
  }
  Value mean(Value x, std::int64_t axis) {
    const Size extent = shape(x)[axis];
    const Value count =
        extent.is_fixed() ? scalar(type(x), static_cast<double>(extent.fixed())) : cast(size(extent), type(x));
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
    const Sizes in = shape(x);
    const Value product =
        contract(reshape(x, {1, in[0] * in[1], in[2]}), fixed(type(x), {1, width, in[2].fixed()}, step));
    return map(Function::add, {reshape(product, {in[0], in[1], width}), fixed(type(x), {width}, step)});
  }
  /// Values are [B, N, E]. `mask` is added to the scores.
  Value attention(Value queries, Value keys, Value values, Value mask) {
    const Value scores = map(Function::mul, {contract(queries, keys), scalar(type(keys), 0.25)});
    return contract(softmax(map(Function::add, {scores, mask}), 2), transpose(values, {0, 2, 1}));
  }
  /// One layer of an encoder over [1, tokens, width].
  Value encoder(Value x, std::int64_t heads, Value mask) {
    const Sizes whole = shape(x);
    const auto split = [&] {
      return transpose(reshape(linear(x, whole[2].fixed(), 0x1p-5F), {whole[1], heads, whole[2] / heads}), {1, 0, 2});
    };
    const Value queries = split();
    const Value keys = split();
    const Value joined = reshape(transpose(attention(queries, keys, split(), mask), {1, 0, 2}), whole);
    x = layer_norm(map(Function::add, {linear(joined, whole[2].fixed(), 0x1p-5F), x}), 2);
    return layer_norm(
        map(Function::add,
            {linear(map(Function::tanh, {linear(x, 2 * whole[2].fixed(), 0x1p-5F)}), whole[2].fixed(), 0x1p-5F), x}),
        2);
  }

  ir::Program with_outputs(std::vector<Value> outputs) const { return ir::Builder{*this}.finish(std::move(outputs)); }

  std::vector<Tensor> inputs;  ///< Those that depend on a symbol are empty here: see inputs_at.

 private:
  std::mt19937 generator_;
  std::vector<ir::Range> ranges_;
  std::map<std::size_t, std::function<Tensor(Programs&, ir::SymbolValues)>> draws_;
};

}  // namespace reprise::testing
