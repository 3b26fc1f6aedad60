#pragma once

#include <array>
#include <limits>

#include "ir/library_op.hpp"

namespace reprise::ir {

/// What an RNN, a GRU or an LSTM does in each step. The gates are in ONNX's order.
struct Cell {
  // Keep both enums in step with those in src/kernels/library/recurrence.hpp.
  enum class Kind : std::uint8_t { rnn, gru, gru_linear_first, lstm, lstm_coupled };
  struct Activation {
    enum class Kind : std::uint8_t {
      sigmoid,
      tanh,
      relu,
      softsign,
      softplus,
      leaky_relu,
      thresholded_relu,
      elu,
      affine,
      scaled_tanh,
      hard_sigmoid,
    };

    Kind kind = Kind::sigmoid;
    float alpha = 0;
    float beta = 0;
  };

  static Cell from_parameters(const Sizes& parameters);
  Sizes parameters() const;

  bool is_lstm() const { return kind == Kind::lstm || kind == Kind::lstm_coupled; }
  std::int64_t gates() const { return is_lstm() ? 4 : kind == Kind::rnn ? 1 : 3; }
  std::int64_t states() const { return is_lstm() ? 2 : 1; }

  Kind kind = Kind::rnn;
  bool reverse = false;  ///< For the first direction. A second direction always runs backwards.
  float clip = std::numeric_limits<float>::infinity();
  std::array<std::array<Activation, 3>, 2> activations{};  ///< For each direction.
};

/// The kernel runs each sequence in a cluster of at least this many blocks, which is a power of two.
std::int64_t fewest_cell_blocks(std::int64_t weights, int largest_cluster);

/// Whether the kernel is faster than a loop of matmuls, for a cell with this many recurrence weights in a direction.
bool suits_one_kernel(std::int64_t weights, ElementType type, std::int64_t sequences, int largest_cluster);

/// Runs a Cell of width H over N sequences of T steps, in D directions. All but the weights and lengths are float32 or
/// float64. The operands are:
/// - [T, N, D, gates * H]: what the input and the biases add to each gate;
/// - [D, H, gates * H]: the recurrence weights;
/// - [D, 3, H]: an LSTM's peepholes, or first the bias that a linear-first GRU adds before the reset;
/// - [N]: the lengths, as int64 from 0 to T;
/// - [states, D, N, H]: the first states.
/// Gives [T + states, D, N, H]: the outputs, zero past a sequence's end, then the last states, zero if it is empty.
extern const LibraryOp kRecurrence;

}  // namespace reprise::ir
