#include "models/onnx_constants.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace audio::onnx {
namespace {

constexpr std::int64_t kMostNumbers = 1 << 24;

Constant filled(Ints shape, double value, bool is_integer) {
  if (count_of(shape) > kMostNumbers) fail("it is too large");
  const auto count = static_cast<std::size_t>(count_of(shape));
  return {std::move(shape), std::vector<double>(count, value), is_integer};
}

/// The distance between neighbours along each axis, or zero where there is none, so that it also broadcasts.
Ints strides_of(const Ints& shape, std::size_t rank) {
  Ints strides(rank);
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= shape.size(); stride *= shape[shape.size() - back++])
    strides.at(rank - back) = shape[shape.size() - back] == 1 ? 0 : stride;
  return strides;
}

Constant strided(const Constant& from, const Ints& shape, const Ints& strides, std::int64_t first = 0) {
  Constant to = filled(shape, 0, from.is_integer);
  for (std::int64_t i = 0; i < std::ssize(to.numbers); ++i) {
    std::int64_t at = first;
    std::int64_t rest = i;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) at += rest % shape[axis] * strides[axis];
    to.numbers[i] = from.numbers.at(at);
  }
  return to;
}

Constant expanded(const Constant& from, const Ints& shape) {
  return strided(from, shape, strides_of(from.shape, shape.size()));
}

Constant arithmetic(const Call& call, const std::function<double(double, double)>& operation) {
  const Ints shape = broadcast(call.shape(0), call.shape(1));
  Constant result = expanded(call.constant(0), shape);
  std::ranges::transform(result.numbers, expanded(call.constant(1), shape).numbers, result.numbers.begin(), operation);
  for (double& number : result.numbers) number = result.is_integer ? std::trunc(number) : static_cast<float>(number);
  return result;
}

Constant slice(const Call& call) {
  Constant result = call.constant(0);
  for (std::size_t axis = 0; const Range& range : sliced(call)) result = part_of(result, axis++, range);
  return result;
}

Constant transpose(const Call& call) {
  const Ints old = strides_of(call.shape(), call.shape().size());
  Ints shape;
  Ints strides;
  for (const std::int64_t axis : permutation(call)) {
    shape.push_back(call.shape().at(axis));
    strides.push_back(old[axis]);
  }
  return strided(call.constant(0), shape, strides);
}

/// Gemm and MatMul of matrices, as the layers behind a model's knobs are.
Constant product(const Call& call) {
  const Constant& a = call.constant(0);
  const Constant& b = call.constant(1);
  const bool is_turned = call.node.number("transB", 0) != 0;
  if (a.shape.empty() || b.shape.size() != 2 || call.node.number("transA", 0) != 0) fail("it is not a plain product");
  const std::int64_t depth = a.shape.back();
  const std::int64_t width = b.shape[is_turned ? 0 : 1];
  Ints shape = a.shape;
  shape.back() = width;
  Constant result = call.has(2) ? expanded(call.constant(2), shape) : filled(shape, 0, a.is_integer);
  for (std::int64_t i = 0; i < std::ssize(result.numbers); ++i) {
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k)
      sum +=
          a.numbers.at(i / width * depth + k) * b.numbers.at(is_turned ? i % width * depth + k : k * width + i % width);
    result.numbers[i] = call.node.number("alpha", 1) * sum + call.node.number("beta", 1) * result.numbers[i];
  }
  return result;
}

/// Gather and Concat of lists.
Constant from_lists(const Call& call) {
  const Constant& list = call.constant(0);
  if (list.shape.size() != 1) fail("it does not take a list");
  Constant result{.is_integer = list.is_integer};
  if (call.node.type == "Gather") {
    for (const std::int64_t index : call.constant(1).ints())
      result.numbers.push_back(list.numbers[axis_in(list.numbers.size(), index)]);
    result.shape = call.shape(1);
    return result;
  }
  for (std::size_t i = 0; i < call.inputs.size(); ++i)
    std::ranges::copy(call.constant(i).numbers, std::back_inserter(result.numbers));
  result.shape = {std::ssize(result.numbers)};
  return result;
}

Constant extents(const Call& call) {
  const Ints& shape = call.shape();
  const auto bound = [&](const char* key, double fallback) {
    const auto rank = static_cast<double>(shape.size());
    const double given = call.node.number(key, fallback);
    return static_cast<std::int64_t>(std::clamp(given < 0 ? given + rank : given, 0.0, rank));
  };
  const std::int64_t first = bound("start", 0);
  const std::int64_t end = std::max(first, bound("end", 1e9));
  return {{end - first}, {shape.begin() + first, shape.begin() + end}, true};
}

Constant each_number(const Call& call, const std::function<double(double)>& operation) {
  Constant result = call.constant(0);
  std::ranges::transform(result.numbers, result.numbers.begin(), operation);
  return result;
}

Constant cast(const Call& call) {
  const double type = call.node.number("to", 0);
  if (type != 1 && type != 6 && type != 7) fail("its type is not float32, int32 or int64");
  Constant result = each_number(call, [&](double x) { return type == 1 ? static_cast<float>(x) : std::trunc(x); });
  result.is_integer = type != 1;
  return result;
}

}  // namespace

const Ints& Call::shape(std::size_t input) const {
  if (!has(input)) fail("it lacks an input");
  return inputs[input]->shape;
}

const Constant& Call::constant(std::size_t input) const {
  if (!has(input) || !inputs[input]->is_readable) fail("its input {} is not a constant in the file", input);
  return *inputs[input];
}

std::int64_t count_of(const Ints& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) fail("a shape is not valid");
  }
  return count;
}

std::size_t axis_in(std::size_t rank, std::int64_t axis) {
  const auto counted = static_cast<std::size_t>(axis < 0 ? axis + static_cast<std::int64_t>(rank) : axis);
  if (counted >= rank) fail("an axis or an index is out of range");
  return counted;
}

Ints broadcast(Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(), [](auto x, auto y) { return x == 1 ? y : x; });
  return a;
}

bool is_reshape(const Node& node) {
  return node.type == "Reshape" || node.type == "Squeeze" || node.type == "Unsqueeze" || node.type == "Identity";
}

Ints reshaped(const Call& call) {
  Ints shape = call.shape();
  if (call.node.type == "Reshape") {
    shape = call.ints(1, "shape");
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 0 && call.node.number("allowzero", 0) == 0) shape[axis] = call.shape().at(axis);
    }
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
      *open = 1;
      *open = count_of(call.shape()) / std::max<std::int64_t>(count_of(shape), 1);
    }
  } else if (call.node.type != "Identity") {
    const bool adds = call.node.type == "Unsqueeze";
    Ints axes = call.ints(1, "axes");
    for (std::int64_t& axis : axes)
      axis = static_cast<std::int64_t>(axis_in(shape.size() + (adds ? axes.size() : 0), axis));
    std::ranges::sort(axes);
    if (std::ranges::adjacent_find(axes) != axes.end()) fail("an axis is given twice");
    if (axes.empty() && !adds) std::erase(shape, 1);
    for (std::int64_t removed = 0; const std::int64_t axis : axes)
      adds ? shape.insert(shape.begin() + axis, 1) : shape.erase(shape.begin() + axis - removed++);
  }
  if (count_of(shape) != count_of(call.shape())) fail("it changes the number of elements");
  return shape;
}

Ints permutation(const Call& call) {
  Ints reversed(call.shape().size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return call.node.ints("perm", reversed);
}

std::vector<Range> sliced(const Call& call) {
  std::vector<Range> ranges;
  for (const std::int64_t extent : call.shape()) ranges.push_back({0, extent});
  const Ints starts = call.ints(1, "starts");
  const Ints ends = call.ints(2, "ends");
  const Ints axes = call.ints(3, "axes");
  const Ints steps = call.ints(4, "steps");
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::size_t axis = axis_in(ranges.size(), axes.empty() ? static_cast<std::int64_t>(i) : axes.at(i));
    const std::int64_t extent = call.shape()[axis];
    const std::int64_t step = steps.empty() ? 1 : std::clamp(steps.at(i), -extent - 1, extent + 1);
    if (step == 0) fail("its step is zero");
    const auto bound = [&](std::int64_t given, std::int64_t least) {
      return std::min(std::max(given < 0 ? given + extent : given, least), step > 0 ? extent : extent - 1);
    };
    const std::int64_t first = bound(starts[i], 0);
    const std::int64_t distance = bound(ends.at(i), step > 0 ? 0 : -1) - first;
    ranges[axis] = {first, std::max<std::int64_t>((distance + step - (step > 0 ? 1 : -1)) / step, 0), step};
  }
  return ranges;
}

Constant part_of(const Constant& whole, std::size_t axis, Range range) {
  Ints shape = whole.shape;
  Ints strides = strides_of(shape, shape.size());
  const std::int64_t first = range.first * strides[axis];
  shape[axis] = range.count;
  strides[axis] *= range.step;
  return strided(whole, shape, strides, first);
}

Constant fold(const Call& call) {
  const Node& node = call.node;
  const std::string& type = node.type;
  if (type == "Constant" && node.attributes.size() == 1 && !node.attributes.contains("sparse_value"))
    return node.attributes.begin()->second;
  if (type == "ConstantOfShape") {
    const bool is_integer = node.attributes.contains("value") && node.attributes.at("value").is_integer;
    if (node.attributes.contains("value") && !node.attributes.at("value").is_readable) fail("its type is unusual");
    return filled(call.constant(0).ints(), node.number("value", 0), is_integer);
  }
  if (is_reshape(node)) return {reshaped(call), call.constant(0).numbers, call.constant(0).is_integer};
  if (type == "Shape") return extents(call);
  if (type == "Cast") return cast(call);
  if (type == "Slice") return slice(call);
  if (type == "Transpose") return transpose(call);
  if (type == "Gather" || type == "Concat") return from_lists(call);
  if (type == "Gemm" || type == "MatMul") return product(call);
  if (type == "Neg") return each_number(call, std::negate{});
  if (type == "Relu") return each_number(call, [](double x) { return std::max(x, 0.0); });
  if (type == "Add") return arithmetic(call, std::plus{});
  if (type == "Sub") return arithmetic(call, std::minus{});
  if (type == "Mul") return arithmetic(call, std::multiplies{});
  if (type == "Div") return arithmetic(call, std::divides{});
  fail("that operator is not streamed");
}

}  // namespace audio::onnx
