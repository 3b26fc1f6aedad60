// The state-carrying layers of linear-attention models: the recurrence, and the causal convolution ahead of it.
#include "ops/common/linear_attention.hpp"

#include <algorithm>
#include <cmath>

#include "ir/library/linear_attention.hpp"

namespace reprise::ops {
namespace {

/// com.microsoft's operators can return their last few states, along a new first axis. This is how many. 0 means one
/// state, without that axis.
std::int64_t state_window(const Call& call) {
  const std::int64_t window = call.integer("state_window", 0);
  if (window < 0 || window > 8) invalid("'state_window' is {}, but must be from 0 to 8", window);
  return window;
}

/// Input 3, or zeros.
Expr past_state(const Call& call, const Dims& shape) {
  if (!call.has(3)) return call.full(call[0].type(), shape, 0);
  const std::int64_t window = state_window(call);
  const Dims whole = window > 0 ? join({window}, shape) : shape;
  if (call[3].shape() != whole)
    invalid("the past state has shape {}, but must have {}", to_string(call[3].shape()), to_string(whole));
  return window > 0 ? call[3].at(0, window - 1) : call[3];
}

/// The state output, from the last states along axis 0. Entries of the window that this call does not fill are zero.
Expr present_state(const Call& call, Expr states) {
  const std::int64_t window = state_window(call);
  return window > 0 ? states.pad_axis(0, window - states.extent(0), 0, 0) : states.at(0, states.extent(0) - 1);
}

/// Input `input`, [B, T, heads * width], as [B, T, heads, width].
Expr heads_of(const Call& call, std::size_t input, std::int64_t heads) {
  const Expr x = call.ranked(input, 3);
  if (!is_float(x.type()) || x.type() != call[0].type() || x.extents(0, 2) != call[0].extents(0, 2) || heads == 0 ||
      x.extent(2) == 0 || x.extent(2) % heads != 0) {
    invalid("input {}, {} {}, does not hold {} heads for queries of {} {}", input, name_of(x.type()),
            to_string(x.shape()), heads, name_of(call[0].type()), to_string(call[0].shape()));
  }
  return x.wide().split(2, {heads, x.extent(2).pin() / heads});
}

/// Repeats each head of [B, T, heads, width] until there are `count`.
Expr shared_among(Expr x, std::int64_t count) {
  const std::int64_t heads = x.extent(2).pin();
  if (count % heads != 0) invalid("{} heads cannot be shared evenly among {}", heads, count);
  return x.unsqueeze(3).broadcast(join(x.extents(0, 3), {count / heads, x.extent(3)})).merge(2, 4);
}

}  // namespace

Results linear_attention(const Call& call) {
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::int64_t heads = call.count(call.flag("v_num_heads") ? "v_num_heads" : "kv_num_heads");
  Expr queries = heads_of(call, 0, call.count("q_num_heads"));
  const std::int64_t depth = queries.extent(3).pin();
  require_within(depth, ir::kWidestLinearKey, "elements in a key");
  const Expr keys = shared_among(heads_of(call, 1, call.ranked(1, 3).extent(2).pin() / depth), heads);
  if (keys.extent(3) != depth) invalid("keys of {} elements do not fit queries of {}", keys.extent(3), depth);
  const Expr values = heads_of(call, 2, heads);
  const std::int64_t group = ceil_div(queries.extent(2).pin(), heads);
  queries = shared_among(queries, heads * group).split(2, {heads, group});
  const Expr one = keys.scalar(1);
  const Expr decays = (rule.starts_with("gated") ? exp(heads_of(call, 4, heads)) : one).broadcast(keys.shape());
  const Expr rates = (rule.ends_with("delta") ? heads_of(call, 5, 1).at(2, 0) : one).broadcast(keys.extents(0, 3));
  const Dim batch = keys.extent(0);
  const Dim steps = keys.extent(1);
  const Dims state{heads, depth, values.extent(3)};
  const Expr past = past_state(call, join({batch}, state));

  const Dim kept = call.wants(2) ? steps : min(std::max<std::int64_t>(state_window(call), 1), steps);
  const Dims output_shape{batch, steps, heads * group * values.extent(3)};
  const Dims states_shape = join({batch, kept}, state);
  const Dim output_size = element_count(output_shape);
  ir::Builder& builder = keys.builder();
  const Expr all{builder, builder.library_op(ir::kLinearAttention, keys.type(),
                                             {(output_size + element_count(states_shape)).size()},
                                             {queries.value(), keys.value(), values.value(), decays.value(),
                                              rates.value(), past.cast(keys.type()).value()},
                                             {rule.ends_with("delta") ? 1 : 0, kept.size()})};
  const Expr states = all.slice(0, output_size, all.size() - output_size).reshape(states_shape).cast(past.type());
  const double scale = call.number("scale", 0);
  const Expr outputs = all.slice(0, 0, output_size).reshape(output_shape) * (scale != 0 ? scale : 1 / std::sqrt(depth));
  return {outputs.cast(call[0].type()), present_state(call, steps > 0 ? states.move_axis(1, 0) : past.unsqueeze(0)),
          states};
}

void refuse_cuda_extensions(const Call& call) {
  for (const char* name : {"state_update_capacity", "state_length", "input_channel_offset", "input_channels"}) {
    if (call.flag(name)) unsupported(fmt::format("'{}'", name));
  }
  if (call.integer("state_channels_last", -1) != -1) unsupported("'state_channels_last'");
  if (call.integer("ndim", 1) != 1) unsupported("an 'ndim' above 1");
}

Results causal_conv(const Call& call) {
  const bool channels_last = call.flag("channels_last");
  const Expr x = channels_last ? call[0] : call.ranked(0, 3);
  const std::int64_t time = channels_last ? 1 : 2;
  const Dim steps = x.extent(time);
  const Dims channels = channels_last ? x.extents(2) : Dims{x.extent(1), 1};
  const Expr weights = call.ranked(1, 3);
  const std::int64_t taps = weights.extent(2).pin();
  if (taps == 0 || weights.extents(0, 2) != Dims{element_count(channels), 1})
    invalid("weights of shape {} do not fit an input of shape {}", to_string(weights.shape()), to_string(x.shape()));
  const std::int64_t dilation = call.count("dilation", 1);
  const std::int64_t history = element_count(Shape{taps - 1, dilation});
  Dims state = x.shape();
  state[time] = history;
  const Expr all = concat({past_state(call, state), x}, time);

  const Dims strides = dense_strides(all.shape());
  const Expr windows =
      all.view(join(x.shape(), {taps}), join(strides, {taps > 1 ? strides[time] * dilation : 0})).wide();
  const Expr products = windows * weights.wide().reshape(join(channels, {taps}));
  // Up to 8 taps are added elementwise, which fuses with the neighbouring operations. More become a reduction.
  Expr y = taps > 8 ? products.fold(Function::add) : products.at(-1, 0);
  for (std::int64_t tap = 1; taps <= 8 && tap < taps; ++tap) y = y + products.at(-1, tap);
  if (call.has(2)) y = y + call[2].wide().reshape(channels);
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") y = y * sigmoid(y);

  // The states after the last few steps are overlapping windows of the sequence's end.
  const Dim kept = max(min(steps, state_window(call)), 1);
  const Expr end = all.slice(time, steps - kept + 1, history + kept - 1);
  const Dims end_strides = dense_strides(end.shape());
  return {y.cast(x.type()), present_state(call, end.view(join({kept}, state), join({end_strides[time]}, end_strides)))};
}

}  // namespace reprise::ops
