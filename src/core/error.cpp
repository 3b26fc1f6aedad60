#include "reprise/error.hpp"

#include <utility>

namespace reprise {
namespace {

/// A name from a model may contain a zero byte, which would truncate what().
std::string without_zeros(const std::string& message) {
  std::string text;
  for (const char letter : message) text += letter == '\0' ? "\\x00" : std::string{letter};
  return text;
}

}  // namespace

Error::Error(ErrorCode code, const std::string& message, std::string call, std::string node)
    : std::runtime_error{without_zeros(message)}, code_{code}, call_{std::move(call)}, node_{std::move(node)} {}

}  // namespace reprise
