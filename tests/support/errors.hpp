#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "reprise/error.hpp"

namespace reprise::testing {

/// Whether `action` throws an Error with this code and with `words` in its message.
inline ::testing::AssertionResult throws(ErrorCode code, std::string_view words, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code && std::string_view{error.what()}.find(words) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "threw code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "did not throw";
}

}  // namespace reprise::testing
