#include "graph/argument_check.hpp"

#include "core/error.hpp"
#include "module/type_check.hpp"

namespace reprise::detail {

void check_value(const Function& function, std::size_t number, ValueType wanted, ValueType given,
                 std::span<const std::byte> value) {
  const auto text = mismatch(wanted, given);
  if (!text) return;
  if (!is_integer(wanted) || !is_integer(given)) {
    fail(ErrorCode::invalid_argument, "argument {} of '{}' is {}", number, function.name(), *text);
  }
  // Only the signedness differs, so the value is valid if its top bit is clear.
  if ((value.back() & std::byte{0x80}) != std::byte{0}) {
    fail(ErrorCode::invalid_argument, "the value does not fit argument {} of '{}', which is {}", number,
         function.name(), *text);
  }
}

void check_memory(const Function& function, std::size_t number, const ParameterType& wanted, ValueType element) {
  if (const auto text = mismatch(wanted.value, value_type<void*>())) {
    fail(ErrorCode::invalid_argument, "argument {} of '{}' is {}", number, function.name(), *text);
  }
  if (const auto text = mismatch(wanted.pointee, element)) {
    fail(ErrorCode::invalid_argument, "argument {} of '{}' points at {}", number, function.name(), *text);
  }
}

}  // namespace reprise::detail
