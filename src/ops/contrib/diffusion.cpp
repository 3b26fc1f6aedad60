// What ONNX Runtime's transformer optimiser writes for diffusion models. Images have their channels last.
#include "ops/common/activations.hpp"
#include "ops/common/convolution.hpp"
#include "ops/common/normalization.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr bias_add(const Call& call, Expr x) {
  return x + call.ranked(1, 1).wide().broadcast(x.shape()) + call[2].wide().broadcast(x.shape());
}

Expr bias_split_gelu(const Call& call, Expr x) {
  const Expr halves = (x + call.ranked(1, 1).wide().broadcast(x.shape())).split(-1, {2, x.extent(-1) / 2});
  return halves.at(-2, 0) * gelu_for(call, halves.at(-2, 1), false);
}

void check_norm_activation(const Call& call) {
  const std::int64_t activation = call.integer("activation", 0);
  if (activation != 0 && activation != 1) invalid("'activation' is {}, but must be 0 or 1", activation);
}

/// The axis of the node's images that holds the channels.
std::int64_t channel_axis(const Call& call) { return call.flag("channels_last", true) ? -1 : 1; }

Expr activated_group_norm(const Call& call, Expr x) {
  const Expr y = group_norm(call, x.move_axis(channel_axis(call), 1), call.count("groups"));
  return (call.flag("activation") ? swish(y, 1, wants_every_bit(call)) : y).move_axis(1, channel_axis(call));
}

Results skip_group_norm(const Call& call) {
  const auto channels_last = [&](Expr x) { return x.wide().move_axis(channel_axis(call), -1); };
  const Expr x = channels_last(call[0]);
  const Expr skip = call[3].rank() == 2 ? call[3].wide().unsqueeze(1, x.rank() - 2) : channels_last(call[3]);
  Expr sum = x + skip.broadcast(x.shape());
  if (call.has(4)) sum = sum + call.ranked(4, 1).wide().broadcast(x.shape());
  // Rounded first, so that the norm can read the stored sum.
  sum = sum.cast(call[0].type()).move_axis(-1, channel_axis(call));
  return {activated_group_norm(call, sum).cast(sum.type()), sum};
}

/// The weights have their input channels last too.
Expr nhwc_conv(const Call& call) {
  return convolve(call, call[0].move_axis(-1, 1), call[1].move_axis(-1, 1), call.given(2)).move_axis(1, -1);
}

}  // namespace

Family diffusion_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.BiasAdd", 1, kNarrowFloats, 3, widened<bias_add>},
      {"com.microsoft.BiasSplitGelu", 1, kNarrowFloats, 2, widened<bias_split_gelu>},
      {"com.microsoft.GroupNorm", 1, kNarrowFloats, 3, widened<activated_group_norm>, check_norm_activation},
      {"com.microsoft.NhwcConv", 1, kFloats, 3, nhwc_conv},
      {"com.microsoft.SkipGroupNorm", 1, kNarrowFloats, 5, skip_group_norm, check_norm_activation},
  };
  return kOperators;
}

}  // namespace reprise::ops
