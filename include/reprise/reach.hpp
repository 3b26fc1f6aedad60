#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "reprise/session.hpp"

namespace reprise {

/// Asks Model::reach how one output depends on one input, along an axis of each such as time.
struct ReachQuery {
  std::string input;
  std::string output;
  std::int64_t input_axis = -1;  ///< Negative axes count from the end. A scalar has one position.
  std::int64_t output_axis = -1;
  /// As for Session::prepare.
  Shapes shapes{};
  Tensors values{};
  /// Inputs that carry what came before the input. Padding that one of them is added to does not count.
  std::set<std::string> state{};
};

/// A receptive field.
struct Reach {
  /// Positions along the input's axis, both included. Padding, and the constant start of a running sum or a recurrent
  /// cell, count as the positions that they stand in for, which lie outside the input.
  struct Span {
    std::int64_t first;
    std::int64_t last;
  };

  /// For each position along the output's axis, what it may depend on. None if it does not depend on the input.
  std::vector<std::optional<Span>> spans;
  /// The ONNX node that widens a span most, or empty.
  std::string widest_node;
};

}  // namespace reprise
