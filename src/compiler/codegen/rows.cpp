// Map and row kernels. A team of neighbouring threads takes each row: it reduces, then writes the row's results. A map
// is the case of one column and no reductions.
#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/codegen/elements.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/builder.hpp"
#include "ir/extract.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

constexpr std::int64_t kPiece = 128;

std::int64_t power_of_two_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

/// Lanes that lie in different parts of a concat each test every part, which takes a kernel compiler very long.
std::int64_t most_lanes_of(const GroupInProgram& source) {
  constexpr std::size_t kFewParts = 8;
  const auto is_outside = [&](Value value) {
    return value != source.group.root && source.fusion.placement[value] != Placement::inlined;
  };
  std::int64_t lanes = 8;
  for (const Value value : ir::cone_of(source.program, {source.group.root}, is_outside)) {
    const ir::Node& node = source.program[value];
    if (node.op != ir::Op::concat || node.operands.size() <= kFewParts || is_outside(value)) continue;
    const std::int64_t stride = dense_strides(node.shape)[node.axis];
    for (const Value part : node.operands) lanes = std::gcd(lanes, source.program[part].shape[node.axis] * stride);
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
        sizes_{elements_.sizes()},
        rows_{elements_.size(group_.anchors.empty() ? group_.root : group_.anchors[0])},
        columns_{elements_.size(group_.root) / rows_},
        inner_{sizes_.inner(group_.inner)} {}

  Kernel generate() {
    deal_out_threads();
    const Index row = open_rows();
    for (const Value reduction : group_.anchors) reduce(reduction, row);
    store(row);
    Kernel kernel = elements_.finish(group_.anchors.empty() ? "map" : "row", static_cast<int>(threads_), blocks_);
    kernel.family = kRowFamily;
    return kernel;
  }

 private:
  Size length_of(Value reduction) const { return elements_.shape(program_[reduction].operands[0]).back(); }

  /// Whether most of what the first reduction reads has its neighbours in other rows, as in a channels-last pool.
  bool rows_are_adjacent() const {
    if (group_.anchors.empty()) return true;
    KernelWriter writer;
    ElementWriter probe{source_, writer};
    const Size length = length_of(group_.anchors[0]);
    const Index row = writer.variable("row", rows_);
    const Index column = writer.variable("column", length);
    probe.get(program_[group_.anchors[0]].operands[0], row * length + column);
    std::int64_t votes = 0;
    for (const auto& [value, index] : probe.loads()) {
      for (const auto& [atom, weight] : index.terms) {
        Index term;
        term.terms[atom] = weight;
        const std::int64_t size = sizes_.typical(probe.size(value));
        if (weight == 1) votes += writer.algebra().depends_on(term, column) ? -size : size;
      }
    }
    return votes > 0;
  }

  /// As many as one wide access holds of the narrowest type at either end, and as divide `extent`.
  int lanes_for(const Size& extent) const {
    std::size_t bytes = bytes_of(program_[group_.root].type);
    for (const Value reduction : group_.anchors) bytes = std::min(bytes, bytes_of(program_[reduction].type));
    const int most = target_.max_threads == 1 ? 8 : static_cast<int>(std::min<std::size_t>(16 / bytes, 8));
    return static_cast<int>(std::gcd(std::gcd<std::int64_t>(extent.content(), most), most_lanes_));
  }

  void deal_out_threads() {
    constexpr std::int64_t kBlock = 128;
    constexpr std::int64_t kLargestTeam = 512;
    Size widest = columns_;
    for (const Value reduction : group_.anchors) {
      if (sizes_.typical(length_of(reduction)) > sizes_.typical(widest)) widest = length_of(reduction);
    }
    const std::int64_t longest = sizes_.typical(widest);
    lanes_in_row_ = !rows_are_adjacent();
    row_lanes_ = lanes_in_row_ ? 1 : lanes_for(columns_ != 1 ? inner_ : rows_);
    const Size all_teams = rows_ / row_lanes_;
    const std::int64_t teams = sizes_.typical(all_teams);
    if (target_.max_threads == 1) {
      turns_ = std::clamp<std::int64_t>(4096 / (longest * row_lanes_), 1, teams);
    } else {
      // One step for each thread is the least latency; with rows enough to fill the device, barriers only cost.
      const std::int64_t to_fill = power_of_two_above(ceil_div(target_.compute_units * kLargestTeam, teams));
      team_ = lanes_in_row_ ? std::min(power_of_two_above(longest / lanes_for(widest)), std::max(to_fill, kBlock))
                            : std::min(power_of_two_above(ceil_div(longest, 4)), to_fill);
      team_ = std::min(team_, kLargestTeam);
      threads_ = team_ > target_.wave_size
                     ? team_
                     : std::clamp<std::int64_t>(power_of_two_above(teams * team_), target_.wave_size, kBlock);
      if (source_.threads != 0) threads_ = source_.threads;
      if (team_ > target_.wave_size) team_ = threads_;
      // HIP counts a grid's threads in 32 bits.
      constexpr std::int64_t kMostThreads = std::int64_t{1} << 30;
      turns_ = ceil_div(sizes_.actual(all_teams) * team_, kMostThreads);
      sizes_.stays_below(all_teams * team_, turns_ * kMostThreads + 1);
    }
    blocks_ = sizes_.ceil_div(all_teams, turns_ * (threads_ / team_));
  }

  /// Threads past the last row repeat it, since every thread must reach the barriers.
  Index open_rows() {
    const std::int64_t teams_in_block = threads_ / team_;
    const Index block = writer_.variable("blockIdx.x", blocks_);
    const Index team = writer_.variable(fmt::format("threadIdx.x / {}", team_), teams_in_block);
    member_ = writer_.variable(fmt::format("threadIdx.x % {}", team_), team_);
    writer_.await_previous();
    if (turns_ > 1) writer_.open(fmt::format("for (int turn = 0; turn < {}; ++turn) {{", writer_.extent(turns_)), "}");
    const Index slot = (block * turns_ + writer_.variable("turn", turns_)) * teams_in_block + team;
    const Size teams = rows_ / row_lanes_;
    if (!writer_.algebra().stays_below(slot, teams)) is_row_ = writer_.holds({slot, teams});
    return writer_.algebra().clamp(slot, teams) * row_lanes_ + writer_.lane(row_lanes_);
  }

  int lanes_over(const Size& length) const { return lanes_in_row_ ? lanes_for(length) : row_lanes_; }

  /// Calls `body(column, is_column)` for this thread's columns. Loops of one step and one length share their values.
  /// `after_piece` is an expression for the end of each kPiece steps.
  template <class Body>
  void for_columns(const Size& length, const Body& body, const std::string& after_piece = {}) {
    const int lanes = lanes_in_row_ ? lanes_for(length) : 1;
    const Size runs = length / lanes;
    if (after_piece.empty() && is_below(runs, team_ + 1)) {
      const Guard is_column = runs != team_ ? Guard{writer_.holds({member_, runs})} : std::nullopt;
      body(writer_.algebra().clamp(member_, runs) * lanes + writer_.lane(lanes), is_column);
      return;
    }
    const std::string run = writer_.new_name();
    const std::string loop =
        fmt::format("{}, {}, {}, {}", run, writer_.position(member_).text, writer_.extent(runs), team_);
    writer_.open(after_piece.empty() ? fmt::format("RP_STRIDE({}) {{", loop)
                                     : fmt::format("RP_STRIDE_IN_PIECES({}, {}, {}) {{", loop, kPiece, after_piece),
                 "}");
    body(writer_.variable(run, runs) * lanes + writer_.lane(lanes), Guard{});
    writer_.close();
  }

  void reduce(Value reduction, const Index& row) {
    const ir::Node& node = program_[reduction];
    const Size length = length_of(reduction);
    const int lanes = lanes_over(length);
    const std::string_view type = wide_name(node.type);
    const std::string sums = writer_.new_name();
    const std::string function = function_for(node);
    const std::string identity = elements_.literal(ir::identity_of(node.function, node.type)).text;
    writer_.write(fmt::format("RP_LANES({}, {}, {}, {});", type, sums, lanes, identity));
    // One long chain of additions would lose the small terms that come after a large one.
    const bool in_pieces = node.function == ir::Function::add && is_float(node.type) &&
                           sizes_.typical(length) > kPiece * team_ * (lanes_in_row_ ? lanes : 1);
    const std::string totals = in_pieces ? writer_.new_name() : sums;
    if (in_pieces) writer_.write(fmt::format("RP_LANES({}, {}, {}, 0);", type, totals, lanes));
    const auto add_term = [&](const Index& column, const Guard& is_column) {
      const std::string term = elements_.get(node.operands[0], row * length + column).text;
      writer_.write(fmt::format("{}RP_EACH (l, {}) {}[l] = {}({}[l], {});",
                                is_column ? fmt::format("if ({}) ", is_column->text) : "", lanes, sums, function, sums,
                                term));
    };
    for_columns(length, add_term, in_pieces ? fmt::format("rp::carry({}, {})", sums, totals) : "");
    const std::string combiner = fmt::format("[]({0} a, {0} b) {{ return {1}(a, b); }}", type, function);
    const std::string own = lanes_in_row_ ? fmt::format("rp::fold<{}>({}, {})", lanes, totals, combiner)
                                          : fmt::format("{}[{}]", totals, lanes > 1 ? "l" : "0");
    const std::string total = fmt::format("rp::across<{}>({}, {})", team_, own, combiner);
    elements_.provide(reduction, writer_.define(type, {total, writer_.innermost(), row_lanes_}));
  }

  void store(const Index& row) {
    const auto [outer, inner] = writer_.algebra().divide(row, columns_ != 1 ? inner_ : 1);
    const Index first = columns_ != 1 ? outer * (columns_ * inner_) + inner : row;
    for_columns(columns_, [&](const Index& column, const Guard& is_column) {
      elements_.store_root(first + column * inner_, lanes_over(columns_), elements_.both(is_row_, is_column));
    });
  }

  const GroupInProgram& source_;
  const ir::Program& program_;
  const Group& group_;
  const Target& target_;
  KernelWriter writer_;
  ElementWriter elements_;
  KernelSizes& sizes_;
  Size rows_;
  Size columns_;  ///< Of the root.
  Size inner_;

  std::int64_t most_lanes_ = most_lanes_of(source_);
  bool lanes_in_row_ = false;  ///< A thread's lanes are neighbouring columns, and not neighbouring rows.
  int row_lanes_ = 1;
  std::int64_t team_ = 1;
  std::int64_t threads_ = 1;
  std::int64_t turns_ = 1;  ///< The rows that a team takes, one after another.
  Size blocks_ = 1;
  Index member_;
  Guard is_row_;
};

}  // namespace

Kernel generate_rows(const GroupInProgram& source, const Target& target) {
  return RowKernel{source, target}.generate();
}

}  // namespace reprise::compiler
