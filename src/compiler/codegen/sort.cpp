#include "ir/library/sort.hpp"

#include "compiler/codegen/teams.hpp"

namespace reprise::compiler {
namespace {

using ir::SortPass;

class SortKernel {
 public:
  explicit SortKernel(LibraryKernel& kernel)
      : kernel_{kernel},
        pass_{SortPass::of(kernel.node())},
        rows_{kernel.node().shape[0]},
        length_{kernel.operand(0).shape[1]},
        words_{kernel.node().shape[2]},
        in_row_{ceil_div(length_, pass_.group)},
        tile_{static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(pass_.group)))},
        source_{word_source()},
        groups_{code::braces({kernel.integer(length_), kernel.integer(pass_.group), kernel.integer(in_row_),
                              kernel.integer(pass_.keep), kernel.integer(kernel.node().shape[1])})} {}

  Kernel generate() {
    if (pass_.run > 1 || !words_.is_fixed() || words_.fixed() > SortPass::kMaxWordsOnChip) return by_merging();
    return pass_.keep <= SortPass::kFew ? by_selection() : by_network();
  }

 private:
  /// A number of words. The usual ones are constants, so that loops over them vanish.
  Expr count(const Size& words) {
    return words.is_fixed() && words.fixed() <= SortPass::kMaxWordsOnChip ? Expr{words.fixed()}
                                                                          : kernel_.integer(words);
  }

  /// A lambda that gives one word of a record.
  Expr word_source() {
    const Size& width = kernel_.operand(0).shape[2];
    const Expr load = kernel_.loader(0, length_ * width);
    const Expr row = code::variable(code::kIndex, "row");
    const Expr position = code::variable(code::kIndex, "position");
    const Expr word = code::variable(code::kIndex, "word");
    const code::Type type = code::stored(kernel_.node().type);
    const bool descends = pass_.source == SortPass::Source::descending_keys;
    const Expr result =
        pass_.source == SortPass::Source::records
            ? code::call(type, load, {row, position * count(width) + word})
            : code::call(type, code::device_name("word_from_keys", {descends, words_ == 1, code::kIndex}),
                         {load, count(width), row, position, word});
    return code::lambda({row, position, word}, code::return_value(result));
  }

  Kernel by_selection() {
    // Up to eight records for each thread: a team that stays within a wave needs no barrier.
    const std::int64_t wanted = std::max(std::min<std::int64_t>(tile_, kernel_.target().wave_size), tile_ / 8);
    const Teams teams{kernel_.target(), rows_ * in_row_, wanted, tile_};
    return teams.finish(
        kernel_, code::device_name("sort_by_selection", {teams.size, tile_ / teams.size, words_.fixed(), code::kIndex}),
        {groups_, source_});
  }

  Kernel by_network() {
    const Teams teams{kernel_.target(), rows_ * in_row_, tile_ / 2, 16 * tile_};
    return teams.finish(kernel_,
                        code::device_name("sort_by_network", {teams.size, teams.threads / teams.size, tile_,
                                                              words_.fixed(), code::kIndex}),
                        {groups_, source_});
  }

  Kernel by_merging() {
    const auto ways = std::bit_ceil(static_cast<std::uint64_t>(ceil_div(pass_.group, pass_.run)));
    const auto stride = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(pass_.run)));
    const Teams teams{kernel_.target(), rows_ * length_, 1, 16};
    return teams.finish(kernel_, code::device_name("sort_by_merging", {ways, code::kIndex}),
                        {groups_, kernel_.integer(pass_.run), kernel_.integer(stride), count(words_), source_});
  }

  LibraryKernel& kernel_;
  SortPass pass_;
  Size rows_;
  Size length_;
  Size words_;
  Size in_row_;        ///< The groups in a row.
  std::int64_t tile_;  ///< The power of two that holds a group.
  Expr source_;
  Expr groups_;
};

}  // namespace

Kernel generate_sort(LibraryKernel& kernel) { return SortKernel{kernel}.generate(); }

}  // namespace reprise::compiler
