#pragma once

#include "ir/program.hpp"

namespace reprise::compiler {

/// The keys that an attention's masks may leave visible: query q sees none outside [q + low, q + high]. An attention
/// node keeps this as its parameters.
struct AttentionBand {
  ir::Size low = 0;
  ir::Size high = 0;
  bool has_low = false;
  bool has_high = false;
  /// The logits outside are very low, but finite. They still count in a row whose other logits are as low.
  bool is_soft = false;

  /// Node::axis of the Op::scores placeholder that is -1 for a key below the band, 1 above it and 0 in it.
  static constexpr std::int64_t kSideAxis = 1;

  explicit operator bool() const { return has_low || has_high; }
  ir::Sizes parameters() const {
    if (!*this) return {};
    return {low, high, has_low ? 1 : 0, has_high ? 1 : 0, is_soft ? 1 : 0};
  }
  static AttentionBand of(const ir::Node& attention) {
    const ir::Sizes& given = attention.parameters;
    if (given.empty()) return {};
    return {given[0], given[1], given[2] != 0, given[3] != 0, given[4] != 0};
  }
};

}  // namespace reprise::compiler
