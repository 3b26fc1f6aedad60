#include "ops/common/scan.hpp"

#include <utility>

#include "ir/library/scan.hpp"

namespace reprise::ops {
namespace {

/// The length of the blocks that each line is split into. A few long lines must be split to keep the whole device busy.
std::int64_t block_for(std::int64_t lines, std::int64_t length, std::int64_t inner) {
  const bool is_side_by_side = inner >= 8 && lines * length >= 1 << 18;
  const std::int64_t block = is_side_by_side ? 64 : 2048;
  return lines >= (is_side_by_side ? 1 << 15 : 256) || length <= 4 * block ? length : block;
}

/// Shifts `x` by one element along axis 1, with `first` shifted in.
Expr delayed(Expr x, const Term& first) { return x.pad_axis(1, 1, -1, first); }

}  // namespace

ElementType counter_type(const Dim& count) {
  return std::in_range<std::int32_t>(count.most()) ? ElementType::int32 : ElementType::int64;
}

Expr scan(Function function, Expr x, std::optional<Expr> segments) {
  if (x.size() == 0) return x;
  ir::Builder& builder = x.builder();
  const Expr identity{builder, builder.constant(ir::identity_of(function, x.type()))};
  const Dim outer = x.extent(0);
  const Dim length = x.extent(1);
  const Dim inner = x.extent(2);
  const std::int64_t longest = length.most();
  const std::int64_t block = block_for((outer * inner).most(), longest, inner.most());
  if (block == longest) {
    std::vector operands{x.value(), identity.value()};
    if (segments) operands.push_back((~equal(*segments, delayed(*segments, 0))).value());
    return {builder, builder.library_op(ir::kScan, x.type(), sizes_of(x.shape()), operands,
                                        {static_cast<std::int64_t>(function)})};
  }
  const Dim blocks = ceil_div(length, block);
  const auto cut = [&](Expr whole, const Term& fill) {
    return whole.pad_axis(1, 0, blocks * block - length, fill).split(1, {blocks, block});
  };
  std::optional<Expr> last_segments;
  if (segments) {
    last_segments = cut(*segments, 0).at(2, block - 1);
    segments = cut(*segments, 0).merge(0, 2);
  }
  const Expr inside = scan(function, cut(x, identity).merge(0, 2), segments).split(0, {outer, blocks});
  Expr before = delayed(scan(function, inside.at(2, block - 1), last_segments), identity).unsqueeze(2);
  if (segments) {
    const Expr continues = equal(segments->split(0, {outer, blocks}), delayed(*last_segments, 0).unsqueeze(2));
    before = select(continues.unsqueeze(3), before, identity);
  }
  return binary(function, before, inside).merge(1, 3).slice(1, 0, length);
}

Expr count_below(Expr ascending, Expr queries) {
  ir::Builder& builder = ascending.builder();
  return {builder, builder.library_op(ir::kSearch, counter_type(ascending.extent(1)), sizes_of(queries.shape()),
                                      {ascending.value(), queries.cast(ascending.type()).value()})};
}

Expr running_count(Expr flags) {
  return scan(Function::add, flags.cast(counter_type(flags.size())).reshape({1, flags.size(), 1})).merge(0, 3);
}

Expr true_positions(const Call& call, Expr flags) {
  if (flags.size() == 0) return call.iota(0);
  const Expr counts = running_count(flags);
  const Dim count = call.known_dim(counts.at(0, flags.size() - 1));
  return count_below(counts.unsqueeze(0), call.iota(count).unsqueeze(0) + 1).cast(ElementType::int64).merge(0, 2);
}

}  // namespace reprise::ops
