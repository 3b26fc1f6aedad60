#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "lowering/any_value.hpp"
#include "onnx/model.hpp"

namespace reprise::lowering {

class Engine;
struct Hardware;
struct Scope;

/// Throws ErrorCode::invalid_model: the model breaks the operator's rules.
template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::invalid_model, format, std::forward<Args>(args)...);
}

inline constexpr std::string_view kNotSupported = " is not supported";
/// Throws ErrorCode::unsupported: the model is valid, but uses the feature that `what` names.
[[noreturn]] void unsupported(std::string_view what);

/// Throws ErrorCode::unsupported if `amount` exceeds `limit`. `what` names the things counted.
void require_within(double amount, std::int64_t limit, std::string_view what);
void require_within(const Dim& amount, std::int64_t limit, std::string_view what);

/// The most iterations that may be unrolled.
inline constexpr std::int64_t kMaxSteps = 2048;
/// The most entries in a table that the host makes for an operator.
inline constexpr std::int64_t kMaxTable = std::int64_t{1} << 24;

/// An operator's view of the node being lowered: its inputs, attributes and outputs. Asking for something that is
/// missing, or of the wrong kind, throws.
class Call {
 public:
  Call(Engine& engine, const Scope& scope, const onnx::Node& node, std::vector<std::optional<AnyValue>> inputs);

  /// The version of the standard operator set.
  std::int64_t opset() const;
  const Limits& limits() const;
  const Hardware& hardware() const;

  std::size_t input_count() const { return inputs_.size(); }
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input]; }
  Expr operator[](std::size_t input) const;
  /// An input that may be absent.
  std::optional<Expr> given(std::size_t input) const {
    return has(input) ? std::optional{(*this)[input]} : std::nullopt;
  }
  /// For an operator that also takes sequences or optionals.
  const AnyValue& any(std::size_t input) const;
  /// The same node with other inputs.
  Call with_inputs(const std::vector<std::optional<Expr>>& inputs) const {
    return {engine_, scope_, node_, {inputs.begin(), inputs.end()}};
  }
  /// The inputs from number `first` on.
  Results inputs(std::size_t first = 0) const;
  /// Input `input`, which must have `rank` axes.
  Expr ranked(std::size_t input, std::int64_t rank) const;
  std::size_t output_count() const { return node_.outputs.size(); }
  bool wants(std::size_t output) const { return output < node_.outputs.size() && !node_.outputs[output].empty(); }

  // Attributes. Without a fallback they are required.
  const onnx::Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  /// An integer from 1 to 2^31.
  std::int64_t count(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name) const;
  /// One of `choices`, by default the first.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  ElementType type(std::string_view name, std::optional<ElementType> fallback = {}) const;
  Ints integers(std::string_view name, const std::optional<Ints>& fallback = {}) const;
  /// Empty if absent, as is `texts`.
  std::vector<float> numbers(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;

  // Values that the host needs during lowering, such as shapes. If one depends on data, the plan is cut here and the
  // value is read back from the device in every run.
  Tensor known(Expr x) const;
  Ints known_integers(Expr x) const;
  std::vector<double> known_numbers(Expr x) const;
  std::int64_t known_integer(Expr x) const;
  /// Integers that decide a shape. Unlike the above, these do not tie the plan to this run's values: shape arithmetic
  /// gives formulas, and a number from an input or from data gives a new symbol. Use them for extents, offsets, pads
  /// and counts, and the above for axes and for what chooses between lowerings.
  Dims known_dims(Expr x) const;
  Dim known_dim(Expr x) const;
  /// A number that only spares work, such as how much of a buffer is in use. Nothing unless it lies in [0, most] and
  /// the host can follow it for free. Taken from an input, it needs no plan for each bucket.
  std::optional<Dim> dim_if_free(Expr x, const Dim& most) const;
  /// Like list(), through known_dims().
  std::optional<Dims> dim_list(std::string_view name, std::size_t input) const;
  /// A list that older operator sets give as the attribute `name`, and newer ones as an input.
  std::optional<Ints> list(std::string_view name, std::size_t input) const;

  Expr constant(const Tensor& data) const;
  /// Like constant(), for a tensor that the model owns, whose content then need not be hashed.
  Expr weight(const Tensor& data) const;
  Expr table(const Ints& values) const;
  /// An int64 vector, which is a constant if every Dim is fixed. It is for a few numbers, such as a shape.
  Expr dim_table(const Dims& values) const;
  Expr table(const std::vector<double>& values, ElementType type) const;
  Expr full(ElementType type, const Dims& shape, double value) const;
  Expr iota(const Dim& extent) const;

  /// A loop's body. From the iteration number (an int64 scalar) and the loop-carried states, it returns the new states
  /// followed by its rows: the per-iteration outputs, which ONNX calls scan outputs.
  using Body = std::function<Results(Expr step, const Results& states)>;
  /// Lowers a loop of at least one iteration, whose body is compiled once. Returns the final states, then each row
  /// output stacked along a new first axis. `body` must keep the states' shapes, and from outside may read only weights
  /// and `reads`.
  Results repeat(const Dim& steps, const Results& states, const Results& reads, const Body& body) const;

  /// Lowers the subgraph in the attribute `name`.
  AnyValues run(std::string_view name, const AnyValues& arguments) const;
  const onnx::Graph& graph(std::string_view name) const;
  /// The tensors of enclosing graphs that the subgraph in the attribute `name` reads, those in sequences included.
  Results captures(std::string_view name) const;
  /// What a subgraph of this node would capture under this name.
  std::optional<AnyValue> captured(const std::string& name) const;
  Engine& engine() const { return engine_; }

 private:
  template <class T>
  T get(std::string_view name, std::string_view kind, const std::optional<T>& fallback = {}) const;

  Engine& engine_;
  const Scope& scope_;
  const onnx::Node& node_;
  std::vector<std::optional<AnyValue>> inputs_;
};

}  // namespace reprise::lowering
