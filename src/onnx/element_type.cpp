#include "onnx/element_type.hpp"

#include <map>

#include "core/error.hpp"

namespace reprise::onnx {

std::optional<std::string> lacking_type(std::int64_t number) {
  static const std::map<std::int64_t, std::string_view> kLacking{
      {8, "string"},      {14, "complex64"}, {15, "complex128"}, {23, "float4e2m1"},
      {24, "float8e8m0"}, {25, "uint2"},     {26, "int2"}};
  if (const auto lacking = kLacking.find(number); lacking != kLacking.end()) return std::string{lacking->second};
  if (number > static_cast<std::int64_t>(ElementType::int4)) return fmt::format("number {}", number);
  return std::nullopt;
}

ElementType element_type_from(std::int64_t number, std::string_view owner) {
  if (number <= 0) fail(ErrorCode::invalid_model, "{} has no element type", owner);
  if (const auto lacking = lacking_type(number)) {
    fail(ErrorCode::unsupported, "{} has the element type {}, which is not supported", owner, *lacking);
  }
  return static_cast<ElementType>(number);
}

}  // namespace reprise::onnx
