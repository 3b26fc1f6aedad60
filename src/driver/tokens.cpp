#include "driver/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace reprise::driver {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

std::size_t past(std::string_view text, std::string_view closer, std::size_t from) {
  const std::size_t at = text.find(closer, from);
  return at == kNowhere ? text.size() : at + closer.size();
}

}  // namespace

bool is_word(std::string_view token) { return !token.empty() && is_in_word(token[0]); }

std::size_t token_end(std::string_view text, std::size_t start) {
  const std::string_view rest = text.substr(start);
  const char first = rest[0];
  std::size_t at = start + 1;
  if (rest.starts_with("//")) return past(text, "\n", at);
  if (rest.starts_with("/*")) return past(text, "*/", at + 1);
  if (first == '"' && start > 0 && text[start - 1] == 'R') {
    return past(text, fmt::format("){}\"", text.substr(at, text.find('(', at) - at)), at);
  }
  if (first == '"' || first == '\'') {
    while (at < text.size() && text[at] != first && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
    return std::min(at + 1, text.size());
  }
  const bool is_number = std::isdigit(static_cast<unsigned char>(first)) != 0;
  while (is_in_word(first) && at < text.size() && (is_in_word(text[at]) || (is_number && text[at] == '\''))) ++at;
  return at;
}

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (std::size_t at = 0; at < text.size();) {
    if (std::isspace(static_cast<unsigned char>(text[at])) != 0) {
      ++at;
      continue;
    }
    const std::string_view token = text.substr(at, token_end(text, at) - at);
    if (!token.starts_with("//") && !token.starts_with("/*")) tokens.push_back(token);
    at += token.size();
  }
  return tokens;
}

std::vector<std::string_view> tokens_outside_directives(std::string_view text) {
  std::vector<std::string_view> tokens;
  std::size_t resume = 0;
  for (const std::string_view token : tokens_of(text)) {
    const auto at = static_cast<std::size_t>(token.data() - text.data());
    if (at < resume) continue;
    if (token != "#") {
      tokens.push_back(token);
      continue;
    }
    resume = past(text, "\n", at);
    while (resume < text.size() &&
           (text.substr(0, resume).ends_with("\\\n") || text.substr(0, resume).ends_with("\\\r\n")))
      resume = past(text, "\n", resume);
  }
  return tokens;
}

std::size_t partner_of(const std::vector<std::string_view>& tokens, std::size_t bracket) {
  constexpr std::string_view kPairs = "()[]{}";
  const std::size_t kind = bracket < tokens.size() ? kPairs.find(tokens[bracket][0]) : kNowhere;
  if (kind == kNowhere) return tokens.size();
  int depth = 0;
  for (std::size_t at = bracket; at < tokens.size(); kind % 2 == 0 ? ++at : --at) {
    depth += static_cast<int>(tokens[at][0] == kPairs[kind]) - static_cast<int>(tokens[at][0] == kPairs[kind ^ 1]);
    if (depth == 0) return at;
  }
  return tokens.size();
}

}  // namespace reprise::driver
