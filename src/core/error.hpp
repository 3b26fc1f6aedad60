#pragma once

#include <fmt/core.h>

#include "reprise/error.hpp"

namespace reprise {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error{code, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace reprise
