// Convolutions are computed with channels last, and transposed back by a view that the next one undoes.
#include "ops/formulas.hpp"
#include "ops/operators.hpp"
#include "ops/window.hpp"

namespace reprise::ops {
namespace {

/// x [N, spatial..., C] and weights [groups, M / groups, kernel..., C / groups] give [N, output..., M].
Expr correlate(Expr x, Expr weights, const Window& window) {
  if (x.type() != weights.type()) invalid("cannot convolve {} with {}", name_of(x.type()), name_of(weights.type()));
  const std::int64_t groups = weights.extent(0);
  const std::int64_t depth = weights.extent(-1);
  const std::int64_t taps = element_count(window.kernel);
  const Shape places = join({x.extent(0)}, window.output);
  const Shape result = join(places, {groups * weights.extent(1)});
  const Expr patches = window.patches(x, 0);
  const std::int64_t first_tap = std::ssize(places);
  weights = weights.merge(2, weights.rank());
  if (groups > 1 && depth == 1) {
    // Depthwise. The weights are stored with channels last too, so that neighbouring threads read neighbours.
    const Expr stored = weights.wide().move_axis(2, 0).apply(Function::copy).move_axis(0, 2);
    const Expr rows = patches.move_axis(-1, first_tap).merge(first_tap + 1, patches.rank()).unsqueeze(-2);
    return (rows.wide() * stored).fold(Function::add).cast(x.type()).reshape(result);
  }
  const Expr rows =
      patches.split(-1, {groups, depth}).move_axis(-2, 0).reshape({groups, element_count(places), taps * depth});
  return contract(rows, weights).move_axis(0, 1).reshape(result);
}

Expr finish(Expr y, const std::optional<Expr>& bias) {
  return (bias ? y + bias->reshape({y.extent(-1)}) : y).move_axis(-1, 1);
}

std::optional<Expr> bias_of(const Call& call) { return call.has(2) ? std::optional{call[2]} : std::nullopt; }

Window window_for(const Call& call, Expr x, Expr weights, bool channels_agree) {
  if (x.rank() != weights.rank() || !channels_agree || weights.extent(0) % call.count("group", 1) != 0) {
    invalid("weights of shape {} do not fit an input of shape {} in {} groups", to_string(weights.shape()),
            to_string(x.shape()), call.count("group", 1));
  }
  const Shape kernel = weights.extents(2);
  if (const Shape stated = call.integers("kernel_shape", Shape{}); !stated.empty() && stated != kernel) {
    invalid("'kernel_shape' is {}, but the weights have shape {}", to_string(stated), to_string(weights.shape()));
  }
  return {call, kernel};
}

/// Puts `step - 1` zeros after each element along `axis`.
Expr spread(Expr x, std::int64_t axis, std::int64_t step) {
  return x.unsqueeze(axis + 1).pad_axis(axis + 1, 0, step - 1, 0).merge(axis, axis + 2);
}

/// The amounts to crop from the full result of a transposed convolution, as `before` and `after`.
void fit_transposed(const Call& call, Window& window, const Shape& input, const Ints& extra) {
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  Shape wanted = call.integers("output_shape", Shape{});
  if (wanted.size() == input.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != input.size()) invalid("'output_shape' does not fit the input");
  element_count(wanted);
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t stretched = element_count({input[axis], window.strides[axis]});
    const std::int64_t full = stretched - window.strides[axis] + window.reach(axis) + extra[axis];
    std::int64_t extent = full - window.before[axis] - window.after[axis];
    if (!wanted.empty() || mode != "NOTSET") {
      extent = !wanted.empty() ? wanted[axis] : mode == "VALID" ? full : std::min(stretched, full);
      const std::int64_t total = std::max<std::int64_t>(full - extent, 0);
      window.before[axis] = (mode == "SAME_UPPER" ? total : total + 1) / 2;
    }
    if (extent < 0) invalid("the pads are larger than the output");
    window.output.push_back(extent);
  }
}

/// Each of the stride's phases is a plain convolution with its share of the taps, so no product is with an inserted
/// zero. x [N, spatial..., C] and weights [groups, M / groups, kernel..., C / groups] give [N, output..., M].
Expr correlate_transposed(Expr x, Expr weights, const Window& window) {
  const std::int64_t rank = window.rank();
  const std::int64_t groups = weights.extent(0);
  const std::int64_t width = weights.extent(1);
  Window phases{window.kernel};
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    // The axes so far are [groups, phases..., M / groups, taps...].
    const std::int64_t at = 2 + 2 * axis;
    const std::int64_t stride = window.strides[axis];
    // Gaps of whole strides stay gaps. Others are filled with zeros.
    if (window.dilations[axis] % stride == 0) phases.dilations[axis] = window.dilations[axis] / stride;
    const std::int64_t gap = window.dilations[axis] / phases.dilations[axis];
    const std::int64_t taps = phases.kernel[axis] = ceil_div((window.kernel[axis] - 1) * gap + 1, stride);
    weights = spread(weights, at, gap);
    weights = weights.pad_axis(at, 0, taps * stride - weights.extent(at), 0);
    weights = weights.split(at, {taps, stride}).flip(at).move_axis(at + 1, 1 + axis);
    // Only the places that the crop leaves are computed.
    const std::int64_t skipped = window.before[axis] / stride;
    phases.before[axis] = phases.reach(axis) - 1 - skipped;
    phases.output.push_back(ceil_div(window.before[axis] + window.output[axis], stride) - skipped);
  }
  Expr y = correlate(x, weights.merge(1, rank + 2), phases).split(-1, join(join({groups}, window.strides), {width}));
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    y = y.move_axis(rank + 2, axis + 2).merge(axis + 1, axis + 3);
    y = y.slice(axis + 1, window.before[axis] % window.strides[axis], window.output[axis]);
  }
  return y.merge(rank + 1, rank + 3);
}

Expr conv_transpose(const Call& call) {
  const Expr x = call[0];
  const Expr weights = call[1];
  const std::int64_t groups = call.count("group", 1);
  Window window = window_for(call, x, weights, weights.extent(0) == x.extent(1));
  fit_transposed(call, window, x.extents(2), window_list(call, "output_padding", window.kernel.size(), 0));
  const Expr grouped = weights.split(0, {groups, weights.extent(0) / groups}).move_axis(1, -1);
  return finish(correlate_transposed(x.move_axis(1, -1), grouped, window), bias_of(call));
}

/// The transposed convolution of each channel's columns with the identity.
Expr col_to_im(const Call& call) {
  const Expr x = call.ranked(0, 3);
  const Shape image = call.known_integers(call[1]);
  element_count(image);
  Window window{call, call.known_integers(call[2])};
  window.fit(call, image);
  const std::int64_t taps = element_count(window.kernel);
  const Shape planes{x.extent(0), x.extent(1) / taps};
  const Expr columns = x.split(2, window.output).split(1, {planes[1], taps}).merge(0, 2).move_axis(1, -1);
  const Expr identity = equal(call.iota(taps).unsqueeze(1), call.iota(taps)).cast(x.type());
  window.output = image;
  return correlate_transposed(columns, identity.split(0, join({1, 1}, window.kernel)), window)
      .reshape(join(planes, image));
}

Expr fused_conv(const Call& call) {
  Expr y = convolve(call, call[0], call[1], bias_of(call));
  if (call.has(3)) y = y + call[3];
  if (!call.has("activation")) return y;
  const std::vector<float> parameters = call.numbers("activation_params");
  const auto given = [&](std::size_t i) {
    return i < parameters.size() ? std::optional<double>{parameters[i]} : std::nullopt;
  };
  if (call.text("activation") == "Clip") return clamp(y, given(0).value_or(-kInfinity), given(1).value_or(kInfinity));
  return activate(call.text("activation"), y.wide(), given(0), given(1)).cast(y.type());
}

void check_fused_conv(const Call& call) {
  if (call.has("activation") && call.text("activation") != "Clip") check_activation(call.text("activation"));
}

constexpr Operator kOperators[] = {
    {"Col2Im", 3, col_to_im},
    {"Conv", 3, [](const Call& call) { return convolve(call, call[0], call[1], bias_of(call)); }},
    {"ConvTranspose", 3, conv_transpose},
    {"com.microsoft.FusedConv", 4, fused_conv, check_fused_conv},
};

}  // namespace

Expr convolve(const Call& call, Expr x, Expr weights, std::optional<Expr> bias) {
  const std::int64_t groups = call.count("group", 1);
  Window window = window_for(call, x, weights, x.extent(1) % groups == 0 && x.extent(1) / groups == weights.extent(1));
  window.fit(call, x.extents(2));
  const Expr grouped = weights.move_axis(1, -1).split(0, {groups, weights.extent(0) / groups});
  return finish(correlate(x.move_axis(1, -1), grouped, window), bias);
}

Family convolution_operators() { return kOperators; }

}  // namespace reprise::ops
