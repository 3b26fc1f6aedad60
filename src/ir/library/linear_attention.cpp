#include "ir/library/linear_attention.hpp"

#include <algorithm>
#include <span>

#include "ir/host_math.hpp"

namespace reprise::ir {
namespace {

Tensor evaluate_linear_attention(const Node& node, const std::vector<Tensor>& operands) {
  std::vector<Tensor> wide;
  wide.reserve(operands.size());
  for (const Tensor& operand : operands) wide.push_back(host::cast(operand, ElementType::float64));
  const auto row = [&](std::size_t operand, std::int64_t number, std::int64_t size) {
    return wide[operand].values<double>().subspan(number * size, size);
  };
  const Shape& shape = operands[0].shape();
  const std::int64_t steps = shape[1];
  const std::int64_t heads = shape[2];
  const std::int64_t group = shape[3];
  const std::int64_t depth = shape[4];
  const std::int64_t width = operands[2].shape()[3];
  const bool corrects = node.parameters[0].fixed() != 0;
  const std::int64_t kept = node.parameters[1].fixed();
  Tensor result{ElementType::float64, fixed(node.shape)};
  const std::span<double> outputs = result.mutable_values<double>();
  const std::span<double> states = outputs.last(kept * operands[5].size());
  for (std::int64_t head = 0; head < shape[0] * heads; ++head) {
    const std::span<const double> first = row(5, head, depth * width);
    std::vector<double> state{first.begin(), first.end()};
    const auto along = [&](std::span<const double> vector, std::int64_t column) {
      double sum = 0;
      for (std::int64_t i = 0; i < depth; ++i) sum += vector[i] * state[i * width + column];
      return sum;
    };
    for (std::int64_t time = 0; time < steps; ++time) {
      const std::int64_t token = (head / heads * steps + time) * heads + head % heads;
      const std::span<const double> key = row(1, token, depth);
      const std::span<const double> decay = row(3, token, depth);
      for (std::int64_t column = 0; column < width; ++column) {
        for (std::int64_t i = 0; i < depth; ++i) state[i * width + column] *= decay[i];
        const double update =
            row(4, token, 1)[0] * (row(2, token, width)[column] - (corrects ? along(key, column) : 0));
        for (std::int64_t i = 0; i < depth; ++i) state[i * width + column] += key[i] * update;
        for (std::int64_t query = token * group; query < (token + 1) * group; ++query)
          outputs[query * width + column] = along(row(0, query, depth), column);
      }
      if (const std::int64_t slot = time - (steps - kept); slot >= 0)
        std::ranges::copy(state, &states[((head / heads * kept + slot) * heads + head % heads) * depth * width]);
    }
  }
  return host::cast(result, node.type);
}

}  // namespace

const LibraryOp kLinearAttention{"linear_attention", evaluate_linear_attention};

}  // namespace reprise::ir
