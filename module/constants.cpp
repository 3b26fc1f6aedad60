#include "module/constants.hpp"

#include <algorithm>
#include <vector>

#include "driver/tokens.hpp"

namespace reprise {
namespace {

using Tokens = std::vector<std::string_view>;

/// Defined in src/driver/cuda/preamble.hpp.
constexpr std::string_view kTag = " __REPRISE_CONSTANT";

bool is_any(const Tokens& tokens, std::size_t at, std::initializer_list<std::string_view> texts) {
  return at < tokens.size() && std::ranges::count(texts, tokens[at]) > 0;
}

bool starts_declaration(const Tokens& tokens, std::size_t at) {
  while (is_any(tokens, at - 1, {"static", "inline"})) --at;
  return at == 0 || is_any(tokens, at - 1, {";", "{", "}", ">", ":"});
}

// Specialisations of variable templates are left out: with those tagged, NVRTC 13.0 crashes on some sources.
bool declares_constexpr_variable(const Tokens& tokens, std::size_t at) {
  for (int angles = 0; at < tokens.size(); ++at) {
    if (is_any(tokens, at, {"(", ";", "operator", "__device__", "__constant__"})) break;
    angles += static_cast<int>(tokens[at] == "<") - static_cast<int>(tokens[at] == ">");
    if (angles == 0 && is_any(tokens, at, {"=", "[", "{"})) return driver::is_word(tokens[at - 1]);
  }
  return false;
}

// A pointer to const can change, and any other name of a type might be a macro that hides the star.
bool declares_const_numbers(const Tokens& tokens, std::size_t at) {
  const std::size_t type = ++at;
  while (is_any(tokens, at,
                {"bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "size_t", "uint",
                 "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"}))
    ++at;
  if (at == type) return false;
  for (; at < tokens.size() && driver::is_word(tokens[at]) && is_any(tokens, at + 1, {"=", "[", "{"}); ++at) {
    for (; at < tokens.size() && !is_any(tokens, at, {",", ";"}); ++at) {
      if (is_any(tokens, at, {"(", "[", "{"})) at = driver::partner_of(tokens, at);
    }
    if (is_any(tokens, at, {";"})) return true;
  }
  return false;
}

}  // namespace

std::string tag_constants(std::string_view source) {
  const Tokens tokens = driver::tokens_outside_directives(source);
  std::string tagged;
  const char* copied = source.data();
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (!is_any(tokens, at, {"constexpr", "const"}) || !starts_declaration(tokens, at)) continue;
    if (!(tokens[at] == "const" ? declares_const_numbers : declares_constexpr_variable)(tokens, at)) continue;
    const char* end = tokens[at].data() + tokens[at].size();
    tagged.append(copied, end).append(kTag);
    copied = end;
  }
  return tagged.append(copied, source.data() + source.size());
}

}  // namespace reprise
