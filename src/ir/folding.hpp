#pragma once

#include <algorithm>

#include "ir/program.hpp"

/// Which constants the host computes ahead of a run. The others are computed by the kernels that read them.
namespace reprise::ir {

constexpr bool is_anchor(Op op) {
  return op == Op::contract || op == Op::attention || op == Op::reduce || op == Op::routine;
}

/// How many stored elements a node is made from, given that number for each of its operands.
template <class Footprints>
std::int64_t footprint_of(const Node& node, const Footprints& footprint_of_operand) {
  std::int64_t sources = node.op == Op::input || node.op == Op::constant || is_anchor(node.op) ? node.size : 0;
  for (const Value operand : node.operands) sources = std::min(sources + footprint_of_operand(operand), node.size);
  return sources;
}

/// A constant that would be far larger than what it is made of, such as a causal mask, is cheaper to compute.
inline bool is_folded(const Node& node, std::int64_t footprint) {
  constexpr std::int64_t kSmall = 4096;
  if (node.op == Op::kept) return true;
  if (!node.is_constant || node.op == Op::view || node.op == Op::iota) return false;
  const bool is_layout = node.op == Op::map && node.function == Function::copy;
  return is_layout || is_anchor(node.op) || node.size <= std::max(kSmall, 2 * footprint);
}

}  // namespace reprise::ir
