#pragma once

#include <map>
#include <span>
#include <vector>

#include "ir/program.hpp"

namespace reprise::ir {

/// Computes large constants as the Evaluator does, but for the order of sums, and far sooner. Fresh memory costs more
/// than the arithmetic, so float maps go piece by piece into what reads them, and the rest reuses the memory of the
/// call before. Give it the largest first. Each thread needs its own.
class WeightEvaluator {
 public:
  explicit WeightEvaluator(const Program& program) : program_{program} {}

  /// A view that is valid until the next call.
  Tensor evaluate(Value value);

 private:
  /// The values that reading this one piece by piece would compute, or 0 if it must be stored.
  int streaming_cost(const Node& node) const;
  const Tensor& stored(Value value);
  Tensor compute(Value value);
  std::span<std::byte> take(std::size_t bytes);

  /// At most a piece, from the element `first` on.
  void read(Value value, std::int64_t first, std::span<float> to);
  void read_map(const Node& node, std::int64_t first, std::span<float> to);
  void read_view(const Node& node, std::int64_t first, std::span<float> to);
  void write_pieces(Value value, std::byte* to);
  void write_sums(const Node& node, std::byte* to);
  void write_products(const Node& node, std::byte* to);

  struct Block {
    Tensor memory;
    std::size_t used = 0;
  };

  const Program& program_;
  std::map<Value, Tensor> stored_;
  std::map<Value, int> streamed_;  ///< With their costs.
  std::vector<Block> blocks_;
};

}  // namespace reprise::ir
