#pragma once

#include <map>
#include <span>
#include <vector>

#include "ir/program.hpp"

namespace reprise::ir {

/// A much faster Evaluator for large constants, such as weights being converted and repacked. Its results differ only
/// by the order of summation. Touching fresh memory costs more than the arithmetic, so elementwise float operations are
/// streamed in small pieces into their consumers, and other results reuse the previous call's memory. Evaluate the
/// largest value first. Each thread needs its own instance.
class WeightEvaluator {
 public:
  explicit WeightEvaluator(const Program& program) : program_{program} {}

  /// A view that is valid until the next call.
  Tensor evaluate(Value value);

 private:
  /// How many nodes must be computed to stream this one piece by piece, or 0 if it must be stored.
  int streaming_cost(const Node& node) const;
  const Tensor& stored(Value value);
  Tensor compute(Value value);
  std::span<std::byte> take(std::size_t bytes);

  /// Reads at most one piece, starting at element `first`.
  void read(Value value, std::int64_t first, std::span<float> to);
  void read_map(const Node& node, std::int64_t first, std::span<float> to);
  void read_view(const Node& node, std::int64_t first, std::span<float> to);
  void write_pieces(Value value, std::byte* to);
  void write_sums(const Node& node, std::byte* to);
  void write_matmul(const Node& node, std::byte* to);

  struct Block {
    Tensor memory;
    std::size_t used = 0;
  };

  const Program& program_;
  std::map<Value, Tensor> stored_;
  std::map<Value, int> streamed_;  ///< Each with its streaming_cost.
  std::vector<Block> blocks_;
};

}  // namespace reprise::ir
