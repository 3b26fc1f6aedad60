#include "lowering/fold_budget.hpp"

#include "core/limits.hpp"
#include "ir/folding.hpp"
#include "ir/strides.hpp"

namespace reprise::lowering {
namespace {

/// The allowance per byte of weights. Unpacking, scaling and transposing a weight makes several copies, in wider types.
constexpr double kCopiesOfWeights = 32;
/// A matmul of constants takes little memory but much time, so its multiplications are charged too.
constexpr double kMultiplicationsPerByte = 16;

double weight_bytes(const onnx::Graph& graph) {
  double bytes = 0;
  for (const auto& [name, tensor] : graph.initializers) bytes += tensor.bytes().size();
  for (const onnx::Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute)) bytes += tensor->bytes().size();
      if (const auto* inner = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
        bytes += weight_bytes(**inner);
    }
  }
  return bytes;
}

double cost_of(const ir::Program& program, const ir::Node& node) {
  if (!node.is_constant || node.op == ir::Op::constant || (node.op == ir::Op::view && is_dense(node))) return 0;
  const double depth = node.op == ir::Op::contract ? program[node.operands[0]].shape[2].fixed() : 0;
  return node.size.fixed() * (bytes_of(node.type) + depth / kMultiplicationsPerByte);
}

}  // namespace

void FoldBudget::count(ir::Value value) {
  if (program_[value].op == ir::Op::constant) return;
  is_counted_.resize(program_.nodes.size());
  double bytes = 0;
  for (std::vector pending{value}; !pending.empty();) {
    const ir::Value next = pending.back();
    pending.pop_back();
    if (is_counted_[next.id]) continue;
    is_counted_[next.id] = true;
    bytes += cost_of(program_, program_[next]);
    pending.insert(pending.end(), program_[next].operands.begin(), program_[next].operands.end());
  }
  spend(bytes);
}

void FoldBudget::count_folded() {
  while (footprints_.size() < program_.nodes.size()) {
    const ir::Value value{static_cast<std::int32_t>(footprints_.size())};
    footprints_.push_back(ir::footprint_of(program_[value], [&](ir::Value x) { return footprints_[x.id]; }));
    if (ir::is_folded(program_[value], footprints_.back())) count(value);
  }
}

void FoldBudget::spend(double bytes) {
  spent_ += bytes;
  const auto limit = static_cast<double>(model_.limits.folded_bytes);
  if (spent_ <= limit) return;
  if (!allowance_) {
    allowance_ = kCopiesOfWeights * weight_bytes(model_.graph);
    for (const onnx::Function& function : model_.functions)
      *allowance_ += kCopiesOfWeights * weight_bytes(function.body);
  }
  if (spent_ - *allowance_ > limit) {
    fail_limit(model_.limits, &Limits::folded_bytes,
               fmt::format("folding constants takes {:.0f} bytes", spent_ - *allowance_));
  }
}

}  // namespace reprise::lowering
