#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "lowering/expr.hpp"

/// ONNX's sequences and optionals exist only here, during lowering. The IR sees the tensors in them.
namespace reprise::lowering {

using Results = std::vector<Expr>;

/// Neighbouring tensors of a sequence, stacked along a new first axis. Their number may be a symbol, but is never 0.
struct Stack {
  Expr items;
  /// The tensors' axes along which they differ, as bits. There `items` is padded to the longest.
  std::uint64_t ragged_axes = 0;
  std::optional<Expr> shapes{};  ///< With ragged axes: each tensor's own extents, as int64 [tensors, rank].
};

using Sequence = std::vector<Stack>;

/// An optional that is empty. One that is not is just its element.
struct NoValue {};

using AnyValue = std::variant<Expr, Sequence, NoValue>;
using AnyValues = std::vector<AnyValue>;

/// These throw ErrorCode::invalid_model for a value of another kind.
Expr as_tensor(const AnyValue& value);
Results as_tensors(const AnyValues& values);
const Sequence& as_sequence(const AnyValue& value);

/// Adds the IR's values that `value` consists of to `parts`.
void add_parts(const AnyValue& value, Results& parts);

}  // namespace reprise::lowering
