#include "lowering/any_value.hpp"

#include <array>

#include "core/error.hpp"

namespace reprise::lowering {
namespace {

template <class Kind>
const Kind& of_kind(const AnyValue& value, std::string_view wanted) {
  constexpr std::array kKindNames{"a tensor", "a sequence", "an empty optional"};
  if (const auto* found = std::get_if<Kind>(&value)) return *found;
  fail(ErrorCode::invalid_model, "{} stands where {} is needed", kKindNames.at(value.index()), wanted);
}

}  // namespace

Expr as_tensor(const AnyValue& value) { return of_kind<Expr>(value, "a tensor"); }
const Sequence& as_sequence(const AnyValue& value) { return of_kind<Sequence>(value, "a sequence"); }

Results as_tensors(const AnyValues& values) {
  Results tensors;
  tensors.reserve(values.size());
  for (const AnyValue& value : values) tensors.push_back(as_tensor(value));
  return tensors;
}

void add_parts(const AnyValue& value, Results& parts) {
  if (const auto* tensor = std::get_if<Expr>(&value)) parts.push_back(*tensor);
  const auto* sequence = std::get_if<Sequence>(&value);
  if (sequence == nullptr) return;
  for (const Stack& each : *sequence) {
    parts.push_back(each.items);
    if (each.shapes) parts.push_back(*each.shapes);
  }
}

}  // namespace reprise::lowering
