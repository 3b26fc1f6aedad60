#include "ir/spans.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/shape.hpp"
#include "ir/host_moves.hpp"
#include "ir/library/fourier.hpp"
#include "ir/library/packed.hpp"
#include "ir/library/recurrence.hpp"
#include "ir/library/scan.hpp"
#include "ir/library/sort.hpp"

namespace reprise::ir {
namespace {

using Operands = std::vector<Spans>;

/// The same data movement, applied to a tensor of spans.
Node for_spans(Node node) {
  node.type = ElementType::uint64;
  return node;
}

/// The hull of each of `count` equal parts.
std::vector<Span> hulls(const Spans& spans, std::int64_t count) {
  const std::span<const Span> all = spans.all();
  const std::size_t size = all.size() / count;
  std::vector<Span> parts(count);
  for (std::size_t part = 0; part < parts.size(); ++part) parts[part] = hull(all.subspan(part * size, size));
  return parts;
}

/// Splits `spans` into parts.size() equal parts, and widens each by its entry in `parts`.
void widen(const Spans& spans, const std::vector<Span>& parts) {
  const std::span<Span> all = spans.all();
  const std::size_t size = all.size() / parts.size();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (Span& span : all.subspan(part * size, size)) span |= parts[part];
  }
}

Span shifted(const Span& span, double distance) {
  const auto moved = [&](std::int32_t position) {
    return static_cast<std::int32_t>(
        std::clamp<double>(std::round(position + distance), -Span::kFarthest, Span::kFarthest));
  };
  return {moved(span.first), moved(span.last)};
}

/// Gives positions to padding. Along `axis`, `count` elements from `begin` on are real and the rest are padding. If a
/// line runs along the traced axis, its positions are extrapolated linearly into the padding. Lines that cover under
/// half of the input, such as those across channels or within a frame, are left alone.
void extrapolate(const Spans& spans, std::int64_t axis, std::int64_t begin, std::int64_t count) {
  const std::int64_t extent = spans.shape()[axis];
  if (count == extent || count < 2) return;
  const std::span<Span> all = spans.all();
  const std::int64_t inner = dense_strides(spans.shape())[axis];
  const std::int64_t end = begin + count;
  const std::int32_t whole = hull(all).width();
  for (std::int64_t line = 0; line < std::ssize(all) / extent; ++line) {
    const auto at = [&](std::int64_t i) -> Span& { return all[(line / inner * extent + i) * inner + line % inner]; };
    const Span front = at(begin);
    const Span back = at(end - 1);
    if (front.is_empty() || back.is_empty() || hull(std::array{front, back}).width() < whole / 2) continue;
    const double pace = (back.last - front.last) / static_cast<double>(count - 1);
    if (pace == 0) continue;
    for (std::int64_t i = 0; i < begin; ++i) at(i) = shifted(front, pace * static_cast<double>(i - begin));
    for (std::int64_t i = end; i < extent; ++i) at(i) = shifted(back, pace * static_cast<double>(i - end + 1));
  }
}

Spans trace_map(const Node& node, const Operands& operands) {
  if (operands.size() == 1) return operands[0];
  Spans result{fixed(node.shape)};
  const std::span<Span> to = result.all();
  for (const Spans& operand : operands) {
    const std::span<const Span> from = operand.all();
    for (std::size_t i = 0; i < to.size(); ++i) to[i] |= from[i];
  }
  if (node.function != Function::add && node.function != Function::sub) return result;
  // Overlap-add: adding the state supplies what the padding before position 0 stood for.
  const std::span<const Span> a = operands[0].all();
  const std::span<const Span> b = operands[1].all();
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i].first < 0 && (a[i].is_state() || b[i].is_state())) to[i] = {0, std::max(to[i].last, 0)};
  }
  return result;
}

Spans trace_pad(const Node& node, const Operands& operands) {
  Spans result{host::pad(for_spans(node), operands[0].words(), operands[1].words())};
  if (operands[1].all()[0] != Span{}) return result;
  for (std::int64_t axis = 0; axis < std::ssize(node.shape); ++axis)
    extrapolate(result, axis, node.before[axis].fixed(), operands[0].shape()[axis]);
  return result;
}

/// Constant operands at either end are treated as padding.
Spans trace_concat(const Node& node, const Operands& operands) {
  std::vector<Tensor> parts;
  std::optional<std::int64_t> begin;
  std::int64_t end = 0;
  std::int64_t position = 0;
  for (const Spans& operand : operands) {
    parts.push_back(operand.words());
    const std::int64_t start = std::exchange(position, position + operand.shape()[node.axis]);
    if (hull(operand.all()) == Span{}) continue;
    begin = begin.value_or(start);
    end = position;
  }
  Spans result{host::concat(for_spans(node), parts)};
  if (begin) extrapolate(result, node.axis, *begin, end - *begin);
  return result;
}

/// If the indices include the whole axis in order, the other indices are treated as padding (reflect or edge mode).
Spans trace_constant_gather(const Node& node, const Spans& data, const Tensor& indices) {
  Spans result{host::gather(for_spans(node), data.words(), indices)};
  if (indices.shape().size() != 1) return result;
  std::vector<std::int64_t> in_order(data.shape()[node.axis]);
  std::iota(in_order.begin(), in_order.end(), 0);
  const std::span<const std::int64_t> given = indices.values<std::int64_t>();
  if (const auto found = std::ranges::search(given, in_order))
    extrapolate(result, node.axis, found.begin() - given.begin(), std::ssize(in_order));
  return result;
}

/// The indices are unknown, so each result may depend on any element along the axis.
Spans trace_gather(const Node& node, const Spans& data, const Spans& indices) {
  const std::int64_t extent = data.shape()[node.axis];
  const std::int64_t inner = dense_strides(data.shape())[node.axis];
  const std::span<const Span> from = data.all();
  const std::span<const Span> choices = indices.all();
  Spans result{fixed(node.shape)};
  Span* to = result.all().data();
  for (std::int64_t start = 0; start < std::ssize(from); start += extent * inner) {
    std::vector<Span> lines(inner);
    for (std::int64_t row = 0; row < extent; ++row) {
      for (std::int64_t i = 0; i < inner; ++i) lines[i] |= from[start + row * inner + i];
    }
    for (const Span& choice : choices) {
      for (Span line : lines) *to++ = line |= choice;
    }
  }
  return result;
}

Spans trace_contract(const Node& node, const Operands& operands) {
  const std::int64_t rows = node.shape[1].fixed();
  const std::int64_t columns = node.shape[2].fixed();
  const std::vector<Span> of_rows = hulls(operands[0], node.shape[0].fixed() * rows);
  const std::vector<Span> of_columns = hulls(operands[1], node.shape[0].fixed() * columns);
  Spans result{fixed(node.shape)};
  Span* to = result.all().data();
  for (std::int64_t row = 0; row < std::ssize(of_rows); ++row) {
    for (Span column : std::span{of_columns}.subspan(row / rows * columns, columns)) *to++ = column |= of_rows[row];
  }
  return result;
}

/// Makes each step of a recurrence depend on `start` and on all earlier steps. If the steps run along the traced axis
/// (they cover `whole`), a constant initial state stands in for the position before the first step.
void accumulate(std::vector<Span>& steps, Span start, const Span& whole) {
  const Span front = steps.front();
  const Span back = steps.back();
  if (start == Span{} && !front.is_empty() && !back.is_empty() && front != back && hull(steps) == whole)
    start = shifted(front, front.last < back.last ? -1 : 1);
  for (Span& step : steps) step = start |= step;
}

Spans trace_scan(const Node& node, const Operands& operands) {
  const std::span<const Span> from = operands[0].all();
  const Span whole = hull(from);
  const std::int64_t length = node.shape[1].fixed();
  const std::int64_t inner = node.shape[2].fixed();
  Spans result{fixed(node.shape)};
  const std::span<Span> to = result.all();
  std::vector<Span> steps(length);
  for (std::int64_t line = 0; line < node.size.fixed() / length; ++line) {
    const auto place = [&](std::int64_t i) { return (line / inner * length + i) * inner + line % inner; };
    for (std::int64_t i = 0; i < length; ++i) steps[i] = from[place(i)];
    accumulate(steps, {}, whole);
    for (std::int64_t i = 0; i < length; ++i) to[place(i)] = steps[i];
  }
  if (operands.size() > 2) widen(result, hulls(operands[2], node.shape[0].fixed()));
  return result;
}

Spans trace_recurrence(const Node& node, const Operands& operands) {
  const Cell cell = Cell::from_parameters(node.parameters);
  const std::int64_t length = node.shape[0].fixed() - cell.states();
  const std::int64_t directions = node.shape[1].fixed();
  const std::int64_t batch = node.shape[2].fixed();
  const std::int64_t lines = directions * batch;
  const std::vector<Span> inputs = hulls(operands[0], length * lines);
  const std::vector<Span> first_states = hulls(operands[4], cell.states() * lines);
  const Span whole = hull(inputs);
  std::vector<Span> rows(node.shape[0].fixed() * lines);
  std::vector<Span> steps(length);
  for (std::int64_t line = 0; line < lines; ++line) {
    const std::int64_t direction = line / batch;
    const auto time = [&](std::int64_t i) { return cell.reverse || direction == 1 ? length - 1 - i : i; };
    for (std::int64_t i = 0; i < length; ++i)
      steps[i] = inputs[(time(i) * batch + line % batch) * directions + direction];
    Span start;
    for (std::int64_t state = 0; state < cell.states(); ++state) start |= first_states[state * lines + line];
    accumulate(steps, start, whole);
    for (std::int64_t i = 0; i < node.shape[0].fixed(); ++i)
      rows[(i < length ? time(i) : i) * lines + line] = steps[std::min(i, length - 1)];
  }
  Spans result{fixed(node.shape)};
  widen(result, rows);
  for (const Spans& shared : std::span{operands}.subspan(1, 3)) widen(result, hulls(shared, 1));
  return result;
}

/// Each of `count` parts of the result depends on its part of operand 0, and on all of the other operands.
Spans trace_parts(const Node& node, const Operands& operands, std::int64_t count) {
  Spans result{fixed(node.shape)};
  for (std::size_t i = 0; i < operands.size(); ++i) widen(result, hulls(operands[i], i == 0 ? count : 1));
  return result;
}

Spans trace_library_op(const Node& node, const Operands& operands) {
  if (node.library_op == &kScan) return trace_scan(node, operands);
  if (node.library_op == &kRecurrence) return trace_recurrence(node, operands);
  if (node.library_op == &kFourier || node.library_op == &kSort)
    return trace_parts(node, operands, node.shape[0].fixed());
  return trace_parts(node, operands,
                     node.library_op == &kPackedMatmul ? node.shape[0].fixed() * node.shape[1].fixed() : 1);
}

}  // namespace

Spans::Spans(Shape shape, Span each) : words_{ElementType::uint64, std::move(shape)} { std::ranges::fill(all(), each); }

std::span<Span> Spans::all() const {
  static_assert(sizeof(Span) == sizeof(std::uint64_t));
  return {reinterpret_cast<Span*>(const_cast<std::byte*>(words_.bytes().data())), words_.size()};
}

Span hull(std::span<const Span> spans) {
  Span all;
  for (const Span& span : spans) all |= span;
  return all;
}

std::optional<Spans> hulls_in_view(const Node& view, const Spans& source, std::int64_t length) {
  Node starts = for_spans(view);
  Spans windows{source.shape()};
  const std::span<Span> all = windows.all();
  std::ranges::copy(source.all(), all.begin());
  for (; length > 1; starts.shape.pop_back(), starts.strides.pop_back()) {
    const std::int64_t extent = starts.shape.back().fixed();
    const std::int64_t stride = starts.strides.back().fixed();
    if (length % extent != 0) return std::nullopt;
    length /= extent;
    if (stride < 0) starts.offset += stride * (extent - 1);
    // A sliding-window hull by doubling: after each pass, an element covers a window up to twice as long that starts at
    // it.
    for (std::int64_t covered = 1; covered < extent; covered *= 2) {
      const std::int64_t distance = std::min(covered, extent - covered) * std::abs(stride);
      for (std::int64_t i = 0; i + distance < std::ssize(all); ++i) all[i] |= all[i + distance];
    }
  }
  starts.size = product(starts.shape);
  return Spans{host::view(starts, windows.words())};
}

Spans trace_node(const Node& node, const std::vector<Spans>& operands, const std::optional<Tensor>& indices) {
  switch (node.op) {
    case Op::map: return trace_map(node, operands);
    case Op::view: return Spans{host::view(for_spans(node), operands[0].words())};
    case Op::pad: return trace_pad(node, operands);
    case Op::concat: return trace_concat(node, operands);
    case Op::gather:
      return indices ? trace_constant_gather(node, operands[0], *indices)
                     : trace_gather(node, operands[0], operands[1]);
    case Op::update:
    case Op::reduce: return trace_parts(node, operands, node.size.fixed());
    case Op::contract: return trace_contract(node, operands);
    case Op::library_op: return trace_library_op(node, operands);
    default: return trace_parts(node, operands, 1);
  }
}

}  // namespace reprise::ir
