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
  /// Bytes of a tensor that is stored: a weight, an input, an output, or a value between two kernels.
  std::size_t tensor_bytes = std::size_t{64} << 30;
  /// Bytes that the host may make from the constants of one plan, beyond the size of the weights among them.
  std::size_t folded_bytes = std::size_t{4} << 30;
  /// Steps that one loop takes in one run.
  std::size_t loop_iterations = 1'000'000;
};

}  // namespace reprise
