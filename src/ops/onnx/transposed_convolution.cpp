// ConvTranspose and Col2Im. Along each axis, kernel tap t of input i lands on output i * stride + t * dilation. An
// output's *phase* is its index modulo the stride. Each phase is computed as a plain convolution with its own subset of
// the taps. No data is ever multiplied by a padding zero, which would turn an infinity into NaN.
// Weights are, at the borders, so those that may not be finite go through a matmul and a Col2Im instead.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ir/extract.hpp"
#include "ir/host_floats.hpp"
#include "ops/common/convolution.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// Sets the window's output extents, and in `before` how much to crop from the start of the full result.
void fit_transposed(const Call& call, Window& window, const Dims& input, const Ints& extra) {
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  Shape wanted = call.integers("output_shape", Shape{});
  if (wanted.size() == input.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != input.size()) invalid("'output_shape' does not fit the input");
  element_count(wanted);
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim stretched = element_count(Dims{input[axis], window.strides[axis]});
    const Dim full = stretched - window.strides[axis] + window.reach(axis) + extra[axis];
    Dim extent = full - window.before[axis] - window.after[axis];
    if (!wanted.empty() || mode != "NOTSET") {
      extent = !wanted.empty() ? wanted[axis] : mode == "VALID" ? full : min(stretched, full);
      const Dim total = max(full - extent, 0);
      window.before[axis] = floor_div(mode == "SAME_UPPER" ? total : total + 1, 2);
    }
    if (extent < 0) invalid("the pads are larger than the output");
    window.output.push_back(extent);
  }
}

/// An output axis consists of blocks of `stride` elements. These are the blocks that survive cropping, wholly or in
/// part.
struct Strides {
  Dim first;
  Dim count;
};

Strides strides_kept(const Window& window, std::int64_t axis) {
  const Dim first = floor_div(window.before[axis], window.strides[axis]);
  return {first, ceil_div(window.before[axis] + window.output[axis], window.strides[axis]) - first};
}

/// Merges axis `at` (the blocks kept) with the next axis (their phases), and crops the result to the output.
Expr interleave(Expr y, std::int64_t at, const Window& window, std::int64_t axis) {
  return y.merge(at, at + 2).slice(at, window.before[axis] % window.strides[axis], window.output[axis]);
}

/// Neighbouring phases that one convolution computes, since their taps read the same inputs.
struct Phases {
  std::int64_t first;
  std::int64_t count;
  std::int64_t first_tap;  ///< Each further phase starts one tap later.
  std::int64_t taps;       ///< Of each phase, `period` apart.
};

/// The groups of phases along `axis`, in ascending order. Phases that no tap reaches are left out.
std::vector<Phases> phases_of(const Window& window, std::int64_t axis, std::int64_t period) {
  std::vector<Phases> all;
  for (std::int64_t tap = 0; tap < period; ++tap) {
    const std::int64_t taps = ceil_div(window.kernel[axis] - tap, period);
    if (tap > 0 && window.dilations[axis] == 1 && all.back().taps == taps) {
      ++all.back().count;
    } else {
      all.push_back({tap * window.dilations[axis] % window.strides[axis], 1, tap, taps});
    }
  }
  std::ranges::sort(all, {}, &Phases::first);
  return all;
}

/// Splits the axes from `axis` on into their phases, and gives [N, strides..., groups, phases..., M / groups]. `plain`
/// describes the axes before it, and `weights` are [groups, their phases..., M / groups, kernel..., C / groups].
Expr correlate_phases(Expr x, Expr weights, const Window& window, Window plain, std::int64_t axis) {
  const std::int64_t rank = window.rank();
  if (axis == rank) return correlate(x, weights.merge(1, rank + 2), plain).split(-1, weights.extents(0, rank + 2));
  const std::int64_t stride = window.strides[axis];
  const std::int64_t common = std::gcd(stride, window.dilations[axis]);
  const std::int64_t period = std::min(stride / common, window.kernel[axis]);
  const std::int64_t most_taps = ceil_div(window.kernel[axis], period);
  const std::int64_t at = 2 + 2 * axis;
  // The padding only makes the taps a rectangle, and is never read.
  weights = weights.pad_axis(at, 0, most_taps * period - window.kernel[axis], 0).split(at, {most_taps, period});
  const Strides kept = strides_kept(window, axis);
  plain.dilations[axis] = window.dilations[axis] / common;
  plain.output.push_back(kept.count);

  const std::int64_t phase_axis = rank + 2 + axis;
  Results parts;
  std::int64_t done = 0;
  for (const Phases& phases : phases_of(window, axis, period)) {
    plain.kernel[axis] = phases.taps;
    plain.before[axis] = plain.reach(axis) - 1 + phases.first_tap * window.dilations[axis] / stride - kept.first;
    const Expr own = weights.slice(at, 0, phases.taps).slice(at + 1, phases.first_tap, phases.count);
    const Expr y = correlate_phases(x, own.flip(at).move_axis(at + 1, 1 + axis), window, plain, axis + 1);
    parts.push_back(y.pad_axis(phase_axis, phases.first - done, 0, 0));
    done = phases.first + phases.count;
  }
  return concat(parts, phase_axis).pad_axis(phase_axis, 0, stride - done, 0);
}

/// x [N, spatial..., C] and weights [groups, M / groups, kernel..., C / groups] give [N, output..., M].
Expr correlate_transposed(Expr x, Expr weights, const Window& window) {
  const std::int64_t rank = window.rank();
  double convolutions = 1;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t phases = std::min(window.strides[axis], window.kernel[axis]);
    convolutions *= static_cast<double>(window.dilations[axis] == 1 ? std::min<std::int64_t>(phases, 2) : phases);
  }
  require_within(convolutions, kMaxSteps, "phases with taps of their own");
  Expr y = correlate_phases(x, weights, window, Window{window.kernel}, 0);
  for (std::int64_t axis = 0; axis < rank; ++axis)
    y = interleave(y.move_axis(rank + 2, axis + 2), axis + 1, window, axis);
  return y.merge(rank + 1, rank + 3);
}

/// [..., kernel, inputs] becomes [..., outputs, terms], where each output is the sum of its terms.
Expr terms_of_outputs(Expr x, const Window& window, std::int64_t axis) {
  const std::int64_t at = x.rank() - 2;
  const std::int64_t stride = window.strides[axis];
  // A dilation that is a multiple of the stride becomes a step in the view. Any other is filled in with zeros.
  const std::int64_t step = window.dilations[axis] % stride == 0 ? window.dilations[axis] / stride : 1;
  const std::int64_t gap = window.dilations[axis] / step;
  const std::int64_t terms = ceil_div((window.kernel[axis] - 1) * gap + 1, stride);
  x = x.unsqueeze(at + 1).pad_axis(at + 1, 0, gap - 1, 0).merge(at, at + 2);
  x = x.pad_axis(at, 0, terms * stride - x.extent(at), 0).split(at, {terms, stride}).flip(at);
  const Strides kept = strides_kept(window, axis);
  const Dim before = (terms - 1) * step - kept.first;
  const Dim length = kept.count + (terms - 1) * step;
  x = x.pad_axis(-1, before, length - before - x.extent(-1), 0);
  // Each further term reads `step` inputs later.
  Dims strides = dense_strides(x.shape());
  strides.resize(at);
  x = x.view(join(x.extents(0, at), {kept.count, stride, terms}), join(strides, {1, length, stride * length + step}));
  return interleave(x, at, window, axis);
}

/// Adds columns [N, C, kernel..., inputs...] into an image [N, C, output...].
Expr add_columns(Expr columns, const Window& window) {
  Expr x = columns.wide();
  Axes terms;
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    x = terms_of_outputs(x.move_axis(2, -1).move_axis(1 + window.rank() - axis, -1), window, axis);
    terms.push_back(3 + 2 * axis);
  }
  return x.sum(terms).cast(columns.type()).reshape(join(columns.extents(0, 2), window.output));
}

Expr col_to_im(const Call& call) {
  const Expr x = call.ranked(0, 3);
  const Dims image = call.known_dims(call[1]);
  element_count(image);
  Window window{call, call.known_integers(call[2])};
  window.fit(call, image);
  const Dims channels{x.extent(1) / element_count(window.kernel)};
  const Expr columns = x.split(2, window.output).split(1, join(channels, dims_of(window.kernel)));
  window.output = image;
  return add_columns(columns, window);
}

bool is_finite(const Tensor& data) {
  if (data.type() == ElementType::float64)
    return std::ranges::all_of(data.values<double>(), [](double each) { return std::isfinite(each); });
  std::array<float, 2048> piece{};
  for (std::size_t first = 0; first < data.size(); first += piece.size()) {
    const std::span<float> part =
        std::span<float>{piece}.first(std::min<std::size_t>(piece.size(), data.size() - first));
    ir::host::read_floats(data.type(), &data.bytes()[first * bytes_of(data.type())], part);
    if (!std::isfinite(ir::host::sum_of(part))) return false;
  }
  return true;
}

/// Whether `weights` are made of finite constants alone. This reads the constants, and computes nothing from them.
bool are_finite_constants(Expr weights) {
  const ir::Program& program = weights.builder().program();
  bool are_finite = true;
  ir::cone_of(program, {weights.value()}, [&](ir::Value value) {
    const ir::Node& node = program[value];
    are_finite =
        are_finite && node.op != ir::Op::input && (!node.data || !is_float(node.type) || is_finite(*node.data));
    return !are_finite;
  });
  return are_finite;
}

/// As correlate_transposed(), but no weight meets the padding around `x`. It stores a column for each tap.
Expr multiply_then_add(Expr x, Expr weights, const Window& window) {
  const Dim groups = weights.extent(0);
  const Dims places = x.extents(0, x.rank() - 1);
  const Expr rows = x.merge(0, x.rank() - 1).split(1, {groups, weights.extent(-1)}).move_axis(1, 0);
  const Expr products = contract(rows, weights.merge(1, weights.rank() - 1)).move_axis(1, -1);
  const Expr columns = products.reshape(join(join({groups * weights.extent(1)}, dims_of(window.kernel)), places));
  return add_columns(columns.move_axis(1 + window.rank(), 0), window).move_axis(1, -1);
}

Expr conv_transpose(const Call& call) {
  const Expr x = call[0];
  const Expr weights = call[1];
  const std::int64_t groups = call.count("group", 1);
  Window window = convolution_window(call, x, weights, weights.extent(0) == x.extent(1));
  fit_transposed(call, window, x.extents(2), window_list(call, "output_padding", window.kernel.size(), 0));
  const Expr grouped = weights.split(0, {groups, weights.extent(0) / groups}).move_axis(1, -1);
  const auto compute = are_finite_constants(weights) ? correlate_transposed : multiply_then_add;
  return with_bias(compute(x.move_axis(1, -1), grouped, window), call.has(2) ? std::optional{call[2]} : std::nullopt);
}

}  // namespace

Family transposed_convolution_operators() {
  static constexpr Operator kOperators[] = {
      {"Col2Im", 18, kNumbers, 3, col_to_im},
      {"ConvTranspose", 1, kFloats, 3, conv_transpose},
  };
  return kOperators;
}

}  // namespace reprise::ops
