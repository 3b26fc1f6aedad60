// RNN, GRU and LSTM, unrolled. The input's share of every step is one contraction ahead of them.
#include <algorithm>

#include "ops/formulas.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

struct Activation {
  std::string name;
  std::optional<double> alpha;
  std::optional<double> beta;
};

/// One direction's parameters. Matrices stay in the model's type, for the matrix unit; the rest is wide.
struct Cell {
  const Call& call;
  std::int64_t direction;
  std::int64_t width;
  std::span<const Activation> activations;

  Expr parameter(std::size_t input) const { return call[input].at(0, direction); }
  Expr gate(Expr gates, std::int64_t first, std::int64_t count = 1) const {
    return gates.slice(-1, first * width, count * width);
  }
  /// The state times the recurrence weights of some gates.
  Expr recur(Expr state, std::int64_t first, std::int64_t count) const {
    const Expr weights = gate(parameter(2).transpose({1, 0}), first, count);
    return matmul(state.cast(weights.type()), weights).wide();
  }
  Expr recurrence_bias(std::int64_t gates) const {
    return call.has(3) ? gate(parameter(3), gates, gates).wide() : call.full(call[0].wide().type(), {gates * width}, 0);
  }
  Expr apply(std::size_t function, Expr x, bool clipped = true) const {
    if (clipped && call.has("clip")) x = clamp(x, -call.number("clip"), call.number("clip"));
    return activate(activations[function].name, x, activations[function].alpha, activations[function].beta);
  }
};

/// Takes the step's input times its weights, plus their bias, and the states; gives the next states.
using Step = Results (*)(const Cell&, Expr input, const Results& states);

struct Kind {
  std::int64_t gates;
  std::size_t states;
  std::vector<std::string> activations;
  Step step;
};

Results rnn_step(const Cell& cell, Expr input, const Results& states) {
  return {cell.apply(0, cell.recur(states[0], 0, 1) + cell.recurrence_bias(1) + input)};
}

Results gru_step(const Cell& cell, Expr input, const Results& states) {
  const Expr hidden = states[0];
  const Expr bias = cell.recurrence_bias(3);
  const bool linear_first = cell.call.flag("linear_before_reset");
  const std::int64_t together = linear_first ? 3 : 2;
  const Expr recurred = cell.recur(hidden, 0, together) + cell.gate(bias, 0, together);
  const Expr update = cell.apply(0, cell.gate(recurred, 0) + cell.gate(input, 0));
  const Expr reset = cell.apply(0, cell.gate(recurred, 1) + cell.gate(input, 1));
  const Expr memory =
      linear_first ? reset * cell.gate(recurred, 2) : cell.recur(reset * hidden, 2, 1) + cell.gate(bias, 2);
  return {(1 - update) * cell.apply(1, memory + cell.gate(input, 2)) + update * hidden};
}

Results lstm_step(const Cell& cell, Expr input, const Results& states) {
  const Expr gates = cell.recur(states[0], 0, 4) + cell.recurrence_bias(4) + input;
  const auto opened = [&](std::int64_t gate, Expr memory) {
    const Expr sum = cell.gate(gates, gate);
    return cell.apply(0, cell.call.has(7) ? sum + cell.gate(cell.parameter(7), gate).wide() * memory : sum);
  };
  const Expr admit = opened(0, states[1]);
  const Expr keep = cell.call.flag("input_forget") ? 1 - admit : opened(2, states[1]);
  const Expr memory = keep * states[1] + admit * cell.apply(1, cell.gate(gates, 3));
  return {opened(1, memory) * cell.apply(2, memory, false), memory};
}

/// Each activation that has parameters takes the next ones from the two lists.
std::vector<Activation> activations_of(const Call& call, const Kind& kind, std::int64_t directions) {
  std::vector<std::string> names = call.texts("activations");
  const std::size_t count = kind.activations.size() * directions;
  for (std::size_t i = 0, given = names.size(); given == 0 && i < count; ++i) {
    names.push_back(kind.activations[i % kind.activations.size()]);
  }
  if (names.size() < count) invalid("{} activations are given, but {} are needed", names.size(), count);
  std::vector<float> alphas = call.numbers("activation_alpha");
  std::vector<float> betas = call.numbers("activation_beta");
  const auto take = [](std::vector<float>& list, bool wanted) -> std::optional<double> {
    if (!wanted || list.empty()) return std::nullopt;
    const double first = list[0];
    list.erase(list.begin());
    return first;
  };
  std::vector<Activation> result;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = lower_case(names[i]);
    const bool has_beta = name == "affine" || name == "scaledtanh" || name == "hardsigmoid";
    const bool has_alpha = has_beta || name == "leakyrelu" || name == "thresholdedrelu" || name == "elu";
    result.push_back({name, take(alphas, has_alpha), take(betas, has_beta)});
  }
  return result;
}

/// Gives every step's output as [T, N, width], and leaves the last states in `states`.
Expr unroll(const Cell& cell, const Kind& kind, Expr x, bool backwards, Results& states) {
  const Call& call = cell.call;
  const std::int64_t steps = x.extent(0);
  Expr inputs = matmul(x, cell.parameter(1).transpose({1, 0})).wide();
  if (call.has(3)) inputs = inputs + cell.gate(cell.parameter(3), 0, kind.gates).wide();
  std::optional<Expr> lengths;
  if (call.has(4)) lengths = call[4].reshape({x.extent(1), 1});
  const auto all_run = [&](std::int64_t length) { return length >= steps; };
  if (lengths && lengths->is_constant() && std::ranges::all_of(call.known_integers(*lengths), all_run)) lengths.reset();

  Results outputs;
  for (std::int64_t i = 0; i < steps; ++i) {
    const std::int64_t time = backwards ? steps - 1 - i : i;
    const Results next = kind.step(cell, inputs.at(0, time), states);
    for (std::size_t j = 0; j < states.size(); ++j)
      states[j] = lengths ? select(*lengths > time, next[j], states[j]) : next[j];
    outputs.push_back((lengths ? select(*lengths > time, next[0], 0) : next[0]).cast(x.type()));
  }
  for (Expr& state : states) state = lengths ? select(*lengths > 0, state, 0) : state;
  if (backwards) std::ranges::reverse(outputs);
  return steps == 0 ? call.full(x.type(), {0, x.extent(1), cell.width}, 0) : stack(outputs, 0);
}

Results recurrent(const Call& call, const Kind& kind) {
  const bool batch_first = call.flag("layout");
  const auto swapped = [&](Expr x) { return batch_first ? x.move_axis(0, 1) : x; };
  const Expr x = swapped(call.ranked(0, 3));
  require_within(x.extent(0), kMaxSteps, "time steps");
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::int64_t width = call.count("hidden_size", call.ranked(2, 3).extent(2));
  const std::int64_t rows = kind.gates * width;
  const Shape state{directions, x.extent(1), width};
  const Shape given_state = batch_first ? Shape{state[1], state[0], width} : state;
  const Shape shapes[] = {{directions, rows, x.extent(2)},
                          {directions, rows, width},
                          {directions, 2 * rows},
                          {x.extent(1)},
                          given_state,
                          given_state,
                          {directions, 3 * width}};
  for (std::size_t input = 1; input < call.input_count(); ++input) {
    if (!call.has(input) || call[input].shape() == shapes[input - 1]) continue;
    invalid("input {} has shape {}, but must have {}", input, to_string(call[input].shape()),
            to_string(shapes[input - 1]));
  }

  const std::vector<Activation> activations = activations_of(call, kind, directions);
  std::vector<Results> by_output(1 + kind.states);
  for (std::int64_t d = 0; d < directions; ++d) {
    const Cell cell{call, d, width, std::span{activations}.subspan(d * kind.activations.size())};
    Results states;
    for (std::size_t input = 5; input < 5 + kind.states; ++input) {
      states.push_back((call.has(input) ? swapped(call[input]) : call.full(x.type(), state, 0)).at(0, d).wide());
    }
    by_output[0].push_back(unroll(cell, kind, x, d == 1 || direction == "reverse", states));
    for (std::size_t j = 0; j < kind.states; ++j) by_output[1 + j].push_back(states[j].cast(x.type()));
  }
  const Expr sequence = stack(by_output[0], 1);
  Results results{batch_first ? sequence.move_axis(2, 0) : sequence};
  for (std::size_t j = 0; j < kind.states; ++j) results.push_back(swapped(stack(by_output[1 + j], 0)));
  return results;
}

constexpr Operator kOperators[] = {
    {"GRU", 6,
     [](const Call& call) {
       return recurrent(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step});
     }},
    {"LSTM", 8,
     [](const Call& call) {
       return recurrent(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step});
     }},
    {"RNN", 6,
     [](const Call& call) {
       return recurrent(call, {1, 1, {"Tanh"}, rnn_step});
     }},
};

}  // namespace

Family recurrent_operators() { return kOperators; }

}  // namespace reprise::ops
