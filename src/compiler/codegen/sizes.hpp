#pragma once

#include <map>
#include <optional>

#include "compiler/index.hpp"

namespace reprise::compiler {

/// A node's shape, strides, offset and padding, which may be symbolic.
struct NodeSizes : View {
  Sizes before;
  std::optional<Size> own;  ///< In a general kernel: a literal's bits, or the number of a gather's fault.
};

/// The sizes that one kernel is generated from: the nodes' own, or for a general kernel, formulas in symbols.
class KernelSizes {
 public:
  /// A symbol that the kernel adds: `dividend / divisor`, rounded up.
  struct Quotient {
    Size dividend;
    std::int64_t divisor;
  };
  /// The formulas of the kernel's integers and grid.
  struct Formulas {
    std::vector<Quotient> quotients;  ///< Numbered after the given symbols.
    Sizes integers;
    Size blocks;
    std::vector<std::pair<Size, std::int64_t>> limits;  ///< The kernel is right while each size is below its limit.
  };

  KernelSizes() = default;
  /// Each symbol has a value in this plan, and one that the kernel should be fast at.
  KernelSizes(std::map<const ir::Node*, NodeSizes> nodes, Size inner, std::vector<std::int64_t> actual,
              std::vector<std::int64_t> typical);

  const NodeSizes& of(const ir::Node& node);
  Size inner(std::int64_t of_group) const { return inner_.value_or(of_group); }
  Size ceil_div(const Size& dividend, std::int64_t divisor);
  std::int64_t actual(const Size& size) const { return size.at(actual_); }
  std::int64_t typical(const Size& size) const { return size.at(typical_); }
  /// Whether `size` is below `limit` in this plan. If so, that becomes a condition for reusing the kernel.
  bool stays_below(const Size& size, std::int64_t limit);

  Formulas& formulas() { return formulas_; }

 private:
  std::map<const ir::Node*, NodeSizes> nodes_;
  std::optional<Size> inner_;
  std::vector<std::int64_t> actual_;
  std::vector<std::int64_t> typical_;
  Formulas formulas_;
};

/// The bits of a tensor's first element in its wide type, as rp::literal takes them.
std::int64_t wide_bits(const Tensor& scalar);
/// What a kernel reports when an index of `node` is out of range.
inline std::int64_t fault_of(const ir::Node& node) { return node.origins.empty() ? 1 : node.origins[0] + 1; }

}  // namespace reprise::compiler
