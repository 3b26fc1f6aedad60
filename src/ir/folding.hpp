#pragma once

#include <algorithm>

#include "ir/program.hpp"

/// Constant folding: which constants the host computes before a run. Kernels compute the others where they read them.
namespace reprise::ir {

/// Whether an operation needs a kernel of its own, around which elementwise work is fused.
constexpr bool is_anchor(Op op) {
  return op == Op::contract || op == Op::attention || op == Op::reduce || op == Op::library_op;
}

/// A node's footprint: how many stored elements it is computed from, capped at its own size. Sizes count as their most.
template <class Footprints>
std::int64_t footprint_of(const Node& node, const Footprints& footprint_of_operand) {
  const std::int64_t size = std::min(node.size.most(), kUnbounded / 4);
  std::int64_t sources = node.op == Op::input || node.op == Op::constant || is_anchor(node.op) ? size : 0;
  for (const Value operand : node.operands) sources = std::min(sources + footprint_of_operand(operand), size);
  return sources;
}

/// Whether the host computes and stores this node. A constant that is far larger than its footprint, such as a causal
/// mask, is cheaper to compute in the kernel.
inline bool is_folded(const Node& node, std::int64_t footprint) {
  constexpr std::int64_t kSmall = 4096;
  if (node.op == Op::kept) return true;
  if (!node.is_constant || node.op == Op::view || node.op == Op::iota) return false;
  const bool is_layout = node.op == Op::map && node.function == Function::copy;
  return is_layout || is_anchor(node.op) || node.size.fixed() <= std::max(kSmall, 2 * footprint);
}

}  // namespace reprise::ir
