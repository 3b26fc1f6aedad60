#pragma once

#include <vector>

#include "ir/program.hpp"

namespace reprise::ir {

using Axes = std::vector<std::int64_t>;

/// Builds a Program, sharing equal nodes and simplifying as it goes. Nothing is computed here: see Evaluator.
/// Operands that do not fit throw ErrorCode::invalid_model. Axes are never negative.
class Builder {
 public:
  const Program& program() const { return program_; }
  /// The reference dies when the next node is added.
  const Node& operator[](Value value) const { return program_[value]; }
  Shape shape(Value value) const { return program_[value].shape; }
  ElementType type(Value value) const { return program_[value].type; }
  std::int64_t rank(Value value) const { return std::ssize(program_[value].shape); }

  /// Nodes added from now on stand for these nodes of the source model.
  void set_origins(std::vector<int> origins) { origins_ = std::move(origins); }
  Program finish(std::vector<Value> outputs) &&;

  // The primitives.
  Value input(ElementType type, Shape shape);
  /// Identified by its content.
  Value constant(const Tensor& data);
  /// Identified by its address, so that it is not read: `data` must be kept by the model for as long as that lives.
  Value weight(const Tensor& data);
  Value iota(std::int64_t extent);
  /// Broadcasts the operands as NumPy does.
  Value map(Function function, std::vector<Value> operands);
  Value cast(Value x, ElementType type);
  Value view(Value x, Shape shape, Shape strides, std::int64_t offset = 0);
  /// Negative amounts crop. `fill` has one element.
  Value pad(Value x, Shape before, Shape after, Value fill);
  Value concat(std::vector<Value> parts, std::int64_t axis);
  Value gather(Value data, Value indices, std::int64_t axis);
  /// Over no elements gives the function's identity: 0, 1, or the type's highest or lowest value (infinite for floats).
  Value reduce(Function function, Value x, Axes axes, bool keep_axes);
  Value contract(Value a, Value b);
  /// Stops constant folding at `x`, so that packed weights stay packed. What is not constant is left as it is.
  Value keep(Value x);
  /// No operand may be empty.
  Value routine(const Routine& routine, ElementType type, Shape shape, std::vector<Value> operands,
                std::vector<std::int64_t> parameters = {});
  /// `node` with other operands of the same shapes and types, through the calls above.
  Value rebuild(const Node& node, std::vector<Value> operands);

  // Shorthands.
  /// Of rank 0. For 64-bit integers beyond 2^53 use `constant`.
  Value scalar(ElementType type, double value);
  Value full(ElementType type, Shape shape, double value);
  /// A product for a sum to read: Function::fused_mul of floats, or Function::mul of integers.
  Value product_term(Value a, Value b);
  Value reshape(Value x, Shape shape);
  /// Result axis i is axis permutation[i] of x.
  Value transpose(Value x, const Axes& permutation);
  Value broadcast(Value x, Shape shape);
  /// `count` elements along `axis`, from `start`, `step` apart; the step may be negative.
  Value slice(Value x, std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);

 protected:
  // For rewriting a program in place.
  /// From now on, references to nodes stay good until forget().
  void adopt(Program program);
  /// No node is shared with later ones, until it is given to share().
  void forget();
  /// An equal node that is shared already, or `value`, which then is.
  Value share(Value value);

  Program program_;
  std::vector<int> origins_;

 private:
  /// The entry that holds the node with this key, or where it belongs.
  Value& entry_for(const Digest& key);
  /// For a view that would be `x` again.
  Value unchanged(Value x);
  Value add(Node&& node);
  Value add_constant(const Tensor& data, Digest identity);
  Value add_map(Function function, ElementType type, std::vector<Value> operands);

  std::vector<Value> known_;  ///< A hash table of nodes, by key.
  bool keeps_references_ = false;
  std::vector<std::vector<Node>> outgrown_;
};

/// The shape that NumPy's rules give two operands; throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// What a reduction with `function` gives over no elements, of rank 0.
Tensor identity_of(Function function, ElementType type);

}  // namespace reprise::ir
