#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "ir/program.hpp"

namespace reprise::ir {

/// The unit of receptive-field analysis, which follows one axis of one input (the traced axis, usually time) through a
/// program. A Span is the range of positions along that axis that one element may depend on.
struct Span {
  static constexpr std::int32_t kNone = std::numeric_limits<std::int32_t>::max();
  /// Positions are clamped to this distance from zero.
  static constexpr std::int32_t kFarthest = 1 << 29;

  /// Marks an element that depends only on state: an input that carries the history before position 0.
  static constexpr Span of_state() { return {kNone - 1, -kNone}; }

  bool is_empty() const { return first > last; }
  bool is_state() const { return first == of_state().first; }
  std::int32_t width() const { return is_empty() ? 0 : last - first; }
  Span& operator|=(const Span& other) { return *this = {std::min(first, other.first), std::max(last, other.last)}; }
  bool operator==(const Span&) const = default;

  std::int32_t first = kNone;
  std::int32_t last = -kNone;
};

/// A Span for each element of a value. They are stored in a uint64 tensor, so that host_moves.hpp can view, pad and
/// concatenate them.
class Spans {
 public:
  explicit Spans(Shape shape, Span each = {});
  explicit Spans(Tensor words) : words_{std::move(words)} {}

  const Tensor& words() const { return words_; }
  const Shape& shape() const { return words_.shape(); }
  /// Copies share their elements.
  std::span<Span> all() const;

 private:
  Tensor words_;
};

/// The smallest span that covers them all.
Span hull(std::span<const Span> spans);

/// The hull of every `length` consecutive elements of a view of `source`. It does not materialise the view, since a
/// convolution's patches are far larger than their source. Returns nothing unless `length` covers whole trailing axes
/// of the view.
std::optional<Spans> hulls_in_view(const Node& view, const Spans& source, std::int64_t length);

/// Computes the spans of a node, which must not be an input, from its operands' spans. The result is conservative:
/// never too narrow. Padding along the traced axis gets the positions that it stands in for. `indices` are a gather's
/// indices, if they are known. For a reduction or a matmul, an operand may hold just the hull of each row.
Spans trace_node(const Node& node, const std::vector<Spans>& operands, const std::optional<Tensor>& indices);

}  // namespace reprise::ir
