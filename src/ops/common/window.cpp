#include "ops/common/window.hpp"

namespace reprise::ops {
namespace {

/// Keeps products of kernel sizes, dilations and strides far from overflow.
constexpr std::int64_t kMaxEntry = 1 << 24;

void check_entries(const Ints& values, std::string_view name, std::int64_t lowest) {
  for (const std::int64_t value : values) {
    if (value < lowest || value > kMaxEntry) invalid("'{}' holds {}, but must be from {} to 2^24", name, value, lowest);
  }
}

}  // namespace

Ints window_list(const Call& call, std::string_view name, std::size_t size, std::int64_t lowest) {
  Ints values = call.integers(name, Ints{});
  if (values.empty()) values.assign(size, lowest);
  if (values.size() != size) invalid("'{}' has {} entries, but needs {}", name, values.size(), size);
  check_entries(values, name, lowest);
  return values;
}

Window::Window(Shape kernel_shape)
    : kernel{std::move(kernel_shape)}, strides(rank(), 1), dilations(rank(), 1), before(rank()), after(rank()) {
  if (kernel.empty()) invalid("the kernel has no spatial axis");
  check_entries(kernel, "kernel_shape", 1);
}

Window::Window(const Call& call, Shape kernel_shape) : Window{std::move(kernel_shape)} {
  strides = window_list(call, "strides", kernel.size(), 1);
  dilations = window_list(call, "dilations", kernel.size(), 1);
  const Ints pads = window_list(call, "pads", 2 * kernel.size(), 0);
  before.assign(pads.begin(), pads.begin() + rank());
  after.assign(pads.begin() + rank(), pads.end());
}

void Window::fit(const Call& call, const Dims& input) {
  if (input.size() != kernel.size())
    invalid("the kernel {} does not fit the extents {}", to_string(kernel), to_string(input));
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  rounds_up = call.flag("ceil_mode");
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t stride = strides[axis];
    if (mode.starts_with("SAME")) {
      output.push_back(ceil_div(input[axis], stride));
      const Dim total = reach(axis) == 1 ? 0 : max((output.back() - 1) * stride + reach(axis) - input[axis], 0);
      before[axis] = floor_div(mode == "SAME_LOWER" ? total + 1 : total, 2);
      after[axis] = total - before[axis];
      continue;
    }
    if (mode == "VALID") before[axis] = after[axis] = 0;
    // Windows start at the multiples of the stride below `input + before + extra`.
    Dim extra = after[axis] - reach(axis) + (rounds_up ? stride : 1);
    if (input[axis] + before[axis] + extra <= -stride)
      invalid("the kernel {} is larger than the padded input {}", to_string(kernel), to_string(input));
    // Rounding up never adds a window that starts beyond the input.
    if (rounds_up && extra > 0) extra = max(extra - stride, 0);
    output.push_back(ceil_div(input[axis] + before[axis] + extra, stride));
  }
}

Dim Window::overhang(std::int64_t axis, const Dim& extent) const {
  const Dim exact = (output[axis] - 1) * strides[axis] + reach(axis) - before[axis] - extent;
  if (exact.is_fixed() || strides[axis] == 1) return max(exact, 0);
  return rounds_up ? after[axis] + strides[axis] - 1 : after[axis];
}

Expr Window::patches(Expr x, const Term& fill) const {
  Dims beyond;
  for (std::int64_t axis = 0; axis < rank(); ++axis) beyond.push_back(overhang(axis, x.extent(axis + 1)));
  const Expr padded = x.pad(join(join({0}, before), {0}), join(join({0}, beyond), {0}), fill);
  const Dims dense = dense_strides(padded.shape());
  Dims steps(2 * rank());
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    if (!is_same(output[axis], 1)) steps[axis] = dense[axis + 1] * strides[axis];
    if (kernel[axis] > 1) steps[rank() + axis] = dense[axis + 1] * dilations[axis];
  }
  return padded.view(join(join(join({x.extent(0)}, output), dims_of(kernel)), {x.extent(-1)}),
                     join(join({dense[0]}, steps), {1}));
}

Expr Window::rows(Expr x, const Term& fill) const {
  const Expr all = patches(x.move_axis(1, -1), fill);
  return all.move_axis(-1, rank() + 1).merge(rank() + 2, all.rank());
}

}  // namespace reprise::ops
