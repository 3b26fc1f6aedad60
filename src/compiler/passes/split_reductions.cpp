// Splits long reductions with few rows in two: many short pieces that fill the device, then a sum of the pieces. The
// pieces follow the order in which the operand is stored, so that the loads are coalesced in any layout.
#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <set>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/weights.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// An axis of a reduction's operand.
struct TermAxis {
  Size extent;
  Size stride;  ///< In the value that the terms come from.
  Size row;     ///< The stride in the reduction's result, which is 0 for a reduced axis.

  bool is_reduced() const { return row == 0; }
  bool operator==(const TermAxis&) const = default;
};

/// Where the terms of a reduction lie in `source`.
struct Terms {
  Value source;
  std::vector<TermAxis> axes;  ///< The longest stride first.

  bool operator==(const Terms&) const = default;
};

/// Sorts the axes, and merges neighbours that are contiguous both in the source and in the result.
std::vector<TermAxis> in_storage_order(std::vector<TermAxis> axes) {
  std::ranges::stable_sort(axes, std::greater{}, [](const TermAxis& axis) {
    return std::pair{axis.stride.most(), axis.row.most()};
  });
  std::vector<TermAxis> merged;
  for (const TermAxis& axis : axes) {
    if (axis.extent == 1) continue;
    if (!merged.empty() && merged.back().stride == axis.stride * axis.extent &&
        merged.back().row == axis.row * axis.extent) {
      merged.back() = {merged.back().extent * axis.extent, axis.stride, axis.row};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

/// The same terms in the operand of `view`. None unless the view only reorders and repeats, along the terms' axes.
std::optional<Terms> below_view(const ir::Program& program, const Terms& terms, const ir::Node& view) {
  if (view.offset != 0) return std::nullopt;
  const std::vector<ir::Dimension> dimensions = ir::coalesce(view.shape, view.strides);
  std::vector<TermAxis> axes;
  for (TermAxis rest : terms.axes) {
    Size start = 1;
    for (const auto& [extent, stride] : std::views::reverse(dimensions)) {
      const Size end = start * extent;
      if (rest.extent != 1 && !rest.stride.divided_by(end)) {
        const std::optional<Size> step = rest.stride.divided_by(start);
        const std::optional<Size> room = end.divided_by(rest.stride);
        if (!step || !room || !(room->divided_by(rest.extent) || rest.extent.divided_by(*room))) return std::nullopt;
        const Size taken = room->divided_by(rest.extent) ? rest.extent : *room;
        axes.push_back({taken, stride * *step, rest.row});
        rest = {rest.extent / taken, rest.stride * taken, rest.row * taken};
      }
      start = end;
    }
    axes.push_back(rest);
  }
  Terms below{view.operands[0], in_storage_order(std::move(axes))};
  Size covered = 1;
  for (const TermAxis& axis : std::views::reverse(below.axes)) {
    if (axis.stride == 0) continue;
    if (axis.stride != covered) return std::nullopt;
    covered *= axis.extent;
  }
  return covered == program[below.source].size ? std::optional{below} : std::nullopt;
}

/// Follows the terms through what leaves their values as they are. With `is_loose`, also through repeats and rounding.
Terms traced(const ir::Program& program, Terms terms, bool is_loose = false) {
  while (true) {
    const ir::Node& node = program[terms.source];
    if (widens(program, node) || (is_loose && node.op == Op::map && node.function == Function::cast &&
                                  is_float(node.type) && is_float(program[node.operands[0]].type))) {
      terms.source = node.operands[0];
      continue;
    }
    if (node.op != Op::view || !(is_loose || ir::is_permutation(program, node))) return terms;
    const std::optional<Terms> below = below_view(program, terms, node);
    if (!below) return terms;
    terms = *below;
  }
}

Size length_of_row(const ir::Program& program, const ir::Node& reduction) {
  return program[reduction.operands[0]].shape.back();
}

Terms terms_of(const ir::Program& program, const ir::Node& reduction) {
  const Size length = length_of_row(program, reduction);
  return traced(program, {reduction.operands[0], in_storage_order({{reduction.size, length, 1}, {length, 1, 0}})});
}

bool is_count(const ir::Program& program, Value value, const Size& count) {
  const ir::Node& node = program[under_views(program, value)];
  if (node.op == Op::map && node.function == Function::cast) {
    const ir::Node& size = program[under_views(program, node.operands[0])];
    return size.op == Op::size && size.offset == count && !is_half(node.type);
  }
  if (node.op != Op::constant || node.size != 1 || !count.is_fixed()) return false;
  if (node.type == ElementType::float64) return node.data->values<double>()[0] == static_cast<double>(count.fixed());
  return node.type == ElementType::float32 && node.data->values<float>()[0] == static_cast<float>(count.fixed());
}

/// If `reduction` is the sum of (x - mean)^2 over each row: the sum of x that the mean comes from.
std::optional<Value> sum_for_centre(const ir::Program& program, const ir::Node& reduction) {
  const auto applies = [&](const Terms& terms, Function function) {
    return program[terms.source].op == Op::map && program[terms.source].function == function;
  };
  const auto operand = [&](const Terms& terms, std::size_t i, bool is_loose = false) {
    return traced(program, {program[terms.source].operands[i], terms.axes}, is_loose);
  };
  const Terms square = terms_of(program, reduction);
  if (reduction.function != Function::add || !(applies(square, Function::mul) || applies(square, Function::fused_mul)))
    return std::nullopt;
  const Terms centred = operand(square, 0);
  if (centred != operand(square, 1) || !applies(centred, Function::sub)) return std::nullopt;
  const Terms mean = operand(centred, 1, true);
  if (!applies(mean, Function::div) ||
      !is_count(program, program[mean.source].operands[1], length_of_row(program, reduction))) {
    return std::nullopt;
  }
  const Terms total = operand(mean, 0, true);
  const ir::Node& sum = program[total.source];
  const bool matches = sum.op == Op::reduce && sum.function == Function::add && sum.type == reduction.type &&
                       std::ranges::all_of(total.axes, [](const TermAxis& axis) { return axis.stride == axis.row; }) &&
                       terms_of(program, sum) == operand(centred, 0);
  return matches ? std::optional{total.source} : std::nullopt;
}

/// The source as [outer, along, inner], where `along` is the longest reduced axis.
struct Cut {
  Terms terms;
  std::size_t axis = 0;
  Size outer = 1;
  Size along = 1;
  Size inner = 1;
  std::int64_t piece = 1;  ///< 1 if the terms are only reordered.

  Size pieces() const { return ceil_div(along, piece); }
  bool is_exact() const { return pieces() * piece == along; }
};

/// A block takes a piece for one cache line of neighbouring rows, and holds it in registers.
std::int64_t piece_for(const Cut& cut) {
  constexpr std::int64_t kBlocks = 256;
  const std::int64_t elements = std::clamp<std::int64_t>((cut.outer * cut.along * cut.inner).most() / kBlocks, 2048,
                                                         cut.inner == 1 ? 8192 : 16384);
  const std::int64_t together = cut.inner == 1 ? 1 : std::clamp<std::int64_t>(cut.inner.most(), 8, 64);
  const auto wanted = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::min(elements / together, cut.along.most() / 2))));
  // A divisor saves the bounds checks. A contiguous piece must also be whole vectors.
  for (std::int64_t piece = wanted; piece > wanted / 2; piece -= cut.inner == 1 ? 8 : 1) {
    if (cut.along.content() % piece == 0) return piece;
  }
  return wanted;
}

class ReductionSplitter {
 public:
  explicit ReductionSplitter(Rewriter& rewriter)
      : rewriter_{rewriter}, builder_{rewriter.builder()}, program_{rewriter.program()} {}

  void run() {
    const std::vector<Value> values = values_of(program_);
    for (const Value value : std::views::reverse(values)) {
      if (program_[value].op == Op::reduce && !program_[value].is_constant) plan(value);
    }
    if (cuts_.empty()) return;
    rewriter_.apply([&](Value value) { return cuts_.contains(value) ? std::optional{split(value)} : std::nullopt; });
  }

 private:
  void plan(Value reduction) {
    constexpr std::int64_t kShortest = 64;
    const ir::Node& node = program_[reduction];
    const std::int64_t length = length_of_row(program_, node).most();
    if (length < kShortest) return;
    const std::optional<Value> sum = sum_for_centre(program_, node);
    Cut cut{terms_of(program_, sum ? program_[*sum] : node)};
    const std::vector<TermAxis>& axes = cut.terms.axes;
    const auto reduced_extent = [](const TermAxis& axis) { return axis.is_reduced() ? axis.extent.most() : 0; };
    cut.axis = std::ranges::max_element(axes, {}, reduced_extent) - axes.begin();
    for (std::size_t i = 0; i < axes.size(); ++i)
      (i < cut.axis ? cut.outer : i == cut.axis ? cut.along : cut.inner) *= axes[i].extent;
    const std::int64_t rows = node.size.most();
    // As the groups of a channels-last image are. Short ones stay whole, but are read in the order of storage too.
    const bool is_interleaved = cut.inner != 1 && std::ranges::count_if(axes, &TermAxis::is_reduced) > 1;
    const bool is_long =
        cut.inner == 1 ? rows < 128 && length > 65536 : rows < 2048 && length > (is_interleaved ? 8192 : 2048);
    const bool is_split = is_long && cut.along.most() >= kShortest;
    if (!is_split && !(is_interleaved && (sum || centres_.contains(reduction)))) return;
    if (is_split) cut.piece = piece_for(cut);
    cuts_.emplace(reduction, std::move(cut));
    if (sum) {
      centres_.insert(*sum);
      variances_.insert(reduction);
    }
  }

  Value split(Value reduction) {
    const ir::Node& node = program_[reduction];
    const Cut& cut = cuts_.at(reduction);
    const ElementType wide = is_half(node.type) ? ElementType::float32 : node.type;
    if (cut.piece == 1) {
      const Terms own = terms_of(program_, node);
      const Value terms = builder_.cast(rewriter_(own.source), node.type);
      return own.axes == cut.terms.axes ? builder_.reshape(fold(cut, node.function, terms), node.shape)
                                        : builder_.rebuild(node, rewriter_.operands(reduction));
    }
    Value x = builder_.reshape(builder_.cast(rewriter_(cut.terms.source), wide), {cut.outer, cut.along, cut.inner});
    x = pad_end(builder_, x, {cut.outer, cut.pieces() * cut.piece, cut.inner}, node.function);
    x = builder_.reshape(x, {cut.outer, cut.pieces(), cut.piece, cut.inner});
    Value parts = builder_.reduce(node.function, x, {2}, true);
    if (centres_.contains(reduction) || variances_.contains(reduction)) {
      // The concat makes both moments the result of one kernel.
      const Value moments = builder_.concat({parts, centred_squares(cut, x, parts)}, 0);
      parts = builder_.slice(moments, 0, 0, cut.outer);
      if (variances_.contains(reduction))
        parts = recentred(cut, parts, builder_.slice(moments, 0, cut.outer, cut.outer), length_of_row(program_, node));
    }
    return builder_.reshape(builder_.cast(fold(cut, node.function, parts), node.type), node.shape);
  }

  Value number(const Size& size, ElementType type) { return builder_.cast(builder_.size(size), type); }

  /// The length of each piece, ready to broadcast against the pieces' results.
  Value counts(const Cut& cut, ElementType type) {
    if (cut.is_exact()) return number(cut.piece, type);
    const Value starts = builder_.map(Function::mul, {builder_.iota(cut.pieces()), builder_.size(cut.piece)});
    const Value left = builder_.map(Function::sub, {builder_.size(cut.along), starts});
    const Value lengths = builder_.map(Function::min, {left, builder_.size(cut.piece)});
    return builder_.reshape(builder_.cast(lengths, type), {cut.pieces(), 1, 1});
  }

  Value means(const Cut& cut, Value sums) {
    const ElementType type = builder_.type(sums);
    if (!cut.is_exact()) return builder_.map(Function::div, {sums, counts(cut, type)});
    return builder_.map(Function::mul, {sums, builder_.scalar(type, 1 / static_cast<double>(cut.piece))});
  }

  /// The sum of each piece's squares about its own mean.
  Value centred_squares(const Cut& cut, Value x, Value sums) {
    Value centred = builder_.map(Function::sub, {x, means(cut, sums)});
    if (!cut.is_exact()) {
      const Value places = builder_.reshape(builder_.iota(cut.pieces() * cut.piece), {cut.pieces(), cut.piece, 1});
      const Value is_term = builder_.map(Function::less, {places, builder_.size(cut.along)});
      centred = builder_.map(Function::select, {is_term, centred, builder_.scalar(builder_.type(x), 0)});
    }
    return builder_.reduce(Function::add, builder_.product_term(centred, centred), {2}, true);
  }

  /// Each piece's squares about the mean of its whole row (Chan, Golub and LeVeque). Nothing cancels, however large
  /// that mean is. It is computed again here, so that the mean and the variance are independent and share a launch.
  Value recentred(const Cut& cut, Value sums, Value squares, const Size& length) {
    const ElementType type = builder_.type(sums);
    const Value share = builder_.map(Function::div, {number(1, type), number(length, type)});
    const Value mean = fold(cut, Function::add, builder_.product_term(sums, share));
    Sizes rows;
    for (const TermAxis& axis : cut.terms.axes) rows.push_back(axis.row);
    const Value spread = builder_.reshape(builder_.view(mean, shape_of_parts(cut), rows), builder_.shape(sums));
    const Value offset = builder_.map(Function::sub, {means(cut, sums), spread});
    const Value weighted = builder_.map(Function::mul, {offset, counts(cut, type)});
    return builder_.map(Function::add, {builder_.product_term(weighted, offset), squares});
  }

  static Sizes shape_of_parts(const Cut& cut) {
    Sizes shape;
    for (const TermAxis& axis : cut.terms.axes) shape.push_back(axis.extent);
    shape[cut.axis] = cut.pieces();
    return shape;
  }

  /// Reduces the pieces' results to one for each row, in the order of the rows.
  Value fold(const Cut& cut, Function function, Value parts) {
    const std::vector<TermAxis>& axes = cut.terms.axes;
    ir::Axes order;
    ir::Axes reduced;
    for (std::int64_t i = 0; i < std::ssize(axes); ++i) order.push_back(i);
    std::ranges::stable_sort(order, std::greater{}, [&](std::int64_t i) { return axes[i].row.most(); });
    for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
      if (axes[order[i]].is_reduced()) reduced.push_back(i);
    }
    const Value rows = builder_.transpose(builder_.reshape(parts, shape_of_parts(cut)), order);
    return builder_.reduce(function, rows, reduced, false);
  }

  Rewriter& rewriter_;
  ir::Builder& builder_;
  const ir::Program& program_;
  std::map<Value, Cut> cuts_;
  std::set<Value> variances_;  ///< Sums of squares about a mean.
  std::set<Value> centres_;    ///< The sums that those means come from.
};

}  // namespace

void split_long_reductions(Rewriter& rewriter) { ReductionSplitter{rewriter}.run(); }

}  // namespace reprise::compiler
