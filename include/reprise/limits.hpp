#pragma once

#include <cstddef>

namespace reprise {

/// What a model may ask for. Past a limit, a call throws ErrorCode::unsupported and names it. See docs/limits.md.
struct Limits {
  /// Nodes, with those of subgraphs, of each call of a function and of each step of a loop that is written out.
  std::size_t nodes = 500'000;
  /// Levels of subgraphs and calls of functions. They take stack, so more than 256 counts as 256.
  std::size_t nesting = 64;
  /// Axes of a tensor.
  std::size_t rank = 32;
  /// Bytes of a weight, an input or a node's output, even one that fusion never stores.
  std::size_t tensor_bytes = std::size_t{1} << 40;
  /// Bytes that the host may make from constants for one plan, beyond 32 times the model's weights.
  std::size_t folded_bytes = std::size_t{4} << 30;
  /// Steps that one loop takes in one run.
  std::size_t loop_iterations = 1'000'000;
};

}  // namespace reprise
