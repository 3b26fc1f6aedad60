#include "ir/routines/words.hpp"

#include <algorithm>
#include <bit>

#include "ir/routine.hpp"

namespace reprise::ir {
namespace {

static_assert(std::endian::native == std::endian::little);

Tensor evaluate(const Node& node, const std::vector<Tensor>& operands) {
  Tensor words{node.type, node.shape};
  std::ranges::copy(operands[0].bytes(), words.mutable_bytes().begin());
  return words;
}

constexpr Routine kWords{"words", evaluate};

}  // namespace

Value words_of(Builder& builder, Value bytes) {
  Shape shape = builder.shape(bytes);
  shape.back() /= 4;
  return builder.routine(kWords, ElementType::uint32, shape, {bytes});
}

}  // namespace reprise::ir
