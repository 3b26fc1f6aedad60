#include "ir/library/recurrence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "core/shape.hpp"
#include "ir/host_math.hpp"

namespace reprise::ir {
namespace {

using Numbers = std::span<const double>;

/// How many recurrence weights one block multiplies by at full speed.
constexpr std::int64_t kCellWeightsInBlock = 1 << 16;

double activate(const Cell::Activation& activation, double x) {
  using enum Cell::Activation::Kind;
  const auto [kind, alpha, beta] = activation;
  switch (kind) {
    case sigmoid: return 1 / (1 + std::exp(-x));
    case tanh: return std::tanh(x);
    case relu: return x < 0 ? 0 : x;
    case softsign: return x / (1 + std::abs(x));
    case softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case leaky_relu: return x < 0 ? alpha * x : x;
    case thresholded_relu: return x > alpha ? x : 0;
    case elu: return x < 0 ? alpha * std::expm1(x) : x;
    case affine: return alpha * x + beta;
    case scaled_tanh: return alpha * std::tanh(beta * x);
    case hard_sigmoid: break;
  }
  return std::clamp(alpha * x + beta, 0.0, 1.0);
}

/// One sequence in one direction.
struct Run {
  const Cell& cell;
  const std::array<Cell::Activation, 3>& functions;
  Numbers weights;
  Numbers extras;
  std::vector<double> hidden;
  std::vector<double> memory;

  double gate(std::size_t function, double sum) const {
    return activate(functions[function], std::clamp<double>(sum, -cell.clip, cell.clip));
  }

  std::vector<double> times_weights(const std::vector<double>& vector) const {
    std::vector<double> sums(weights.size() / vector.size());
    for (std::size_t row = 0; row < vector.size(); ++row) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += vector[row] * weights[row * sums.size() + i];
    }
    return sums;
  }

  void step(Numbers input) {
    const std::size_t width = hidden.size();
    const std::vector<double> recurred = times_weights(hidden);
    const auto sum = [&](std::size_t number, std::size_t i) {
      return recurred[number * width + i] + input[number * width + i];
    };
    std::vector<double> after_reset = hidden;
    if (cell.kind == Cell::Kind::gru) {
      for (std::size_t i = 0; i < width; ++i) after_reset[i] *= gate(0, sum(1, i));
      after_reset = times_weights(after_reset);
    }
    for (std::size_t i = 0; i < width; ++i) {
      if (cell.kind == Cell::Kind::rnn) {
        hidden[i] = gate(0, sum(0, i));
      } else if (cell.is_lstm()) {
        const auto opened = [&](std::size_t number) {
          return gate(0, sum(number, i) + extras[number * width + i] * memory[i]);
        };
        const double keep = cell.kind == Cell::Kind::lstm ? opened(2) : 1 - opened(0);
        memory[i] = keep * memory[i] + opened(0) * gate(1, sum(3, i));
        hidden[i] = opened(1) * activate(functions[2], memory[i]);
      } else {
        const std::size_t last = 2 * width + i;
        const double recalled =
            cell.kind == Cell::Kind::gru ? after_reset[last] : gate(0, sum(1, i)) * (recurred[last] + extras[i]);
        const double update = gate(0, sum(0, i));
        hidden[i] = (1 - update) * gate(1, recalled + input[last]) + update * hidden[i];
      }
    }
  }
};

Tensor evaluate_recurrence(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const Cell cell = Cell::from_parameters(node.parameters);
  std::vector<Tensor> wide;
  wide.reserve(operands.size());
  for (const Tensor& operand : operands) wide.push_back(host::cast(operand, ElementType::float64));
  const auto row = [&](std::size_t operand, std::int64_t number, std::int64_t size) {
    return wide[operand].values<double>().subspan(number * size, size);
  };
  const std::int64_t steps = shape[0] - cell.states();
  const std::int64_t directions = shape[1];
  const std::int64_t batch = shape[2];
  const std::int64_t width = shape[3];
  Tensor result{ElementType::float64, shape};
  std::ranges::fill(result.mutable_values<double>(), 0);
  for (std::int64_t sequence = 0; sequence < directions * batch; ++sequence) {
    const std::int64_t direction = sequence / batch;
    const auto first_state = [&](std::int64_t state) {
      const Numbers values = row(4, state * directions * batch + sequence, width);
      return std::vector<double>{values.begin(), values.end()};
    };
    const auto store = [&](std::int64_t place, const std::vector<double>& values) {
      std::ranges::copy(values, &result.mutable_values<double>()[(place * directions * batch + sequence) * width]);
    };
    Run run{.cell = cell,
            .functions = cell.activations[direction],
            .weights = row(1, direction, width * cell.gates() * width),
            .extras = row(2, direction, 3 * width),
            .hidden = first_state(0),
            .memory = first_state(cell.states() - 1)};
    const std::int64_t length = operands[3].values<std::int64_t>()[sequence % batch];
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t time = cell.reverse || direction == 1 ? length - 1 - i : i;
      run.step(row(0, (time * batch + sequence % batch) * directions + direction, cell.gates() * width));
      store(time, run.hidden);
    }
    if (length > 0) store(steps, run.hidden);
    if (length > 0 && cell.is_lstm()) store(steps + 1, run.memory);
  }
  return host::cast(result, node.type);
}

}  // namespace

Cell Cell::from_parameters(const Sizes& parameters) {
  const std::vector<std::int64_t> numbers = fixed(parameters);
  auto next = numbers.begin();
  const auto number = [&] { return std::bit_cast<float>(static_cast<std::int32_t>(*next++)); };
  Cell cell{static_cast<Kind>(*next++), *next++ != 0, number()};
  for (auto& direction : cell.activations) {
    for (Activation& activation : direction) activation = {static_cast<Activation::Kind>(*next++), number(), number()};
  }
  return cell;
}

Sizes Cell::parameters() const {
  const auto bits = [](float number) { return std::bit_cast<std::int32_t>(number); };
  Sizes all{static_cast<std::int64_t>(kind), reverse ? 1 : 0, bits(clip)};
  for (const auto& direction : activations) {
    for (const Activation& each : direction)
      all.insert(all.end(), {static_cast<std::int64_t>(each.kind), bits(each.alpha), bits(each.beta)});
  }
  return all;
}

std::int64_t fewest_cell_blocks(std::int64_t weights, int largest_cluster) {
  const auto wanted = std::bit_ceil(static_cast<std::uint64_t>(ceil_div(weights, kCellWeightsInBlock)));
  return std::min<std::int64_t>(static_cast<std::int64_t>(wanted), largest_cluster);
}

bool suits_one_kernel(std::int64_t weights, ElementType type, std::int64_t sequences, int largest_cluster) {
  // A block reads the weights that it cannot hold again in each step, and a whole device reads them faster.
  constexpr std::int64_t kMostAlone = 1 << 18;
  if (weights <= kMostAlone) return true;
  const std::int64_t blocks = fewest_cell_blocks(weights, largest_cluster);
  const std::int64_t in_block = weights / blocks * (type == ElementType::float64 ? 2 : 1);
  if (blocks == 1 || in_block > 3 * kCellWeightsInBlock) return false;
  // A matmul takes many sequences in about the time of one, while clusters that exceed the device take turns. A step
  // at full speed is short enough for about four turns.
  const std::int64_t most_blocks = 2 * in_block <= 3 * kCellWeightsInBlock ? 448 : 96;
  return sequences <= most_blocks / blocks;
}

const LibraryOp kRecurrence{"recurrence", evaluate_recurrence};

}  // namespace reprise::ir
