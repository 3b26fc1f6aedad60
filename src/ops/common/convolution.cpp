// Convolutions are computed channels-last. A view transposes the result back, and cancels against the next
// convolution's view.
#include "ops/common/convolution.hpp"

namespace reprise::ops {

Expr correlate(Expr x, Expr weights, const Window& window) {
  if (x.type() != weights.type()) invalid("cannot convolve {} with {}", name_of(x.type()), name_of(weights.type()));
  const Dim groups = weights.extent(0);
  const Dim depth = weights.extent(-1);
  const std::int64_t taps = element_count(window.kernel);
  const Dims places = join({x.extent(0)}, window.output);
  const Dims result = join(places, {groups * weights.extent(1)});
  const Expr patches = window.patches(x, 0);
  const std::int64_t first_tap = std::ssize(places);
  weights = weights.merge(2, weights.rank());
  if (groups > 1 && depth == 1) {
    // Depthwise. The weights are stored with channels last too, so that neighbouring threads read neighbours.
    const Expr stored = weights.wide().move_axis(2, 0).apply(Function::copy).move_axis(0, 2);
    const Expr rows = patches.move_axis(-1, first_tap).merge(first_tap + 1, patches.rank()).unsqueeze(-2);
    return product_term(rows.wide(), stored).fold(Function::add).cast(x.type()).reshape(result);
  }
  const Expr rows =
      patches.split(-1, {groups, depth}).move_axis(-2, 0).reshape({groups, element_count(places), taps * depth});
  return contract(rows, weights).move_axis(0, 1).reshape(result);
}

Expr with_bias(Expr y, const std::optional<Expr>& bias) {
  return (bias ? y + bias->reshape({y.extent(-1)}) : y).move_axis(-1, 1);
}

Window convolution_window(const Call& call, Expr x, Expr weights, bool channels_agree) {
  if (x.rank() != weights.rank() || !channels_agree || weights.extent(0) % call.count("group", 1) != 0) {
    invalid("weights of shape {} do not fit an input of shape {} in {} groups", to_string(weights.shape()),
            to_string(x.shape()), call.count("group", 1));
  }
  const Shape kernel = pin(weights.extents(2));
  if (const Shape stated = call.integers("kernel_shape", Shape{}); !stated.empty() && stated != kernel) {
    invalid("'kernel_shape' is {}, but the weights have shape {}", to_string(stated), to_string(weights.shape()));
  }
  return {call, kernel};
}

Expr convolve(const Call& call, Expr x, Expr weights, std::optional<Expr> bias) {
  const std::int64_t groups = call.count("group", 1);
  Window window =
      convolution_window(call, x, weights, x.extent(1) % groups == 0 && x.extent(1) / groups == weights.extent(1));
  window.fit(call, x.extents(2));
  const Expr grouped = weights.move_axis(1, -1).split(0, {groups, weights.extent(0) / groups});
  return with_bias(correlate(x.move_axis(1, -1), grouped, window), bias);
}

}  // namespace reprise::ops
