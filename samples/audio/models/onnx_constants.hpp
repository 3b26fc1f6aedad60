#pragma once

#include "mistake.hpp"
#include "models/onnx_file.hpp"

/// The arithmetic on shapes and constants that exporters put around a model's layers.
namespace audio::onnx {

/// A node with its inputs. An input that carries sound has a shape, but is not readable.
struct Call {
  const Node& node;
  std::vector<const Constant*> inputs;  ///< Null for one that is left out.

  bool has(std::size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  const Ints& shape(std::size_t input = 0) const;
  /// Throws if its numbers are not known.
  const Constant& constant(std::size_t input) const;
  /// What is an input in later operator sets, and an attribute in earlier ones.
  Ints ints(std::size_t input, const std::string& attribute, Ints fallback = {}) const {
    return has(input) ? constant(input).ints() : node.ints(attribute, std::move(fallback));
  }
};

/// The positions that a Slice takes along one axis.
struct Range {
  std::int64_t first;
  std::int64_t count;
  std::int64_t step = 1;
};

std::int64_t count_of(const Ints& shape);
/// Counts a negative axis from the end.
std::size_t axis_in(std::size_t rank, std::int64_t axis);
Ints broadcast(Ints a, Ints b);

/// Whether the node keeps its input's elements in their order.
bool is_reshape(const Node& node);
Ints reshaped(const Call& call);
Ints permutation(const Call& call);
/// One for each axis.
std::vector<Range> sliced(const Call& call);

Constant part_of(const Constant& whole, std::size_t axis, Range range);
/// The result of a node that does not depend on the sound. Throws if it is not one of the usual ones.
Constant fold(const Call& call);

}  // namespace audio::onnx
