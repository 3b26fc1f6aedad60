#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lowering/call.hpp"

namespace reprise::lowering {

/// The newest version of the standard operator set that is implemented.
inline constexpr std::int64_t kNewestOpset = 29;
/// For Operator::most_inputs: any number.
inline constexpr std::size_t kVariadic = -1;

/// The operator sets in which an operator is listed. Only an operator that ONNX has removed needs a `last`.
struct OpsetRange {
  constexpr OpsetRange(std::int64_t from, std::int64_t to = kNewestOpset) : first{from}, last{to} {}

  std::int64_t first;
  std::int64_t last;
};

/// One row of an operator table: {name, first operator set, types, most inputs, lowering function, optional check}.
/// One function lowers every version of the operator. It returns an Expr for one output, Results for several, or
/// AnyValues if they may be sequences or optionals.
struct Operator {
  /// Throws for attributes or outputs that cannot be lowered. It also runs when a model is opened, before any shape is
  /// known, so it must not read the inputs.
  using Check = void (*)(const Call&);

  constexpr Operator(std::string_view called, OpsetRange versions, std::string_view data_types, std::size_t inputs,
                     Expr (*lower)(const Call&), Check first = nullptr)
      : name{called}, opsets{versions}, types{data_types}, most_inputs{inputs}, one{lower}, check{first} {}
  constexpr Operator(std::string_view called, OpsetRange versions, std::string_view data_types, std::size_t inputs,
                     Results (*lower)(const Call&), Check first = nullptr)
      : name{called}, opsets{versions}, types{data_types}, most_inputs{inputs}, many{lower}, check{first} {}
  constexpr Operator(std::string_view called, OpsetRange versions, std::string_view data_types, std::size_t inputs,
                     AnyValues (*lower)(const Call&), Check first = nullptr)
      : name{called}, opsets{versions}, types{data_types}, most_inputs{inputs}, any{lower}, check{first} {}

  std::string_view name;  ///< "Add", or "com.microsoft.Gelu" outside the standard domain.
  // `reprise ops` lists these two, and the tests run every combination of them. Lowering enforces only "f8".
  OpsetRange opsets;
  std::string_view types;  ///< The element types of its data, such as "f16,f32".
  std::size_t most_inputs;
  Expr (*one)(const Call&) = nullptr;
  Results (*many)(const Call&) = nullptr;
  AnyValues (*any)(const Call&) = nullptr;
  Check check = nullptr;
};

/// The rows that one source file defines.
using Family = std::span<const Operator>;

/// The node's operator, spelled as in Operator::name.
std::string operator_name(const onnx::Node& node);

/// The operators that the engine may use, by name.
class OperatorTable {
 public:
  using Rows = std::map<std::string_view, const Operator*>;

  /// The rows must outlive the table. Two rows with one name throw ErrorCode::internal.
  OperatorTable(std::initializer_list<Family> families);

  const Rows& rows() const { return rows_; }
  /// In alphabetical order.
  std::vector<std::string_view> names() const;

  /// The node's row. Throws if there is none, if the node has too many inputs, or if the row's check refuses the node.
  const Operator& check(const onnx::Node& node, const Call& call) const;
  /// Checks the node, then lowers it.
  AnyValues apply(const onnx::Node& node, const Call& call) const;

 private:
  Rows rows_;
};

}  // namespace reprise::lowering
