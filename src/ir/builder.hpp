#pragma once

#include <vector>

#include "ir/dim.hpp"
#include "ir/program.hpp"

namespace reprise::ir {

using Axes = std::vector<std::int64_t>;

/// Builds a Program. It reuses equal nodes (common subexpression elimination) and simplifies as it goes, but computes
/// nothing: see Evaluator. Mismatched operands throw ErrorCode::invalid_model. Axes must not be negative.
class Builder {
 public:
  /// With `symbols`, checks and decisions that depend on a symbol's value record guards there. Without, as in a pass,
  /// operands are trusted to fit where their formulas cannot show it.
  explicit Builder(Symbols* symbols = nullptr) : symbols_{symbols} {}

  Dim dim(const Size& size) const { return {size, symbols_}; }
  Dims dims(const Sizes& sizes) const;
  Symbols* symbols() const { return symbols_; }
  const Program& program() const { return program_; }
  /// Adding a node invalidates the reference.
  const Node& operator[](Value value) const { return program_[value]; }
  Sizes shape(Value value) const { return program_[value].shape; }
  ElementType type(Value value) const { return program_[value].type; }
  std::int64_t rank(Value value) const { return std::ssize(program_[value].shape); }

  /// Sets Node::origins for the nodes added from now on.
  void set_origins(std::vector<int> origins) { origins_ = std::move(origins); }
  Program finish(std::vector<Value> outputs) &&;

  // The primitives.
  Value input(ElementType type, Sizes shape);
  /// A constant that is identified by a hash of its content.
  Value constant(const Tensor& data);
  /// A constant that is identified by its address, which avoids reading it. The model must own `data` for as long as
  /// the model lives.
  Value weight(const Tensor& data);
  Value iota(const Size& extent);
  /// An int64 scalar: a constant if `value` is fixed.
  Value size(const Size& value);
  /// The same for a vector.
  Value table(const Sizes& values);
  /// Broadcasts the operands as NumPy does.
  Value map(Function function, std::vector<Value> operands);
  Value cast(Value x, ElementType type);
  Value view(Value x, Sizes shape, Sizes strides, Size offset = 0);
  /// Negative amounts crop. `fill` has one element.
  Value pad(Value x, Sizes before, Sizes after, Value fill);
  Value concat(std::vector<Value> parts, std::int64_t axis);
  Value gather(Value data, Value indices, std::int64_t axis);
  /// `base` with its rows from `starts` up to `ends` along `axis` replaced by the first of `rows`, as many as fit.
  /// Those two are int64, and broadcast to the axes before `axis`. Each lies in [0, 2^30), and no end before its start.
  Value update(Value base, Value rows, Value starts, Value ends, std::int64_t axis, Tail tail);
  /// An empty reduction gives the function's identity: 0, 1, or the type's highest or lowest value (infinite for
  /// floats).
  Value reduce(Function function, Value x, Axes axes, bool keep_axes);
  Value contract(Value a, Value b);
  /// Stops constant folding at `x`, so that packed weights stay packed. Returns `x` itself if it is not constant.
  Value keep(Value x);
  /// Adds a call of the op, whose result has `type` and `shape`. Each operand must have at least one element.
  Value library_op(const LibraryOp& library_op, ElementType type, Sizes shape, std::vector<Value> operands,
                   Sizes parameters = {});
  /// Builds `node` again through the calls above, with new operands of the same shapes and types.
  Value rebuild(const Node& node, std::vector<Value> operands);

  // Shorthands.
  /// A constant of rank 0. For 64-bit integers beyond 2^53 use `constant`.
  Value scalar(ElementType type, double value);
  Value full(ElementType type, Sizes shape, double value);
  /// a * b as a term of a sum: Function::fused_mul for floats, which allows an FMA, and Function::mul for integers.
  Value product_term(Value a, Value b);
  Value reshape(Value x, Sizes shape);
  /// Result axis i is axis permutation[i] of x.
  Value transpose(Value x, const Axes& permutation);
  Value broadcast(Value x, Sizes shape);
  /// `count` elements along `axis`, from `start`, `step` apart; the step may be negative.
  Value slice(Value x, std::int64_t axis, const Size& start, const Size& count, std::int64_t step = 1);

 protected:
  // For passes that rewrite a program in place.
  /// Takes over `program`. References to nodes then stay valid until forget().
  void adopt(Program program);
  /// Empties the table of nodes to reuse. An existing node is reused again only after it is passed to share().
  void forget();
  /// Returns an equal node from that table if there is one. Otherwise enters `value` in it and returns `value`.
  Value share(Value value);

  Program program_;
  std::vector<int> origins_;

 private:
  /// The hash table's slot that holds the node with this key, or the free slot where it belongs.
  Value& entry_for(const Digest& key);
  /// Returns `x` in place of a view that would change nothing.
  Value unchanged(Value x);
  Value add(Node&& node);
  Value empty(ElementType type, Sizes shape);
  /// The formula as the guards so far simplify it.
  Size current(const Size& size) const;
  Sizes current(Sizes sizes) const;
  /// Decisions, which record a guard. Without symbols, they are true only if that is certain.
  bool is_equal(const Size& a, const Size& b) const;
  bool is_less(const Size& a, const Size& b) const;
  /// Checks, which record a guard. Without symbols, they are true if that is possible.
  bool may_be_equal(const Size& a, const Size& b) const;
  bool may_be_equal(const Sizes& a, const Sizes& b) const;
  Size checked_count(const Sizes& shape) const;
  std::string text_of(const Sizes& shape) const;
  Sizes common_shape(const Sizes& a, const Sizes& b) const;
  void check_bounds(Value source, const Sizes& shape, const Sizes& strides, const Size& offset) const;
  Value add_constant(const Tensor& data, Digest identity);
  Value add_map(Function function, ElementType type, std::vector<Value> operands);

  Symbols* symbols_;
  std::vector<Value> known_;  ///< A hash table of nodes, by key.
  bool keeps_references_ = false;
  std::vector<std::vector<Node>> outgrown_;
};

/// The result's shape under NumPy's broadcasting rules. Throws if the shapes are incompatible.
Dims broadcast_shapes(const Dims& a, const Dims& b);

/// Whether no symbol occurs in the node itself.
bool has_fixed_sizes(const Node& node);
/// The result of an empty reduction with `function`, as a scalar.
Tensor identity_of(Function function, ElementType type);

}  // namespace reprise::ir
