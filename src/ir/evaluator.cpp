#include "ir/evaluator.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/tensor.hpp"
#include "ir/host_math.hpp"
#include "ir/host_moves.hpp"
#include "ir/library_op.hpp"

namespace reprise::ir {
namespace {

Tensor read_input(const Node& node, const Evaluator::Inputs& inputs) {
  if (!inputs) fail(ErrorCode::internal, "the evaluator needs input {}, but was given no inputs", node.index);
  Tensor tensor = inputs(node.index);
  if (tensor.type() != node.type || tensor.shape() != fixed(node.shape)) {
    fail(ErrorCode::invalid_argument, "input {} is {} {}, but must be {} {}", node.index, name_of(tensor.type()),
         to_string(tensor.shape()), name_of(node.type), to_string(node.shape));
  }
  return tensor;
}

Tensor iota(const Node& node) {
  Tensor tensor{node.type, fixed(node.shape)};
  const std::span<std::int64_t> values = tensor.mutable_values<std::int64_t>();
  std::iota(values.begin(), values.end(), std::int64_t{0});
  return tensor;
}

Tensor map(const Node& node, const std::vector<Tensor>& operands) {
  switch (node.function) {
    case Function::copy: return operands[0];
    case Function::cast: return host::cast(operands[0], node.type);
    case Function::bit_cast: return clone({node.type, operands[0].shape(), operands[0].bytes()});
    case Function::select: return host::select(operands[0], operands[1], operands[2]);
    default: return host::map(node, operands);
  }
}

}  // namespace

Tensor evaluate_node(const Node& node, const std::vector<Tensor>& operands) {
  switch (node.op) {
    case Op::constant: return *node.data;
    case Op::iota: return iota(node);
    case Op::map: return map(node, operands);
    case Op::view: return host::view(node, operands[0]);
    case Op::pad: return host::pad(node, operands[0], operands[1]);
    case Op::concat: return host::concat(node, operands);
    case Op::gather: return host::gather(node, operands[0], operands[1]);
    case Op::update: return host::update(node, operands);
    case Op::reduce: return host::reduce(node, operands[0]);
    case Op::contract: return host::contract(node, operands[0], operands[1]);
    case Op::kept: return operands[0];
    case Op::library_op: return node.library_op->evaluate(node, operands);
    default: fail(ErrorCode::internal, "{} cannot be evaluated on the host", name_of(node.op));
  }
}

Tensor Evaluator::evaluate(Value value) {
  std::vector<Value> pending{value};
  while (!pending.empty()) {
    const Value next = pending.back();
    const Node& node = program_[next];
    if (results_.contains(next)) {
      pending.pop_back();
      continue;
    }
    std::vector<Tensor> operands;
    for (const Value operand : node.operands) {
      if (const auto known = results_.find(operand); known != results_.end()) {
        operands.push_back(known->second);
      } else {
        pending.push_back(operand);
      }
    }
    if (operands.size() == node.operands.size())
      results_.emplace(next, node.op == Op::input ? read_input(node, inputs_) : evaluate_node(node, operands));
  }
  return results_.at(value);
}

}  // namespace reprise::ir
