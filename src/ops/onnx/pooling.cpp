// A pool is a reduction over patches, with channels last as in the convolutions around it.
#include "ops/common/indexing.hpp"
#include "ops/common/window.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Window window_for(const Call& call) {
  Window window{call, call.integers("kernel_shape")};
  window.fit(call, call[0].extents(2));
  return window;
}

Expr largest_positions(const Call& call, const Window& window, Expr rows) {
  const Expr x = call[0];
  Expr numbers = call.iota(x.size());
  if (call.flag("storage_order")) {
    const Axes spatial = x.axes_from(2);
    const Dims extents = x.extents(2);
    numbers = numbers.reshape(join(x.extents(0, 2), {extents.rbegin(), extents.rend()}));
    numbers = numbers.transpose(join({0, 1}, Axes{spatial.rbegin(), spatial.rend()}));
  }
  const Expr positions = window.rows(numbers.reshape(x.shape()), -1);
  Expr found = equal(rows, rows.reduce(Function::max, {-1}));
  if (is_float(x.type())) found = found | rows.apply(Function::is_nan);
  const Expr tap =
      select(found & (positions >= 0), rows.positions(-1), rows.extent(-1) - 1).reduce(Function::min, {-1});
  return gather_elements(positions, tap, -1).split(-1, {}).move_axis(-1, 1);
}

Results max_pool(const Call& call) {
  const Window window = window_for(call);
  const Expr x = call[0];
  const Expr rows = window.rows(x, call.constant(ir::identity_of(Function::max, x.type())));
  Results results{rows.fold(Function::max).move_axis(-1, 1)};
  if (call.wants(1)) results.push_back(largest_positions(call, window, rows));
  return results;
}

/// The divisor of each window's average, as [output..., 1]: the number of its elements that count.
Expr divisors(const Call& call, const Window& window, ElementType type) {
  const bool with_pads = call.flag("count_include_pad");
  Expr all = call.full(type, {}, 1);
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim extent = call[0].extent(axis + 2);
    const Dim first = with_pads ? 0 : window.before[axis];
    const Dim counted_after = with_pads ? window.after[axis] : 0;
    if (is_same(first, 0) && ir::is_at_most(window.overhang(axis, extent).size(), counted_after.size())) {
      all = all * window.kernel[axis];
      continue;
    }
    // How many taps of each window lie before `position` in the padded input.
    const auto taps_before = [&](const Dim& position) {
      const std::int64_t dilation = window.dilations[axis];
      const Expr room = position + dilation - 1 - call.iota(window.output[axis]) * window.strides[axis];
      return clamp(dilation == 1 ? room : room / dilation, 0, window.kernel[axis]);
    };
    const Expr taps = taps_before(window.before[axis] + extent + counted_after) - taps_before(first);
    all = all * tabulated(call, taps.cast(type)).unsqueeze(-1, window.rank() - axis);
  }
  return all;
}

Expr average_pool(const Call& call) {
  const Window window = window_for(call);
  const Expr sums = window.rows(call[0], 0).wide().fold(Function::add);
  return (sums / divisors(call, window, sums.type())).cast(call[0].type()).move_axis(-1, 1);
}

Expr lp_fold(const Call& call, Expr rows) {
  const double p = call.opset() < 2 ? call.number("p", 2) : static_cast<double>(call.count("p", 2));
  return pow(pow(abs(rows.wide()), p).fold(Function::add), 1 / p).cast(rows.type());
}

Expr lp_pool(const Call& call) { return lp_fold(call, window_for(call).rows(call[0], 0)).move_axis(-1, 1); }

Expr global_lp_pool(const Call& call) {
  return lp_fold(call, call[0].merge(2, call[0].rank())).unsqueeze(-1, call[0].rank() - 2);
}

}  // namespace

Family pooling_operators() {
  static constexpr Operator kOperators[] = {
      {"AveragePool", 7, kFloats, 1, average_pool},
      {"GlobalAveragePool", 1, kFloats, 1,
       [](const Call& call) { return call[0].wide().mean(call[0].axes_from(2)).cast(call[0].type()); }},
      {"GlobalLpPool", 2, kFloats, 1, global_lp_pool},
      {"GlobalMaxPool", 1, kFloats, 1,
       [](const Call& call) { return call[0].reduce(Function::max, call[0].axes_from(2)); }},
      {"LpPool", 2, kFloats, 1, lp_pool},
      {"MaxPool", 1, "f16,bf16,f32,f64,i8,u8", 1, max_pool},
  };
  return kOperators;
}

}  // namespace reprise::ops
