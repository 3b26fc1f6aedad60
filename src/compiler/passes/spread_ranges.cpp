// Dynamic quantisation scales a tensor by its own minimum and maximum. Here that takes two launches, both across the
// device: one reduces pieces of the tensor, and in the other whoever needs the range reduces those results for itself.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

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
constexpr std::size_t kMostStepsInNorm = 48;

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
    for (const Value value : values_of(program_)) {
      const ir::Node& node = program_[value];
      const bool quantises = node.op == Op::map && node.function == Function::cast && bytes_of(node.type) == 1 &&
                             is_float(program_[node.operands[0]].type);
      if (!node.is_constant && quantises) follow(value);
    }
    if (sources_.empty()) return;
    rewriter_.apply([&](Value value) -> std::optional<Value> {
      const ir::Node& node = program_[value];
      if (sources_.contains(value)) return quantise(value);
      if (!on_way_.contains(value) || node.op != Op::reduce) return std::nullopt;
      partials_[value] = partials_of(node);
      return builder_.reshape(builder_.reduce(node.function, partials_[value], {0}, false), node.shape);
    });
  }

 private:
  /// Notes `cast` if it makes codes by scaling and rounding, with a scale that comes from a range.
  void follow(Value cast) {
    std::vector<Value> steps{cast};
    for (bool is_last = false; !is_last;) {
      const ir::Node& node = program_[steps.back()];
      if (std::ssize(steps) == kMostStepsToRange || program_[node.operands[0]].op != Op::map) return;
      is_last = node.function == Function::round;
      steps.push_back(node.operands[0]);
    }
    if (!reads_range(program_[steps.back()].operands.back(), kMostStepsToRange)) return;
    for (const Value step : steps) {
      on_way_.insert(step);
      for (const Value operand : program_[step].operands) reads_range(operand, kMostStepsToRange);
    }
    sources_[cast] = program_[steps.back()].operands[0];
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

  Value in_pieces(Value x, const Size& piece, Function function) {
    const Size size = builder_[x].size;
    const Size pieces = ceil_div(size, piece);
    return builder_.reshape(pad_end(builder_, builder_.reshape(x, {size}), {pieces * piece}, function),
                            {pieces, piece});
  }

  /// The steps, ascending, by which `x` is normalised along its last axis, if it is and has few rows.
  std::vector<Value> norm_before(Value x) const {
    const ir::Node& result = program_[x];
    std::vector<Value> steps;
    std::size_t in_norm = 0;
    bool has_new_reduction = false;
    for (std::set<Value> pending{x}; !pending.empty() && steps.size() < kMostStepsInNorm;) {
      const Value value = pending.extract(std::prev(pending.end())).value();
      const ir::Node& node = program_[value];
      if (pending.empty() && node.size == result.size && std::exchange(has_new_reduction, false))
        in_norm = steps.size();
      if (node.op == Op::reduce) {
        const ir::Node& terms = program_[node.operands[0]];
        if (terms.size != result.size || !terms.shape.back().is_fixed() || terms.shape.back() != result.shape.back() ||
            node.size.most() > 2 * kPartials)
          break;
        has_new_reduction = true;
      } else if (node.op != Op::map && node.op != Op::view) {
        break;
      }
      steps.push_back(value);
      for (const Value operand : node.operands) {
        if (!is_static_[operand]) pending.insert(operand);
      }
    }
    return {steps.rend() - static_cast<std::ptrdiff_t>(in_norm), steps.rend()};
  }

  /// Computes a norm a second time. A kernel has one result, but two that are independent share a launch.
  Value repeat(const std::vector<Value>& norm) {
    std::map<Value, Value> copies;
    for (const Value step : norm) {
      const ir::Node& node = program_[step];
      std::vector<Value> operands;
      operands.reserve(node.operands.size());
      for (const Value operand : node.operands)
        operands.push_back(copies.contains(operand) ? copies[operand] : rewriter_(operand));
      if (node.op != Op::reduce) {
        copies[step] = builder_.rebuild(node, std::move(operands));
        continue;
      }
      // One more axis keeps the builder from merging it with the first.
      Sizes shape = builder_.shape(operands[0]);
      shape.insert(shape.begin(), 1);
      const Value terms = builder_.reshape(operands[0], shape);
      copies[step] =
          builder_.reshape(builder_.reduce(node.function, terms, {std::ssize(shape) - 1}, false), node.shape);
    }
    return copies[norm.back()];
  }

  /// A short vector with the same minimum or maximum.
  Value partials_of(const ir::Node& range) {
    const Value x = reordering_of(program_, range.operands[0]).source;
    const ir::Node& node = program_[x];
    if (node.size.most() <= kShortestPiece) return builder_.reshape(rewriter_(x), {node.size});
    const std::vector<Value> norm = norm_before(x);
    const auto partials = [&](Function function) {
      const std::int64_t piece = piece_of(node.size, std::max(node.size.most() / kPartials, kShortestPiece));
      const Value pieces = norm.empty()
                               ? in_pieces(rewriter_(x), piece, function)
                               : builder_.reshape(repeat(norm), {node.size / node.shape.back(), node.shape.back()});
      return builder_.reduce(function, pieces, {1}, false);
    };
    // The concat makes both the result of one kernel.
    const Value both = builder_.concat({partials(Function::min), partials(Function::max)}, 0);
    const Size count = builder_[both].size / 2;
    return builder_.slice(both, 0, range.function == Function::min ? 0 : count, count);
  }

  /// Computes the value as rows, each with reductions of its own.
  Value quantise(Value value) {
    const ir::Node& node = program_[value];
    piece_ = piece_of(node.size, std::clamp(node.size.most() / kRows, kShortestRow, kLongestRow));
    // A norm that only its range and its codes read is not stored, but shares their kernel, and so its rows.
    if (const Value x = sources_.at(value);
        node.size.most() > kShortestPiece && uses_.count(x) == 2 && !norm_before(x).empty())
      piece_ = program_[x].shape.back();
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
        operands.push_back(builder_.broadcast(by_row(operand, steps - 1), {rows_, node.size == 1 ? Size{1} : piece_}));
      result = builder_.rebuild(node, std::move(operands));
    }
    return by_row_[value] = result;
  }

  Rewriter& rewriter_;
  ir::Builder& builder_ = rewriter_.builder();
  const ir::Program& program_ = rewriter_.program();
  PerValue<bool> is_static_ = static_values(program_);
  Uses uses_{program_};
  std::map<Value, Value> sources_;  ///< What each cast to codes quantises.
  std::set<std::pair<Value, int>> seen_;
  std::set<Value> on_way_;           ///< The ranges, and the values between them and the codes.
  std::map<Value, Value> partials_;  ///< By range.

  // Of the codes that are being rewritten.
  Size piece_ = 1;
  Size rows_ = 1;
  std::map<Value, Value> by_row_;
};

}  // namespace

void spread_ranges(Rewriter& rewriter) { RangeSpreader{rewriter}.run(); }

}  // namespace reprise::compiler
