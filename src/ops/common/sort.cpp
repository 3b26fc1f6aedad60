#include "ops/common/sort.hpp"

#include <algorithm>

#include "ir/library/sort.hpp"

namespace reprise::ops {
namespace {

using ir::SortPass;

/// How many sorted runs to merge at once. A wider merge needs fewer passes, but each extra run costs every record a
/// binary search.
std::int64_t ways_for(std::int64_t records) { return records <= 1 << 17 ? 16 : records <= 1 << 20 ? 8 : 4; }

/// How many of a row's `length` records are left by `pass`.
Dim left_by(const SortPass& pass, const Dim& length) {
  if (pass.keep == pass.group) return length;
  const Dim whole = floor_div(length - 1, pass.group);
  // The last group is never empty. Saying so keeps the formula's lower bound positive.
  return whole * pass.keep + max(min(length - whole * pass.group, pass.keep), 1);
}

}  // namespace

Sorted sort(Expr keys, const Dim& keep, bool descending) {
  ir::Builder& builder = keys.builder();
  const Dim rows = keys.extent(0);
  const Dim width = keys.extent(2);
  // The passes are those for the bucket's longest row and largest `keep`.
  std::int64_t longest = keys.extent(1).most();
  const std::int64_t most_kept = std::min(keep.most(), longest);
  constexpr std::int64_t kHalfWord = std::int64_t{1} << 32;
  const bool is_packed = width == 1 && bytes_of(keys.type()) <= 4 && longest < kHalfWord;
  const Dim words = is_packed ? 1 : width == 1 ? 2 : width + 1;
  const std::int64_t on_chip = words > SortPass::kMaxWordsOnChip ? 1
                               : most_kept <= SortPass::kFew     ? SortPass::kMaxGroupForFew
                                                                 : SortPass::kMaxGroupOnChip;
  // The casts round 16-bit float keys, so that they compare the same in every kernel that computes them.
  Expr records = keys.wide().cast(keys.type()).wide();
  std::int64_t run = 1;
  const auto add_pass = [&](SortPass::Source source, std::int64_t group, std::int64_t sorted_run) {
    group = std::min(group, longest);
    run = std::min(most_kept, group);
    const SortPass pass{source, group, run, sorted_run};
    const Dim left = group == longest ? min(keys.extent(1), run) : left_by(pass, records.extent(1));
    longest = left_by(pass, longest).pin();
    records = {builder, builder.library_op(ir::kSort, ElementType::uint64, sizes_of(Dims{rows, left, words}),
                                           {records.value()}, pass.parameters())};
  };
  if (rows == 0 || keep == 0) {
    records = {builder, builder.full(ElementType::uint64, sizes_of(Dims{rows, keep, words}), 0)};
  } else {
    add_pass(descending ? SortPass::Source::descending_keys : SortPass::Source::ascending_keys, on_chip, 1);
  }
  while (records.size() > 0 && longest > run) {
    // If each pass discards most records, as in a TopK, sorting the survivors again is faster than merging many short
    // runs.
    const bool sorts_anew = 4 * most_kept <= on_chip;
    add_pass(SortPass::Source::records, sorts_anew ? on_chip : run * ways_for(rows.most() * longest),
             sorts_anew ? 1 : run);
  }
  records = records.slice(1, 0, keep);
  if (!is_packed) return {records.at(2, width).cast(ElementType::int64), records.slice(2, 0, width)};
  return {(records.at(2, 0) & (kHalfWord - 1)).cast(ElementType::int64), binary(Function::shift_right, records, 32)};
}

}  // namespace reprise::ops
