#include "ops/common/sort.hpp"

#include <algorithm>

#include "ir/library/sort.hpp"

namespace reprise::ops {
namespace {

using ir::SortPass;

/// How many sorted runs to merge at once. A wider merge needs fewer passes, but each extra run costs every record a
/// binary search.
std::int64_t ways_for(std::int64_t records) { return records <= 1 << 17 ? 16 : records <= 1 << 20 ? 8 : 4; }

}  // namespace

Sorted sort(Expr keys, std::int64_t keep, bool descending) {
  ir::Builder& builder = keys.builder();
  const std::int64_t rows = keys.extent(0);
  const std::int64_t width = keys.extent(2);
  constexpr std::int64_t kHalfWord = std::int64_t{1} << 32;
  const bool is_packed = width == 1 && bytes_of(keys.type()) <= 4 && keys.extent(1) < kHalfWord;
  const std::int64_t words = is_packed ? 1 : width + 1;
  const std::int64_t on_chip = words > SortPass::kMaxWordsOnChip ? 1
                               : keep <= SortPass::kFew          ? SortPass::kMaxGroupForFew
                                                                 : SortPass::kMaxGroupOnChip;
  // The casts round 16-bit float keys, so that they compare the same in every kernel that computes them.
  Expr records = keys.wide().cast(keys.type()).wide();
  std::int64_t run = 1;
  const auto pass = [&](SortPass::Source source, std::int64_t group, std::int64_t sorted_run) {
    const std::int64_t length = records.extent(1);
    group = std::min(group, length);
    run = std::min(keep, group);
    const Shape shape{rows, length / group * run + std::min(run, length % group), words};
    records = {builder, builder.library_op(ir::kSort, ElementType::uint64, shape, {records.value()},
                                           SortPass{source, group, run, sorted_run}.parameters())};
  };
  if (rows == 0 || keep == 0) {
    records = {builder, builder.full(ElementType::uint64, {rows, keep, words}, 0)};
  } else {
    pass(descending ? SortPass::Source::descending_keys : SortPass::Source::ascending_keys, on_chip, 1);
  }
  while (records.size() > 0 && records.extent(1) > run) {
    // If each pass discards most records, as in a TopK, sorting the survivors again is faster than merging many short
    // runs.
    const bool sorts_anew = 4 * keep <= on_chip;
    pass(SortPass::Source::records, sorts_anew ? on_chip : run * ways_for(rows * records.extent(1)),
         sorts_anew ? 1 : run);
  }
  if (!is_packed) return {records.at(2, width).cast(ElementType::int64), records.slice(2, 0, width)};
  return {(records.at(2, 0) & (kHalfWord - 1)).cast(ElementType::int64), binary(Function::shift_right, records, 32)};
}

}  // namespace reprise::ops
