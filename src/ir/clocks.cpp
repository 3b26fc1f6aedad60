#include "ir/clocks.hpp"

#include <cmath>

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/host_math.hpp"

namespace reprise::ir {
namespace {

/// Elements along one axis.
struct Line {
  std::int64_t axis = 0;
  std::int64_t start = 0;
  std::int64_t stride = 0;
  std::int64_t extent = 0;
};

/// Finds the axis of a value that corresponds to the traced axis. Of the lines through the middle element, it is the
/// one whose spans advance farthest, provided that they cover most of the input.
std::optional<Line> traced_line(const Spans& spans) {
  const Shape& shape = spans.shape();
  const Shape strides = dense_strides(shape);
  const std::span<const Span> all = spans.all();
  std::int64_t middle = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) middle += shape[axis] / 2 * strides[axis];
  std::optional<Line> best;
  std::int32_t farthest = 0;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Line line{axis, middle - shape[axis] / 2 * strides[axis], strides[axis], shape[axis]};
    const Span front = all[line.start];
    const Span back = all[line.start + (line.extent - 1) * line.stride];
    if (front.is_empty() || back.is_empty() || back.last - front.last <= farthest) continue;
    farthest = back.last - front.last;
    best = line;
  }
  return farthest > (hull(all).width() - all[middle].width()) / 2 ? best : std::nullopt;
}

/// The period of `values`, if they have one. The ends are ignored, because a pool's divisors differ there. The
/// comparison has a tolerance, for weights that are computed from rounded coordinates.
std::optional<std::int64_t> cycle_of(const std::vector<double>& values) {
  const std::span<const double> middle = std::span{values}.subspan(values.size() / 4, (values.size() + 1) / 2);
  const auto [least, most] = std::ranges::minmax(middle);
  const double slack = (most - least) / 100;
  for (std::int64_t cycle = 1; cycle == 1 || 2 * cycle <= std::ssize(middle); ++cycle) {
    std::int64_t i = cycle;
    while (i < std::ssize(middle) && !(std::abs(middle[i] - middle[i % cycle]) > slack)) ++i;
    if (i == std::ssize(middle)) return cycle;
  }
  return std::nullopt;
}

}  // namespace

void widen_by_clock(const Spans& spans, const Program& program, Value operand, Evaluator& constants) {
  const Node& node = program[operand];
  // Integer constants are not clocks: those that count along the axis are offsets for a gather.
  if (!is_float(node.type) && node.type != ElementType::boolean) return;
  const std::optional<Line> line = traced_line(spans);
  if (!line || (node.op == Op::view && node.strides[line->axis] == 0)) return;
  const Tensor constant = host::cast(constants.evaluate(operand), ElementType::float64);
  std::vector<double> values(line->extent);
  for (std::int64_t i = 0; i < line->extent; ++i) values[i] = constant.values<double>()[line->start + i * line->stride];
  const std::optional<std::int64_t> cycle = cycle_of(values);
  const std::span<Span> all = spans.all();
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    if (all[i].is_empty()) continue;
    const std::int32_t start = cycle ? all[i - i / line->stride % line->extent % *cycle * line->stride].first : 0;
    all[i].first = std::min(all[i].first, start);
  }
}

}  // namespace reprise::ir
