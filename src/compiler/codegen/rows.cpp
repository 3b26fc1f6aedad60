// Map and row kernels. A team is the threads that share a row: they reduce it, then write its results. A map is the
// case of one column and no reductions. schedule/row_layout.cpp chooses the size of a team and of a thread's vectors.
#include <algorithm>
#include <numeric>

#include "compiler/codegen/elements.hpp"
#include "compiler/codegen/precision.hpp"
#include "compiler/codegen/transposes.hpp"
#include "compiler/passes/weights.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/row_layout.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/builder.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

constexpr std::int64_t kPiece = 128;

/// Keeps a vector inside one part of a wide concat. Otherwise each lane tests every part, which is slow to compile.
std::int64_t most_lanes_of(const GroupInProgram& source, const std::vector<Value>& values) {
  constexpr std::size_t kFewParts = 8;
  std::int64_t lanes = 8;
  for (const Value value : values) {
    const ir::Node& node = source.program[value];
    if (node.op != ir::Op::concat || node.operands.size() <= kFewParts || !is_computed_in(source, value)) continue;
    const Size stride = dense_strides(node.shape)[node.axis];
    for (const Value part : node.operands)
      lanes = std::gcd(lanes, (source.program[part].shape[node.axis] * stride).content());
  }
  return lanes;
}

class RowKernel {
 public:
  RowKernel(const GroupInProgram& source, const Target& target)
      : source_{source},
        program_{source.program},
        group_{source.group},
        target_{target},
        elements_{source, writer_},
        rows_{elements_.size(group_.anchors.empty() ? group_.root : group_.anchors[0])},
        columns_{elements_.size(group_.root) / rows_},
        inner_{group_.inner} {}

  Kernel generate() {
    describe_work();
    choose_layout();
    const Index slot = open_rows();
    for (std::int64_t repeat = 0; repeat < layout_.repeats; ++repeat) {
      const Index row = row_of(slot, repeat);
      elements_.load_constants_early(true);
      for (const Value reduction : group_.anchors) reduce(reduction, row);
      store(row);
    }
    if (iterations_ > 1 && spans_waves()) writer_.write(code::barrier());
    Kernel kernel =
        elements_.finish(group_.anchors.empty() ? "map" : "row", static_cast<int>(layout_.threads), blocks_);
    kernel.launch.kernel.cluster = static_cast<int>(layout_.cluster);
    // Horizontally fused kernels share a block size, and a larger one would leave the others too few registers.
    constexpr std::int64_t kLargestShared = 512;
    if (layout_.cluster == 1 && layout_.threads <= kLargestShared) kernel.family = kRowFamily;
    return kernel;
  }

 private:
  Size length_of(Value reduction) const { return elements_.shape(program_[reduction].operands[0]).back(); }
  bool spans_waves() const { return layout_.team * layout_.span > target_.wave_size; }
  int row_lanes() const { return work_.rows_are_adjacent ? layout_.lanes : 1; }
  int column_lanes(const Size& length) const {
    return work_.rows_are_adjacent ? 1 : static_cast<int>(std::gcd<std::int64_t>(length.content(), layout_.lanes));
  }

  /// How many rows are adjacent in memory, in most of what the first reduction reads. None if rows are contiguous.
  std::optional<Size> adjacent_rows() const {
    if (group_.anchors.empty()) return rows_;
    KernelWriter writer;
    ElementWriter probe{source_, writer};
    const Size length = length_of(group_.anchors[0]);
    const Index row = writer.local(named("row"), rows_);
    const Index column = writer.local(named("column"), length);
    probe.get(program_[group_.anchors[0]].operands[0], row * length + column);
    std::int64_t votes = 0;
    std::int64_t largest = 0;
    Size side_by_side = rows_;
    for (const auto& [value, index] : probe.loads()) {
      for (const auto& [atom, weight] : index.terms) {
        if (weight != 1) continue;
        Index term;
        term.terms[atom] = weight;
        const std::int64_t size = probe.size(value).most();
        const bool is_column = writer.algebra().depends_on(term, column);
        votes += is_column ? -size : size;
        if (!is_column && size > largest)
          std::tie(largest, side_by_side) = std::pair{size, writer.algebra().atom(atom).extent};
      }
    }
    return votes > 0 ? std::optional{side_by_side} : std::nullopt;
  }

  /// Finds the width of a pooling's or depthwise convolution's result: [..., width, channels], ignoring axes of one.
  void find_width() {
    Sizes shape = elements_.shape(group_.anchors[0]);
    std::erase(shape, Size{1});
    if (shape.size() < 3 || shape.back().content() % work_.most_lanes != 0) return;
    channels_ = shape.back();
    work_.width = shape[shape.size() - 2].content();
  }

  void describe_work() {
    const std::vector<Value> values = values_in(source_);
    Size longest = columns_;
    std::size_t bytes = bytes_of(program_[group_.root].type);
    for (const Value reduction : group_.anchors) {
      if (length_of(reduction).most() > longest.most()) longest = length_of(reduction);
      bytes = std::min(bytes, bytes_of(program_[reduction].type));
      work_.wide_bytes = std::max(work_.wide_bytes, static_cast<int>(bytes_of(program_[reduction].type)));
    }
    const std::optional<Size> adjacent = adjacent_rows();
    for (const Value value : values) {
      if (const std::optional<std::int64_t> step = packed_step(program_[value]))
        work_.packed_bytes = static_cast<int>(bytes_of(program_[value].type, *step));
    }
    work_.rows = rows_.most();
    work_.length = longest.most();
    work_.reductions = static_cast<int>(group_.anchors.size());
    work_.revisits = work_.reductions > 1 || columns_ != 1;
    work_.rows_are_adjacent = adjacent.has_value();
    work_.bytes = static_cast<int>(bytes);
    work_.values = std::ranges::count_if(values, [&](Value value) { return program_[value].op != ir::Op::view; });
    // A vector holds at most 16 bytes of the narrowest type, and its length must divide the axis that it lies along.
    std::int64_t lanes = target_.max_threads == 1 ? 8 : std::min(16 / work_.bytes, 8);
    lanes = std::gcd(std::gcd(lanes, most_lanes_of(source_, values)), adjacent.value_or(longest).content());
    if (adjacent) lanes = std::gcd(lanes, (columns_ != 1 && inner_ != 1 ? inner_ : rows_).content());
    if (!adjacent && !group_.order.empty())
      lanes =
          std::gcd(lanes, ir::coalesce(group_.order.back().shape, group_.order.back().strides).back().extent.content());
    work_.most_lanes = static_cast<int>(lanes);
    if (adjacent && work_.reductions > 0 && !work_.revisits) find_width();
  }

  std::string subject() const {
    const std::string_view type = name_of(program_[group_.root].type);
    if (work_.reductions == 0) return fmt::format("map {} {} of {} values", type, work_.rows, work_.values);
    return fmt::format("{} {} {}x{} of {} values", work_.rows_are_adjacent ? "columns" : "rows", type, work_.rows,
                       work_.length, work_.values);
  }

  void choose_layout() {
    if (target_.max_threads == 1) {
      layout_.lanes = work_.most_lanes;
      iterations_ = std::max<std::int64_t>(4096 / (work_.length * row_lanes()), 1);
      // With symbols the loop's bound does this, so that the code is the same for more ranges.
      if (rows_.is_fixed()) iterations_ = std::min(iterations_, work_.rows / row_lanes());
    } else {
      layout_ = choose(target_, subject(), rank_layouts(work_, target_));
      if (source_.threads != 0) std::tie(layout_.threads, layout_.cluster) = std::pair{source_.threads, 1};
      if (spans_waves()) layout_.team = layout_.threads / layout_.span;
    }
    const Size slots = rows_ / row_lanes();
    const std::int64_t teams_in_block = layout_.threads / layout_.team;
    const std::int64_t repeats = layout_.repeats;
    slides_ = repeats > 1 && work_.width > 1;
    teams_ = slides_        ? slots / repeats
             : repeats == 1 ? slots
                            : ceil_div(slots, teams_in_block * repeats) * teams_in_block;
    if (target_.max_threads > 1) {
      // HIP counts a grid's threads in 32 bits.
      constexpr std::int64_t kMostThreads = std::int64_t{1} << 30;
      iterations_ = ceil_div(teams_.most() * layout_.team * layout_.cluster, kMostThreads);
    }
    blocks_ = ceil_div(teams_, iterations_ * teams_in_block) * layout_.cluster;
  }

  /// Gives the number of this thread's team, which may be past the last.
  Index open_rows() {
    IndexAlgebra& algebra = writer_.algebra();
    const auto [block, rank] = algebra.divide(writer_.local(code::block_index(), blocks_), layout_.cluster);
    const auto [rest, place] = algebra.divide(writer_.local(code::thread_index(), layout_.threads), layout_.span);
    const auto [group, member] = algebra.divide(rest, layout_.team);
    member_ = rank * layout_.team + member;
    writer_.await_previous();
    const Expr counter = code::variable(code::kInt, "iteration");
    if (iterations_ > 1) writer_.open_loop(code::Loop::plain, counter, {writer_.extent(ir::min(iterations_, teams_))});
    const Index iteration = writer_.local(counter, iterations_);
    elements_.open_arithmetic();
    return (block * iterations_ + iteration) * (layout_.threads / layout_.team) + group * layout_.span + place;
  }

  /// Threads past the last row repeat it, since every thread must reach the barriers.
  Index row_of(const Index& team, std::int64_t repeat) {
    IndexAlgebra& algebra = writer_.algebra();
    const auto clamp = [&](const Index& index, const Size& extent) {
      is_row_ = algebra.stays_below(index, extent) ? Guard{} : writer_.holds({index, extent});
      return algebra.clamp(index, extent);
    };
    const Size apart = slides_ ? channels_ / row_lanes() : layout_.threads / layout_.team;
    const auto spread = [&](const Index& index) {
      if (layout_.repeats == 1) return index;
      const auto [outer, inner] = algebra.divide(index, apart);
      return (outer * layout_.repeats + repeat) * apart + inner;
    };
    const Index slot = slides_ ? spread(clamp(team, teams_)) : clamp(spread(team), rows_ / row_lanes());
    return slot * row_lanes() + writer_.lane(row_lanes());
  }

  std::int64_t members() const { return layout_.team * layout_.cluster; }

  /// A thread's steps through a row, if they are unrolled. Passes over rows of one length then share loaded values.
  std::optional<std::int64_t> unrolled_steps(const Size& length) const {
    const std::int64_t steps = ceil_div((length / column_lanes(length)).most(), members());
    if (steps == 1) return 1;
    if (target_.max_threads == 1) return std::nullopt;
    const int lanes = column_lanes(length) * row_lanes();
    return work_.unrolls(steps, lanes, layout_.threads) ? std::optional{steps} : std::nullopt;
  }

  /// Calls `body(column, is_column)` for this thread's columns. `after_piece` is an expression for the end of each
  /// kPiece steps of a loop.
  template <class Body>
  void for_columns(const Size& length, const Body& body, const std::optional<Expr>& after_piece = {}) {
    const int lanes = column_lanes(length);
    const Size vectors = length / lanes;
    if (const std::optional<std::int64_t> steps = unrolled_steps(length)) {
      for (std::int64_t step = 0; step < *steps; ++step) {
        const Index vector = member_ + step * members();
        const Guard is_column =
            writer_.algebra().stays_below(vector, vectors) ? Guard{} : writer_.holds({vector, vectors});
        body(writer_.algebra().clamp(vector, vectors) * lanes + writer_.lane(lanes), is_column);
      }
      return;
    }
    const Expr counter = writer_.new_variable(code::kIndex);
    Exprs bounds{writer_.position(member_), writer_.extent(vectors), members()};
    if (after_piece) bounds.insert(bounds.end(), {kPiece, *after_piece});
    writer_.open_loop(after_piece ? code::Loop::strided_in_pieces : code::Loop::strided, counter, bounds);
    body(writer_.local(counter, vectors) * lanes + writer_.lane(lanes), Guard{});
    writer_.close();
  }

  void reduce(Value reduction, const Index& row) {
    const ir::Node& node = program_[reduction];
    const Size length = length_of(reduction);
    const int lanes = column_lanes(length) * row_lanes();
    const code::Type type = code::wide(node.type);
    const Expr partials = writer_.new_variable(code::array(type, lanes));
    const Expr partial = partials[code::lane(lanes)];
    const Expr function = function_for(node);
    writer_.write(code::define(partials, elements_.literal(ir::identity_of(node.function, node.type)).value));
    // A long float sum is added in pieces, since one accumulator would lose the small terms after a large one.
    const bool in_pieces = node.function == ir::Function::add && is_float(node.type) &&
                           length.most() > kPiece * members() * column_lanes(length);
    Expr totals = in_pieces ? writer_.new_variable(partials.type()) : partials;
    if (in_pieces) writer_.write(code::define(totals, 0));
    const auto add_term = [&](const Index& column, const Guard& is_column) {
      const Index index = row * length + column;
      const auto factors =
          node.function == ir::Function::add ? elements_.get_factors(node.operands[0], index) : std::nullopt;
      Expr next = factors ? code::call(type, "fma", {(*factors)[0].value, (*factors)[1].value, partial})
                          : code::call(type, function, {partial, elements_.get(node.operands[0], index).value});
      if (is_column) next = code::call(type, "select", {*is_column, next, partial});
      writer_.write(code::each_lane(lanes, code::assign(partial, next)));
    };
    for_columns(length, add_term,
                in_pieces ? std::optional{code::call(code::kOpaque, "carry", {partials, totals})} : std::nullopt);
    const Expr combiner = combiner_of(type, function);
    if (!work_.rows_are_adjacent) {
      const Expr own = code::call(type, code::device_name("fold", {lanes}), {totals, combiner});
      totals = writer_.new_variable(code::array(type, 1));
      writer_.write(code::define(totals, own));
    }
    if (members() > 1) {
      writer_.write(call_void(code::device_name("combine_team", {layout_.team, layout_.span, layout_.cluster}),
                              {totals, combiner}));
    }
    elements_.provide(reduction, totals[row_lanes() > 1 ? code::lane(row_lanes()) : 0].within(writer_.innermost()));
  }

  void store(const Index& row) {
    const auto [outer, inner] = writer_.algebra().divide(row, columns_ != 1 ? inner_ : 1);
    const Index first = columns_ != 1 ? outer * (columns_ * inner_) + inner : row;
    const int lanes = column_lanes(columns_) * row_lanes();
    // Loaded early, a norm's scale and bias hold twice as many registers as its row, all through the reductions.
    constexpr std::int64_t kFewElements = 24;
    const bool is_small = work_.rows * members() <= std::int64_t{target_.compute_units} * 256;
    elements_.load_constants_early(unrolled_steps(columns_).value_or(1) * lanes <= (is_small ? kFewElements : 8));
    for_columns(columns_, [&](const Index& column, const Guard& is_column) {
      elements_.store_root(elements_.along(group_.order, first + column * inner_), lanes,
                           elements_.both(is_row_, is_column));
    });
  }

  const GroupInProgram& source_;
  const ir::Program& program_;
  const Group& group_;
  const Target& target_;
  KernelWriter writer_;
  ElementWriter elements_;
  Size rows_;
  Size columns_;  ///< Of the root.
  Size inner_;

  RowWork work_;
  RowLayout layout_;
  Size channels_ = 1;
  bool slides_ = false;  ///< A team's rows are windows side by side.
  Size teams_ = 1;
  std::int64_t iterations_ = 1;  ///< How often a team takes new rows.
  Size blocks_ = 1;
  Index member_;
  Guard is_row_;
};

}  // namespace

Kernel generate_rows(const GroupInProgram& source, const Target& target) {
  if (std::optional<Kernel> tiled = generate_transpose(source, target)) return std::move(*tiled);
  return RowKernel{source, target}.generate();
}

}  // namespace reprise::compiler
