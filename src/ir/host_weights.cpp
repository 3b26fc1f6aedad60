#include "ir/host_weights.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/element_type.hpp"
#include "ir/evaluator.hpp"
#include "ir/extract.hpp"
#include "ir/host_floats.hpp"
#include "ir/host_moves.hpp"
#include "ir/strides.hpp"

namespace reprise::ir {
namespace {

constexpr std::int64_t kPiece = 2048;
using Piece = std::array<float, kPiece>;
/// A value with a higher streaming cost is stored. This bounds the recursion, and the work that is repeated when a
/// value has several readers.
constexpr int kMostCost = 24;
/// Locating a contiguous run in a view costs about as much as copying this many elements.
constexpr std::int64_t kShortestRun = 16;

bool fits_float(ElementType type) { return type == ElementType::float32 || is_half(type); }

bool is_alias(const Node& node) {
  if (node.op != Op::view) return node.op == Op::kept || (node.op == Op::map && node.function == Function::copy);
  const std::vector<FixedDimension> dimensions = fixed_dimensions(node.shape, node.strides);
  return dimensions.empty() || (dimensions.size() == 1 && dimensions[0].stride == 1);
}

/// Calls `visit(first, piece)` for the consecutive parts of `count` elements.
template <class Visit>
void for_each_piece(std::int64_t count, const Visit& visit) {
  Piece piece;
  for (std::int64_t first = 0; first < count; first += kPiece)
    visit(first, std::span<float>{piece}.first(std::min(kPiece, count - first)));
}

void write_one(ElementType type, double value, std::byte* to, std::int64_t place) {
  const auto narrow = static_cast<float>(value);
  host::write_floats(type, {&narrow, 1}, to + bytes_of(type, place));
}

}  // namespace

Tensor WeightEvaluator::evaluate(Value value) {
  stored_.clear();
  streamed_.clear();
  for (Block& block : blocks_) block.used = 0;
  for (const Value next : cone_of(program_, {value}, [](Value) { return false; })) {
    const Node& node = program_[next];
    // Store the operand of a strided view now. Otherwise a chain of such views would make read_view recurse without
    // bound.
    if (node.op == Op::view && !is_alias(node)) stored(node.operands[0]);
    if (const int cost = streaming_cost(node); cost != 0) streamed_[next] = cost;
    if (!streamed_.contains(next) || streamed_[next] > kMostCost) stored(next);
  }
  return stored(value);
}

int WeightEvaluator::streaming_cost(const Node& node) const {
  if (!fits_float(node.type) || node.size == 0 || (node.op != Op::map && node.op != Op::view)) return 0;
  if (node.op == Op::view && !is_alias(node)) {
    const auto [extent, stride] = fixed_dimensions(node.shape, node.strides).back();
    return extent >= kShortestRun && (stride == 0 || stride == 1) ? 1 : 0;
  }
  if (!is_alias(node) && node.function != Function::cast && !host::is_arithmetic(node.function)) return 0;
  int cost = 1;
  for (const Value operand : node.operands) {
    if (!fits_float(program_[operand].type)) return 0;
    if (!stored_.contains(operand)) cost += streamed_.at(operand);
  }
  return cost;
}

std::span<std::byte> WeightEvaluator::take(std::size_t bytes) {
  constexpr std::int64_t kAlignment = 64;
  constexpr std::int64_t kLeastBlock = 64 << 10;
  const std::int64_t padded = round_up(static_cast<std::int64_t>(bytes), kAlignment);
  auto block =
      std::ranges::find_if(blocks_, [&](const Block& each) { return each.used + padded <= each.memory.size(); });
  if (block == blocks_.end())
    block = blocks_.insert(block, {Tensor{ElementType::uint8, {std::max(padded, kLeastBlock)}}});
  block->used += padded;
  return block->memory.mutable_bytes().subspan(block->used - padded, bytes);
}

const Tensor& WeightEvaluator::stored(Value value) {
  if (const auto known = stored_.find(value); known != stored_.end()) return known->second;
  return stored_.emplace(value, compute(value)).first->second;
}

Tensor WeightEvaluator::compute(Value value) {
  const Node& node = program_[value];
  const auto written_by = [&](const auto& write) {
    const std::span<std::byte> to = take(bytes_of(node.type, node.size.fixed()));
    write(to.data());
    return Tensor{node.type, fixed(node.shape), to};
  };
  if (node.op == Op::map && !is_alias(node) && streamed_.contains(value))
    return written_by([&](std::byte* to) { write_pieces(value, to); });
  const bool sums_floats = fits_float(node.type) && !node.operands.empty() && program_[node.operands[0]].size != 0 &&
                           fits_float(program_[node.operands[0]].type);
  if (node.op == Op::reduce && node.function == Function::add && sums_floats)
    return written_by([&](std::byte* to) { write_sums(node, to); });
  if (node.op == Op::contract && sums_floats) return written_by([&](std::byte* to) { write_matmul(node, to); });

  std::vector<Tensor> operands;
  operands.reserve(node.operands.size());
  for (const Value operand : node.operands) operands.push_back(stored(operand));
  if (node.op == Op::view && !is_alias(node))
    return written_by([&](std::byte* to) { host::write_view(node, operands[0], to); });
  if (node.op == Op::pad)
    return written_by([&](std::byte* to) { host::write_pad(node, operands[0], operands[1], to); });
  if (node.op == Op::concat) return written_by([&](std::byte* to) { host::write_concat(node, operands, to); });
  return evaluate_node(node, operands);
}

void WeightEvaluator::read(Value value, std::int64_t first, std::span<float> to) {
  const Node& node = program_[value];
  if (const auto known = stored_.find(value); known != stored_.end()) {
    host::read_floats(node.type, &known->second.bytes()[bytes_of(node.type, first)], to);
  } else if (node.op == Op::view) {
    read_view(node, first, to);
  } else {
    read_map(node, first, to);
    if (!is_half(node.type) || node.function == Function::copy) return;
    std::array<Float16, kPiece> rounded;
    host::write_floats(node.type, to, reinterpret_cast<std::byte*>(rounded.data()));
    host::read_floats(node.type, reinterpret_cast<const std::byte*>(rounded.data()), to);
  }
}

void WeightEvaluator::read_map(const Node& node, std::int64_t first, std::span<float> to) {
  read(node.operands[0], first, to);
  if (node.operands.size() == 1) return;
  Piece second;
  read(node.operands[1], first, std::span<float>{second}.first(to.size()));
  host::combine(node.function, to, second.data());
}

void WeightEvaluator::read_view(const Node& node, std::int64_t first, std::span<float> to) {
  if (is_alias(node)) return read(node.operands[0], node.offset.fixed() + first, to);
  const std::vector<FixedDimension> dimensions = fixed_dimensions(node.shape, node.strides);
  const std::byte* const source = stored(node.operands[0]).bytes().data();
  const auto [extent, stride] = dimensions.back();
  while (!to.empty()) {
    std::int64_t offset = node.offset.fixed();
    std::int64_t rest = first;
    for (std::size_t axis = dimensions.size(); axis-- > 0; rest /= dimensions[axis].extent)
      offset += rest % dimensions[axis].extent * dimensions[axis].stride;
    const std::span<float> run = to.first(std::min(extent - first % extent, std::ssize(to)));
    host::read_floats(node.type, source + bytes_of(node.type, offset), stride == 0 ? run.first(1) : run);
    for (std::size_t done = 1; stride == 0 && done < run.size(); done *= 2)
      std::copy_n(run.data(), std::min(done, run.size() - done), &run[done]);
    first += std::ssize(run);
    to = to.subspan(run.size());
  }
}

void WeightEvaluator::write_pieces(Value value, std::byte* to) {
  const Node& node = program_[value];
  for_each_piece(node.size.fixed(), [&](std::int64_t first, std::span<float> piece) {
    read_map(node, first, piece);
    host::write_floats(node.type, piece, to + bytes_of(node.type, first));
  });
}

void WeightEvaluator::write_sums(const Node& node, std::byte* to) {
  const std::int64_t length = program_[node.operands[0]].shape.back().fixed();
  double sum = 0;
  for_each_piece(node.size.fixed() * length, [&](std::int64_t first, std::span<float> piece) {
    read(node.operands[0], first, piece);
    while (!piece.empty()) {
      const std::int64_t count = std::min(length - first % length, std::ssize(piece));
      sum += host::sum_of(piece.first(count));
      piece = piece.subspan(count);
      first += count;
      if (first % length == 0) write_one(node.type, std::exchange(sum, 0), to, first / length - 1);
    }
  });
}

void WeightEvaluator::write_matmul(const Node& node, std::byte* to) {
  // Convert the operand with fewer rows to floats once, and stream the other operand's rows past it.
  const std::size_t few = node.shape[1].fixed() <= node.shape[2].fixed() ? 0 : 1;
  const std::int64_t held_rows = node.shape[1 + few].fixed();
  const std::int64_t passing_rows = node.shape[2 - few].fixed();
  const std::int64_t length = program_[node.operands[0]].shape[2].fixed();
  const auto read_all = [&](Value value, std::int64_t first, std::span<float> all) {
    for (std::int64_t done = 0; done < std::ssize(all); done += kPiece)
      read(value, first + done, all.subspan(done, std::min(kPiece, std::ssize(all) - done)));
  };
  std::vector<float> held(held_rows * length);
  std::vector<float> row(length);
  for (std::int64_t batch = 0; batch < node.shape[0].fixed(); ++batch) {
    read_all(node.operands[few], batch * held_rows * length, held);
    for (std::int64_t i = 0; i < passing_rows; ++i) {
      read_all(node.operands[1 - few], (batch * passing_rows + i) * length, row);
      for (std::int64_t j = 0; j < held_rows; ++j) {
        const std::int64_t place = few == 0 ? j * passing_rows + i : i * held_rows + j;
        write_one(node.type, host::sum_of_products(row, &held[j * length]), to,
                  batch * held_rows * passing_rows + place);
      }
    }
  }
}

}  // namespace reprise::ir
