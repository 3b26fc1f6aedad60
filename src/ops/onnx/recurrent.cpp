// RNN, GRU and LSTM. The input projection of all time steps is one matmul, ahead of the recurrence.
#include <algorithm>

#include "core/text.hpp"
#include "ir/library/recurrence.hpp"
#include "lowering/lower.hpp"
#include "ops/common/activations.hpp"
#include "ops/common/matmul.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

using ir::Cell;

/// In the order of Cell::Activation::Kind, with the defaults of the parameters that each has.
struct NamedActivation {
  std::string_view name;
  std::optional<float> alpha;
  std::optional<float> beta;
};
constexpr NamedActivation kActivations[] = {
    {"sigmoid"},
    {"tanh"},
    {"relu"},
    {"softsign"},
    {"softplus"},
    {"leakyrelu", 0.01F},
    {"thresholdedrelu", 1},
    {"elu", 1},
    {"affine", 1, 0},
    {"scaledtanh", 1, 1},
    {"hardsigmoid", 0.2F, 0.5F},
};

/// Each activation that has parameters takes the next ones from the two lists.
void read_activations(const Call& call, const std::vector<std::string>& defaults, std::size_t directions, Cell& cell) {
  const std::vector<std::string> names = call.texts("activations");
  const std::size_t count = defaults.size() * directions;
  if (!names.empty() && names.size() < count)
    invalid("{} activations are given, but {} are needed", names.size(), count);
  std::vector<float> alphas = call.numbers("activation_alpha");
  std::vector<float> betas = call.numbers("activation_beta");
  const auto take = [](std::vector<float>& list, std::optional<float> fallback) {
    if (!fallback || list.empty()) return fallback.value_or(0);
    const float first = list[0];
    list.erase(list.begin());
    return first;
  };
  for (std::size_t i = 0; i < count; ++i) {
    const std::string& name = names.empty() ? defaults[i % defaults.size()] : names[i];
    const auto* found = std::ranges::find(kActivations, lower_case(name), &NamedActivation::name);
    if (found == std::end(kActivations)) unsupported(fmt::format("the activation '{}'", name));
    cell.activations[i / defaults.size()][i % defaults.size()] = {
        static_cast<Cell::Activation::Kind>(found - kActivations), take(alphas, found->alpha),
        take(betas, found->beta)};
  }
}

/// The operands of ir::kRecurrence, except that the weights are [D, gates * H, H].
struct Operands {
  Expr inputs;
  Expr weights;
  Expr extras;
  Expr lengths;
  Expr states;
};

/// Every step's output [T, D, N, H], and the last states [states, D, N, H].
struct Outcome {
  Expr outputs;
  Expr states;
};

Outcome in_one_kernel(const Cell& cell, const Operands& in) {
  const Dim steps = in.inputs.extent(0);
  ir::Builder& builder = in.inputs.builder();
  const Expr weights = in.weights.transpose({0, 2, 1}).apply(Function::copy);
  const Expr all{builder,
                 builder.library_op(
                     ir::kRecurrence, in.inputs.type(), sizes_of(join({steps + cell.states()}, in.states.extents(1))),
                     {in.inputs.value(), weights.value(), in.extras.value(), in.lengths.value(), in.states.value()},
                     cell.parameters())};
  return {all.slice(0, 0, steps), all.slice(0, steps, cell.states())};
}

/// One time step of all directions, built from ordinary primitives. Unlike ir::kRecurrence, this spreads a large cell
/// over the whole device.
class CellStep {
 public:
  /// `input` is [D, N, gates * H].
  CellStep(const Cell& cell, const Operands& operands, Expr input) : cell_{cell}, in_{operands}, input_{input} {}

  /// Each state is [D, N, H].
  Results next(const Results& states) const {
    if (cell_.kind == Cell::Kind::rnn) return {opened(0, sum(states[0], 0))};
    return cell_.is_lstm() ? lstm(states[0], states[1]) : Results{gru(states[0])};
  }

 private:
  Expr gates_of(Expr x, std::int64_t axis, std::int64_t first, std::int64_t count = 1) const {
    return x.slice(axis, first * in_.weights.extent(2), count * in_.weights.extent(2));
  }
  Expr hidden_matmul(Expr state, std::int64_t first, std::int64_t count) const {
    return contract(state.cast(in_.weights.type()), gates_of(in_.weights, 1, first, count)).wide();
  }
  /// One gate's slice of the hidden state's matmul, which the gates share.
  Expr recurred(Expr hidden, std::int64_t gate) const {
    return gates_of(hidden_matmul(hidden, 0, cell_.kind == Cell::Kind::gru ? 2 : cell_.gates()), 2, gate);
  }
  Expr sum(Expr hidden, std::int64_t gate) const { return recurred(hidden, gate) + gates_of(input_, 2, gate); }

  Expr activated(std::size_t function, Expr x) const {
    const auto in_direction = [&](std::int64_t direction) {
      const auto [kind, alpha, beta] = cell_.activations[direction][function];
      return activate(std::string{kActivations[static_cast<int>(kind)].name}, x, alpha, beta);
    };
    const Expr first = in_direction(0);
    const Expr last = in_direction(x.extent(0).pin() - 1);
    return first.value() == last.value() ? first : select(x.positions(0) < 1, first, last);
  }
  Expr opened(std::size_t function, Expr x) const {
    return activated(function, cell_.clip < kInfinity ? clamp(x, -cell_.clip, cell_.clip) : x);
  }

  Expr gru(Expr hidden) const {
    const Expr update = opened(0, sum(hidden, 0));
    const Expr reset = opened(0, sum(hidden, 1));
    const Expr recalled = cell_.kind == Cell::Kind::gru ? hidden_matmul(reset * hidden, 2, 1)
                                                        : reset * (recurred(hidden, 2) + in_.extras.slice(1, 0, 1));
    return (1 - update) * opened(1, recalled + gates_of(input_, 2, 2)) + update * hidden;
  }

  Results lstm(Expr hidden, Expr memory) const {
    const auto gate = [&](std::int64_t number) {
      return opened(0, sum(hidden, number) + in_.extras.slice(1, number, 1) * memory);
    };
    const Expr admit = gate(0);
    memory = (cell_.kind == Cell::Kind::lstm ? gate(2) : 1 - admit) * memory + admit * opened(1, sum(hidden, 3));
    return {gate(1) * activated(2, memory), memory};
  }

  const Cell& cell_;
  const Operands& in_;
  Expr input_;
};

Outcome step_by_step(const Call& call, const Cell& cell, const Operands& in) {
  const Dim steps = in.inputs.extent(0);
  // Reverses time for the backward direction. `x` is [T, D, ...].
  const auto in_running_order = [&](Expr x) {
    if (x.extent(1) == 1) return cell.reverse ? x.flip(0) : x;
    return concat({x.slice(1, 0, 1), x.slice(1, 1, 1).flip(0)}, 1);
  };
  const Expr inputs = in_running_order(in.inputs.move_axis(2, 1));
  const Expr lengths = in.lengths.unsqueeze(1);
  const Expr times = call.iota(steps).unsqueeze(1, 3).broadcast({steps, inputs.extent(1), 1, 1});
  const Expr is_running = in_running_order(times) < lengths;
  const auto advance = [&](Expr input, Expr runs, const Results& states) {
    Results next = CellStep{cell, in, input}.next(states);
    next.push_back(next[0]);
    for (std::size_t i = 0; call.has(4) && i < next.size(); ++i)
      next[i] = i < states.size() ? select(runs, next[i], states[i]) : select(runs, next[i], 0);
    return next;
  };
  Results states;
  for (std::int64_t i = 0; i < cell.states(); ++i) states.push_back(in.states.at(0, i));
  if (steps.most() == 1) {
    states = advance(inputs.at(0, 0), is_running.at(0, 0), states);
    states.back() = states.back().unsqueeze(0);
  } else {
    states =
        call.repeat(steps, states, {inputs, is_running, in.weights, in.extras}, [&](Expr step, const Results& before) {
          return advance(inputs.gather(0, step), is_running.gather(0, step), before);
        });
  }
  const Expr last = stack({states.begin(), states.end() - 1}, 0);
  return {in_running_order(states.back()), call.has(4) ? select(lengths > 0, last, 0) : last};
}

void check_shapes(const Call& call, const Dims& x, std::int64_t directions, std::int64_t gates, std::int64_t width) {
  const Dims state = call.flag("layout") ? Dims{x[1], directions, width} : Dims{directions, x[1], width};
  const std::int64_t rows = gates * width;
  const Dims shapes[] = {
      {directions, rows, x[2]}, {directions, rows, width}, {directions, 2 * rows}, {x[1]}, state, state,
      {directions, 3 * width}};
  for (std::size_t input = 1; input < call.input_count(); ++input) {
    if (!call.has(input)) continue;
    if (call[input].shape() != shapes[input - 1]) {
      invalid("input {} has shape {}, but must have {}", input, to_string(call[input].shape()),
              to_string(shapes[input - 1]));
    }
    if (input == 4 ? is_float(call[4].type()) : !is_float(call[0].type()) || call[input].type() != call[0].type())
      invalid("input {} cannot be {} where input 0 is {}", input, name_of(call[input].type()), name_of(call[0].type()));
  }
}

/// `x` is [T, N, inputs].
Operands operands_of(const Call& call, const Cell& cell, Expr x) {
  const Dim steps = x.extent(0);
  const Expr weights = call[2];
  const Dim directions = weights.extent(0);
  const Dim width = weights.extent(2);
  Expr inputs = matmul(x, call[1].merge(0, 2).transpose({1, 0})).wide().split(2, weights.extents(0, 2));
  const ElementType type = inputs.type();
  Expr extras = call.has(7) ? call[7].wide().split(1, {3, width}) : call.full(type, {directions, 3, width}, 0);
  if (call.has(3)) {
    const Expr biases = call[3].wide().split(1, {2, cell.gates(), width});
    Expr second = biases.at(1, 1);
    if (cell.kind == Cell::Kind::gru_linear_first) {
      extras = second.slice(1, 2, 1).broadcast(extras.shape());
      second = second.slice(1, 0, 2).pad_axis(1, 0, 1, 0);
    }
    inputs = inputs + (biases.at(1, 0) + second).merge(1, 3);
  }
  Expr lengths = Expr{x.builder(), x.builder().size(steps.size())}.broadcast({x.extent(1)});
  if (call.has(4)) {
    // The gather makes a length out of range an error.
    lengths = call[4].cast(ElementType::int64);
    lengths = call.iota(steps + 1).gather(0, select(lengths < 0, lengths - (steps + 1), lengths));
  }
  Results states;
  for (std::int64_t i = 0; i < cell.states(); ++i) {
    states.push_back(!call.has(5 + i)      ? call.full(type, {directions, x.extent(1), width}, 0)
                     : call.flag("layout") ? call[5 + i].wide().move_axis(0, 1)
                                           : call[5 + i].wide());
  }
  return {inputs, weights, extras, lengths, stack(states, 0)};
}

Results recurrent(const Call& call, Cell::Kind kind, const std::vector<std::string>& activations) {
  const bool batch_first = call.flag("layout");
  const Expr x = batch_first ? call.ranked(0, 3).move_axis(0, 1) : call.ranked(0, 3);
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::int64_t width = call.count("hidden_size", call.ranked(2, 3).extent(2).pin());
  Cell cell{kind, direction == "reverse", static_cast<float>(call.number("clip", kInfinity))};
  if (!(cell.clip > 0)) invalid("'clip' is {}, but must be positive", cell.clip);
  read_activations(call, activations, directions, cell);
  check_shapes(call, x.shape(), directions, cell.gates(), width);

  const Operands operands = operands_of(call, cell, x);
  const auto zeros = [&](const Dim& count) { return call.full(x.type(), {count, directions, x.extent(1), width}, 0); };
  // The one-kernel form keeps the weights on chip. A single step gains nothing from that, and many blocks read the
  // weights faster than one.
  const bool is_one_kernel =
      x.extent(0).most() > 1 && ir::suits_one_kernel(cell.gates() * width * width, x.type(),
                                                     directions * x.extent(1).most(), call.hardware().largest_cluster);
  const auto [outputs, states] = operands.inputs.size() == 0 ? Outcome{zeros(x.extent(0)), zeros(cell.states())}
                                 : is_one_kernel             ? in_one_kernel(cell, operands)
                                                             : step_by_step(call, cell, operands);
  Results results{batch_first ? outputs.move_axis(2, 0) : outputs};
  for (std::int64_t i = 0; i < cell.states(); ++i)
    results.push_back(batch_first ? states.at(0, i).move_axis(0, 1) : states.at(0, i));
  for (Expr& result : results) result = result.cast(x.type());
  return results;
}

Results gru(const Call& call) {
  return recurrent(call, call.flag("linear_before_reset") ? Cell::Kind::gru_linear_first : Cell::Kind::gru,
                   {"Sigmoid", "Tanh"});
}

Results lstm(const Call& call) {
  return recurrent(call, call.flag("input_forget") ? Cell::Kind::lstm_coupled : Cell::Kind::lstm,
                   {"Sigmoid", "Tanh", "Tanh"});
}

}  // namespace

Family recurrent_operators() {
  static constexpr Operator kOperators[] = {
      {"GRU", 7, kFloats, 6, gru, check_activations},
      {"LSTM", 7, kFloats, 8, lstm, check_activations},
      {"RNN", 7, kFloats, 6, [](const Call& call) { return recurrent(call, Cell::Kind::rnn, {"Tanh"}); },
       check_activations},
  };
  return kOperators;
}

}  // namespace reprise::ops
