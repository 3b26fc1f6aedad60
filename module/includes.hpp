#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reprise/module.hpp"

namespace reprise {

/// A source with all that it includes, as a run-time compiler takes them.
struct SourceFiles {
  std::string main;
  std::vector<std::string> header_names;
  std::vector<std::string> headers;
  /// False if some #include is left for the compiler to find. The result then depends on other files, and cannot be
  /// cached.
  bool is_complete = true;
};

/// Which of the headers that hipRTC has built in a source gets.
enum class BuiltIns { as_included, all };

/// Finds the headers and points each #include at its copy, so that all three compilers search alike and read just what
/// the cache's key covers. Every text starts with a #line that gives its own name, and the compiler's `preamble` and
/// the options' defines come before the source.
///
/// Conditions are not evaluated: a header that is not found is an error only if the compiler reaches its #include.
SourceFiles gather_includes(std::string_view source, const CompileOptions& options,
                            BuiltIns built_ins = BuiltIns::as_included, std::string_view preamble = {});

}  // namespace reprise
