#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "ir/program.hpp"

namespace reprise::ir {

/// The positions, along one axis of a traced input, that an element may depend on.
struct Span {
  static constexpr std::int32_t kNone = std::numeric_limits<std::int32_t>::max();
  /// Positions are clamped to this distance from zero.
  static constexpr std::int32_t kFarthest = 1 << 29;

  /// Depends on no position, but on state: an input that carries what came before position 0.
  static constexpr Span of_state() { return {kNone - 1, -kNone}; }

  bool is_empty() const { return first > last; }
  bool is_state() const { return first == of_state().first; }
  std::int32_t width() const { return is_empty() ? 0 : last - first; }
  Span& operator|=(const Span& other) { return *this = {std::min(first, other.first), std::max(last, other.last)}; }
  bool operator==(const Span&) const = default;

  std::int32_t first = kNone;
  std::int32_t last = -kNone;
};

/// A Span for each element of a value. They lie in a tensor of uint64, so that the host's moves serve for them.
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

/// The least span that covers them all.
Span hull(std::span<const Span> spans);

/// The hull of each run of `length` elements of a view of `source`, without listing the view: a convolution's patches
/// are far larger than their source. None unless the runs are the view's last axes.
std::optional<Spans> hulls_in_view(const Node& view, const Spans& source, std::int64_t length);

/// The spans of a node that is not an input, from those of its operands. They are never too narrow. Padding along the
/// traced axis gets the positions that it stands in for. `indices` are a gather's, if they are known.
/// Of a reduction's or a contraction's operands, the hull of each row is enough.
Spans trace_node(const Node& node, const std::vector<Spans>& operands, const std::optional<Tensor>& indices);

}  // namespace reprise::ir
