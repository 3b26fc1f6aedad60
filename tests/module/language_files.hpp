#pragma once

#include <string>
#include <string_view>

#include "core/file.hpp"
#include "module/bytes.hpp"

namespace reprise::test {

/// The source of a file in tests/module/language, with its own line numbers.
inline std::string language_file(const std::string& name) {
  const auto text = [](const std::string& file) {
    return std::string{text_of(map_file(LANGUAGE_FOLDER "/" + file + ".hip").bytes)};
  };
  return text("checks") + "#line 1 \"" + name + ".hip\"\n" + text(name);
}

}  // namespace reprise::test
