#include "ops/common/window.hpp"

#include <algorithm>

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

void Window::fit(const Call& call, const Shape& input) {
  if (input.size() != kernel.size())
    invalid("the kernel {} does not fit the extents {}", to_string(kernel), to_string(input));
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t stride = strides[axis];
    if (mode != "NOTSET") {
      const std::int64_t same = (ceil_div(input[axis], stride) - 1) * stride + reach(axis) - input[axis];
      const std::int64_t total = mode == "VALID" ? 0 : std::max<std::int64_t>(same, 0);
      before[axis] = (mode == "SAME_LOWER" ? total + 1 : total) / 2;
      after[axis] = total - before[axis];
    }
    const bool rounds_up = call.flag("ceil_mode");
    const std::int64_t room = input[axis] + before[axis] + after[axis] - reach(axis) + (rounds_up ? stride - 1 : 0);
    if (room < -stride)
      invalid("the kernel {} is larger than the padded input {}", to_string(kernel), to_string(input));
    std::int64_t count = (room + stride) / stride;
    // Rounding up never adds a window that starts beyond the input.
    if (rounds_up && (count - 1) * stride >= input[axis] + before[axis]) --count;
    output.push_back(count);
  }
}

Expr Window::patches(Expr x, const Term& fill) const {
  Shape beyond;
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t needed = (output[axis] - 1) * strides[axis] + reach(axis);
    beyond.push_back(std::max<std::int64_t>(needed - before[axis] - x.extent(axis + 1), 0));
  }
  const Expr padded = x.pad(join(join({0}, before), {0}), join(join({0}, beyond), {0}), fill);
  const Shape dense = dense_strides(padded.shape());
  Shape steps(2 * rank());
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    if (output[axis] > 1) steps[axis] = dense[axis + 1] * strides[axis];
    if (kernel[axis] > 1) steps[rank() + axis] = dense[axis + 1] * dilations[axis];
  }
  return padded.view(join(join(join({x.extent(0)}, output), kernel), {x.extent(-1)}),
                     join(join({dense[0]}, steps), {1}));
}

}  // namespace reprise::ops
