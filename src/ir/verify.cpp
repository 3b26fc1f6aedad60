#include "ir/verify.hpp"

#include <algorithm>

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/print.hpp"

namespace reprise::ir {
namespace {

class NodeCheck {
 public:
  NodeCheck(const Program& program, Value value) : program_{program}, value_{value}, node_{program[value]} {}

  void run() const {
    for (const Value x : node_.operands) require(x.id >= 0 && x < value_, "an operand does not come before it");
    require(std::ranges::all_of(node_.shape, [](const Size& extent) { return extent.most() >= 0; }),
            "an extent is negative");
    require(node_.size == product(node_.shape), "its size does not match its shape");
    require(node_.size != 0 || node_.op == Op::input || node_.op == Op::constant, "it computes no elements");
    switch (node_.op) {
      case Op::input: return check_input();
      case Op::constant: return check_constant();
      case Op::iota: return check_leaf(node_.type == ElementType::int64 && rank() == 1, "it is not int64 of rank 1");
      case Op::size: return check_leaf(node_.type == ElementType::int64 && rank() == 0, "it is not an int64 scalar");
      case Op::map: return check_map();
      case Op::view: return check_view();
      case Op::pad: return check_pad();
      case Op::concat: return check_concat();
      case Op::gather: return check_gather();
      case Op::update: return check_update();
      case Op::reduce: return check_reduce();
      case Op::contract: return check_contract();
      case Op::kept: return check_kept();
      case Op::library_op: return check_library_op();
      case Op::scores: return check_leaf(is_float(node_.type) && rank() == 3, "it is not a float of rank 3");
      case Op::attention: return check_attention();
    }
  }

 private:
  void require(bool holds, std::string_view otherwise) const {
    if (!holds) fail(ErrorCode::internal, "malformed program at '{}': {}", to_string(program_, value_), otherwise);
  }
  const Node& operand(std::size_t i) const { return program_[node_.operands[i]]; }
  std::int64_t rank() const { return std::ssize(node_.shape); }
  void require_operands(std::size_t count) const {
    require(node_.operands.size() == count, "wrong number of operands");
  }
  void require_type(std::size_t i, ElementType type) const {
    require(operand(i).type == type, "an operand has the wrong type");
  }
  void require_shape(const Sizes& shape) const { require(node_.shape == shape, "its shape does not fit its operands"); }

  void check_leaf(bool holds, std::string_view otherwise) const {
    require_operands(0);
    require(holds, otherwise);
  }

  void check_input() const {
    check_leaf(node_.index >= 0 && node_.index < std::ssize(program_.inputs) && program_.inputs[node_.index] == value_,
               "the program does not list it under its number");
  }

  void check_constant() const {
    check_leaf(node_.data && node_.data->type() == node_.type &&
                   (node_.size == 0 ? node_.data->size() == 0 : sizes_of(node_.data->shape()) == node_.shape),
               "its data does not match");
  }

  void check_map() const {
    const Function function = node_.function;
    const auto within = [&](Function first, Function last) { return function >= first && function <= last; };
    require_operands(function == Function::select ? 3 : function >= Function::add ? 2 : 1);
    const ElementType type = operand(node_.operands.size() - 1).type;
    for (std::size_t i = 0; i < node_.operands.size(); ++i) {
      require_shape(operand(i).shape);
      require_type(i, function == Function::select && i == 0 ? ElementType::boolean : type);
    }
    if (function == Function::bit_cast)
      return require(bytes_of(type) == 4 && bytes_of(node_.type) == 4, "it is not between types of 32 bits");
    const bool is_test = function == Function::is_nan || within(Function::equal, Function::less_equal);
    require(function == Function::cast || node_.type == (is_test ? ElementType::boolean : type), "its type is wrong");
    const bool integers_only = function == Function::bit_not || within(Function::bit_and, Function::shift_right);
    require(is_float(type) ? !integers_only : !takes_only_floats(function), "the function does not take this type");
  }

  void check_view() const {
    require_operands(1);
    require_type(0, node_.type);
    require(node_.strides.size() == node_.shape.size(), "it needs one stride for each axis");
    if (!is_fixed(node_.shape) || !is_fixed(node_.strides) || !node_.offset.is_fixed()) return;
    // Computed in double, so that a huge stride cannot overflow. Offsets that are in bounds are exact in double.
    auto lowest = static_cast<double>(node_.offset.fixed());
    double highest = lowest;
    for (std::int64_t axis = 0; axis < rank(); ++axis) {
      const double reach =
          static_cast<double>(node_.strides[axis].fixed()) * static_cast<double>(node_.shape[axis].fixed() - 1);
      (reach < 0 ? lowest : highest) += reach;
    }
    require(lowest >= 0 && highest < static_cast<double>(operand(0).size.most()), "it reaches outside its operand");
  }

  void check_pad() const {
    require_operands(2);
    require_type(0, node_.type);
    require_type(1, node_.type);
    require(operand(1).size == 1, "the fill is not a scalar");
    require(std::ssize(operand(0).shape) == rank() && std::ssize(node_.before) == rank(), "the ranks differ");
    for (std::int64_t axis = 0; axis < rank(); ++axis) {
      const Size& before = node_.before[axis];
      require(before.most() >= 0 && !is_below(node_.shape[axis] - operand(0).shape[axis], before),
              "the operand does not fit inside");
    }
  }

  void check_concat() const {
    require(node_.axis >= 0 && node_.axis < rank(), "it has no such axis");
    Size total;
    for (std::size_t i = 0; i < node_.operands.size(); ++i) {
      require_type(i, node_.type);
      Sizes shape = operand(i).shape;
      require(std::ssize(shape) == rank(), "the ranks differ");
      total += shape[node_.axis];
      shape[node_.axis] = node_.shape[node_.axis];
      require_shape(shape);
    }
    require(total == node_.shape[node_.axis], "its operands do not fill it");
  }

  void check_gather() const {
    require_operands(2);
    require_type(0, node_.type);
    require_type(1, ElementType::int64);
    Sizes shape = operand(0).shape;
    require(node_.axis >= 0 && node_.axis < std::ssize(shape), "the data has no such axis");
    require(operand(0).size != 0, "the data is empty");
    shape.insert(shape.erase(shape.begin() + node_.axis), operand(1).shape.begin(), operand(1).shape.end());
    require_shape(shape);
  }

  void check_update() const {
    require_operands(4);
    require(node_.axis >= 0 && node_.axis < rank(), "it has no such axis");
    require_shape(operand(0).shape);
    Sizes rows = operand(1).shape;
    require(std::ssize(rows) == rank(), "the ranks differ");
    rows[node_.axis] = node_.shape[node_.axis];
    require_shape(rows);
    rows.resize(node_.axis);
    for (const std::size_t i : {0, 1}) {
      require_type(i, node_.type);
      require_type(2 + i, ElementType::int64);
      require(operand(2 + i).shape == rows, "it needs a start and an end for each place before its axis");
    }
  }

  void check_reduce() const {
    require_operands(1);
    require_type(0, node_.type);
    const Function function = node_.function;
    require(function == Function::add || function == Function::mul || function == Function::min ||
                function == Function::max,
            "the function is not a reduction");
    const Sizes& shape = operand(0).shape;
    require(!shape.empty() && shape.back() != 0, "there is nothing to fold");
    require_shape({shape.begin(), shape.end() - 1});
  }

  Sizes contracted(const Sizes& a, const Sizes& b) const {
    require(a.size() == 3 && b.size() == 3 && a[0] == b[0] && a[2] == b[2] && a[2] != 0,
            "its operands do not contract");
    return {a[0], a[1], b[1]};
  }

  void check_contract() const {
    require_operands(2);
    require_type(1, operand(0).type);
    require(node_.type == contracted_type(operand(0).type), "it has the wrong type");
    require_shape(contracted(operand(0).shape, operand(1).shape));
  }

  void check_kept() const {
    require_operands(1);
    require_type(0, node_.type);
    require_shape(operand(0).shape);
    require(operand(0).is_constant, "its operand is not constant");
  }

  void check_library_op() const {
    for (const Value x : node_.operands) require(program_[x].size != 0, "an operand is empty");
  }

  void check_attention() const {
    require_operands(4);
    require_type(1, operand(0).type);
    for (std::size_t i = 0; i < 4; ++i) require(is_float(operand(i).type), "an operand is not a float");
    require(operand(3).shape == contracted(operand(0).shape, operand(1).shape), "the logits have the wrong shape");
    require_shape(contracted(operand(3).shape, operand(2).shape));
  }

  const Program& program_;
  Value value_;
  const Node& node_;
};

}  // namespace

void verify(const Program& program) {
  const auto exists = [&](Value value) { return value.id >= 0 && value.id < std::ssize(program.nodes); };
  const auto is_input = [&](Value value) { return exists(value) && program[value].op == Op::input; };
  if (!std::ranges::all_of(program.inputs, is_input) || !std::ranges::all_of(program.outputs, exists)) {
    fail(ErrorCode::internal, "malformed program: it lists an input or output that it does not have");
  }
  for (std::int32_t id = 0; id < std::ssize(program.nodes); ++id) NodeCheck{program, Value{id}}.run();
}

}  // namespace reprise::ir
