// The library ops that run along time, at their edges, against the host's evaluator.
#include <array>
#include <cmath>
#include <numbers>

#include "ir/library/fourier.hpp"
#include "ir/library/linear_attention.hpp"
#include "ir/library/recurrence.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Cell;
using ir::Value;
using Activation = Cell::Activation::Kind;

class SequenceKernels : public ::testing::Test {
 protected:
  static Cell usual(Cell::Kind kind) {
    Cell cell{kind};
    const Activation first = kind == Cell::Kind::rnn ? Activation::tanh : Activation::sigmoid;
    cell.activations.fill({{{first}, {Activation::tanh}, {Activation::tanh}}});
    return cell;
  }

  /// The sequences have all the steps, none, and some.
  void add_recurrence(const Cell& cell, std::int64_t width, std::int64_t directions = 1, std::int64_t batch = 1,
                      ElementType weight_type = float32) {
    constexpr std::int64_t kSteps = 3;
    const ElementType type = is_half(weight_type) ? float32 : weight_type;
    const std::int64_t columns = cell.gates() * width;
    Tensor lengths{int64, {batch}};
    for (std::int64_t i = 0; i < batch; ++i)
      lengths.mutable_values<std::int64_t>()[i] = std::array{kSteps, 0L, 2L}[i % 3];
    outputs.push_back(p.library_op(ir::kRecurrence, type, {kSteps + cell.states(), directions, batch, width},
                                   {p.given(type, {kSteps, batch, directions, columns}, 0.25F),
                                    p.fixed(weight_type, {directions, width, columns}, width > 32 ? 0x1p-5F : 0x1p-3F),
                                    p.fixed(type, {directions, 3, width}, 0.125F), p.given(lengths),
                                    p.given(type, {cell.states(), directions, batch, width}, 0.25F)},
                                   cell.parameters()));
  }

  void add_fourier(ElementType type, std::int64_t length, std::int64_t bins, std::int64_t parts, bool inverse) {
    Tensor roots{float64, {length, 2}};
    for (std::int64_t i = 0; i < length; ++i) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
      roots.mutable_values<double>()[2 * i] = std::cos(angle);
      roots.mutable_values<double>()[2 * i + 1] = std::sin(angle);
    }
    outputs.push_back(p.library_op(ir::kFourier, type, {2, bins, parts},
                                   {p.given(type, {2, length, 2}, 0x1p-6F), p.cast(p.constant(roots), type)},
                                   {inverse ? 1 : 0}));
  }

  void add_linear_attention(std::int64_t group, std::int64_t depth, std::int64_t width, bool corrects,
                            std::int64_t kept) {
    const auto given = [&](const Shape& shape) { return p.given(float32, shape, 0.125F); };
    const Value decays = p.given(p.random(float32, {2, 3, 3, depth}, 4, 8, 0.125F));
    outputs.push_back(p.library_op(ir::kLinearAttention, float32, {18 * group * width + 6 * kept * depth * width},
                                   {given({2, 3, 3, group, depth}), p.given(float32, {2, 3, 3, depth}, 0x1p-5F),
                                    given({2, 3, 3, width}), decays, given({2, 3, 3}), given({2, 3, depth, width})},
                                   {corrects ? 1 : 0, kept}));
  }

  void check(double tolerance) { EXPECT_EQ(expect_as_evaluated(p, outputs, tolerance), outputs.size()); }

  Programs p;
  std::vector<Value> outputs;
};

TEST_F(SequenceKernels, EachCellRunsBothWaysWithEveryActivation) {
  int next = 0;
  for (const Cell::Kind kind :
       {Cell::Kind::lstm, Cell::Kind::lstm_coupled, Cell::Kind::gru, Cell::Kind::gru_linear_first, Cell::Kind::rnn}) {
    Cell cell = usual(kind);
    cell.clip = 1.5F;
    for (Cell::Activation& each : cell.activations[1]) each = {static_cast<Activation>(next++ % 11), 0.25F, 0.75F};
    if (kind == Cell::Kind::gru) cell.activations[0][1].kind = Activation::affine;
    if (kind == Cell::Kind::gru) cell.activations[0][1].alpha = 0.5F;
    add_recurrence(cell, 1 + 6 * static_cast<int>(kind), 2, 3);
  }
  check(1e-5);
}

TEST_F(SequenceKernels, WeightsThatFillTheRegistersOrExceedThem) {
  add_recurrence(usual(Cell::Kind::gru), 128);
  add_recurrence(usual(Cell::Kind::lstm), 128, 1, 1, float16);
  add_recurrence(usual(Cell::Kind::gru), 150);
  add_recurrence(usual(Cell::Kind::lstm), 256);
  Cell backwards = usual(Cell::Kind::rnn);
  backwards.reverse = true;
  add_recurrence(backwards, 511);
  check(1e-5);
}

/// Where the device has clusters, these take several blocks, of which the last has fewer units or none.
TEST_F(SequenceKernels, WideCells) {
  add_recurrence(usual(Cell::Kind::gru), 131, 2, 3);
  add_recurrence(usual(Cell::Kind::lstm_coupled), 257, 2, 3);
  add_recurrence(usual(Cell::Kind::gru_linear_first), 300, 1, 1, float16);
  check(1e-5);
}

TEST_F(SequenceKernels, Float64KeepsItsPrecision) {
  add_recurrence(usual(Cell::Kind::lstm), 100, 1, 1, float64);
  add_fourier(float64, ir::longest_fourier(float64), 1025, 2, false);
  check(1e-13);
}

TEST_F(SequenceKernels, FourierTransformsOfEveryRadix) {
  add_fourier(float32, 2, 2, 2, false);
  add_fourier(float32, 13 * 11 * 7 * 3, 3003, 2, true);
  add_fourier(float32, 400, 201, 2, false);
  add_fourier(float32, 270, 270, 1, true);
  add_fourier(float32, ir::longest_fourier(float32), 4096, 2, false);
  check(3e-6);
}

TEST_F(SequenceKernels, LinearAttentionWithTeamsOfOneThreadToAWave) {
  add_linear_attention(1, 5, 3, true, 3);
  add_linear_attention(3, 27, 6, false, 2);
  add_linear_attention(2, 128, 16, true, 1);
  add_linear_attention(1, 600, 4, true, 1);
  check(1e-5);
}

}  // namespace
}  // namespace reprise::testing
