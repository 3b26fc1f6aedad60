// Dynamic quantisation scales a tensor by its own minimum and maximum. Here that takes two launches, both across the
// device: one reduces pieces of the tensor, and in the other whoever needs the range reduces those results for itself.
#include <algorithm>
#include <map>
#include <set>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/weights.hpp"
#include "core/element_type.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

// A block makes each partial result, and a wave each row of codes.
constexpr std::int64_t kPartials = 128;
constexpr std::int64_t kShortestPiece = 1024;
constexpr std::int64_t kRows = 1024;
constexpr std::int64_t kShortestRow = 256;
// A row kernel writes at most this many results for each row, if its reductions are short.
constexpr std::int64_t kLongestRow = 2048;
constexpr int kMostStepsToRange = 16;

/// A length that cuts `size` into pieces of at most `wanted`. A divisor saves the bounds checks.
std::int64_t piece_of(const Size& size, std::int64_t wanted) {
  constexpr std::int64_t kVector = 8;
  if (size.is_fixed() && size.fixed() <= wanted) return size.fixed();
  const std::int64_t whole = wanted / kVector * kVector;
  for (std::int64_t piece = whole; piece >= whole / 2; piece -= kVector) {
    if (size.content() % piece == 0) return piece;
  }
  return whole;
}

class RangeSpreader {
 public:
  explicit RangeSpreader(Rewriter& rewriter) : rewriter_{rewriter} {}

  void run() {
    std::set<Value> codes;
    for (const Value value : values_of(program_)) {
      const ir::Node& node = program_[value];
      const bool quantises = node.op == Op::map && node.function == Function::cast && bytes_of(node.type) == 1 &&
                             is_float(program_[node.operands[0]].type);
      if (!node.is_constant && quantises && quantises_by_range(value)) codes.insert(value);
    }
    if (codes.empty()) return;
    rewriter_.apply([&](Value value) -> std::optional<Value> {
      const ir::Node& node = program_[value];
      if (codes.contains(value)) return quantise(value);
      if (!on_way_.contains(value) || node.op != Op::reduce) return std::nullopt;
      partials_[value] = partials_of(node);
      return builder_.reshape(builder_.reduce(node.function, partials_[value], {0}, false), node.shape);
    });
  }

 private:
  /// Whether `cast` makes codes by scaling and rounding, with a scale that comes from a range.
  bool quantises_by_range(Value cast) {
    std::vector<Value> steps{cast};
    for (bool is_last = false; !is_last;) {
      const ir::Node& node = program_[steps.back()];
      if (std::ssize(steps) == kMostStepsToRange || program_[node.operands[0]].op != Op::map) return false;
      is_last = node.function == Function::round;
      steps.push_back(node.operands[0]);
    }
    if (!reads_range(program_[steps.back()].operands.back(), kMostStepsToRange)) return false;
    for (const Value step : steps) {
      on_way_.insert(step);
      for (const Value operand : program_[step].operands) reads_range(operand, kMostStepsToRange);
    }
    return true;
  }

  /// Whether the value repeats one number, to which a few maps lead from the minimum or maximum of a whole tensor.
  bool reads_range(Value value, int steps) {
    value = under_views(program_, value);
    const ir::Node& node = program_[value];
    if (node.size != 1 || node.is_constant) return false;
    if (on_way_.contains(value)) return true;
    if (steps == 0 || !seen_.emplace(value, steps).second) return false;
    bool reads = node.op == Op::reduce && (node.function == Function::min || node.function == Function::max);
    if (node.op == Op::map) {
      for (const Value operand : node.operands) reads = reads_range(operand, steps - 1) || reads;
    }
    if (reads) on_way_.insert(value);
    return reads;
  }

  Value in_pieces(Value x, std::int64_t piece, Function function) {
    const Size size = builder_[x].size;
    const Size pieces = ceil_div(size, piece);
    return builder_.reshape(pad_end(builder_, builder_.reshape(x, {size}), {pieces * piece}, function),
                            {pieces, piece});
  }

  /// A short vector with the same minimum or maximum.
  Value partials_of(const ir::Node& range) {
    const Value x = reordering_of(program_, rewriter_(range.operands[0])).source;
    const Size size = builder_[x].size;
    if (size.most() <= kShortestPiece) return builder_.reshape(x, {size});
    const std::int64_t piece = piece_of(size, std::max(size.most() / kPartials, kShortestPiece));
    return builder_.reduce(range.function, in_pieces(x, piece, range.function), {1}, false);
  }

  /// Computes the value as rows, each with reductions of its own.
  Value quantise(Value value) {
    const ir::Node& node = program_[value];
    piece_ = piece_of(node.size, std::clamp(node.size.most() / kRows, kShortestRow, kLongestRow));
    rows_ = ceil_div(node.size, piece_);
    by_row_.clear();
    const Value all = builder_.reshape(by_row(value, kMostStepsToRange), {rows_ * piece_});
    return builder_.reshape(builder_.slice(all, 0, 0, node.size), node.shape);
  }

  /// The value as [rows, piece], or as [rows, 1] if it is one number.
  Value by_row(Value value, int steps) {
    if (const auto known = by_row_.find(value); known != by_row_.end()) return known->second;
    const ir::Node& node = program_[value];
    Value result;
    if (const Value source = under_views(program_, value); source != value && program_[source].size == 1) {
      result = by_row(source, steps);
    } else if (!on_way_.contains(value) || (steps == 0 && node.op == Op::map)) {
      result = node.size == 1 ? builder_.broadcast(builder_.reshape(rewriter_(value), {}), {rows_, 1})
                              : in_pieces(rewriter_(value), piece_, Function::add);
    } else if (node.op == Op::reduce) {
      const Value partials = partials_.at(value);
      result =
          builder_.reduce(node.function, builder_.broadcast(partials, {rows_, builder_[partials].size}), {1}, true);
    } else {
      std::vector<Value> operands;
      operands.reserve(node.operands.size());
      for (const Value operand : node.operands)
        operands.push_back(builder_.broadcast(by_row(operand, steps - 1), {rows_, node.size == 1 ? 1 : piece_}));
      result = builder_.rebuild(node, std::move(operands));
    }
    return by_row_[value] = result;
  }

  Rewriter& rewriter_;
  ir::Builder& builder_ = rewriter_.builder();
  const ir::Program& program_ = rewriter_.program();
  std::set<std::pair<Value, int>> seen_;
  std::set<Value> on_way_;           ///< The ranges, and the values between them and the codes.
  std::map<Value, Value> partials_;  ///< By range.

  // Of the codes that are being rewritten.
  std::int64_t piece_ = 1;
  Size rows_ = 1;
  std::map<Value, Value> by_row_;
};

}  // namespace

void spread_ranges(Rewriter& rewriter) { RangeSpreader{rewriter}.run(); }

}  // namespace reprise::compiler
