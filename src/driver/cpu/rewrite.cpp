#include "driver/cpu/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <vector>

namespace reprise::driver::cpu {
namespace {

struct Token {
  std::string_view gap;  ///< The space and the directives before it.
  std::string text;
};

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

/// Only words, brackets and literals matter here, so any other character is a token of its own.
std::size_t token_end(std::string_view source, std::size_t start) {
  std::size_t at = start + 1;
  const char first = source[start];
  if (first == '"' && start > 0 && source[start - 1] == 'R') {
    const std::string closer = fmt::format("){}\"", source.substr(at, source.find('(', at) - at));
    return std::min(source.find(closer, at), source.size()) + closer.size();
  }
  if (first == '"' || first == '\'') {
    while (at < source.size() && source[at] != first && source[at] != '\n') at += source[at] == '\\' ? 2 : 1;
    return at + 1;
  }
  const bool is_number = std::isdigit(static_cast<unsigned char>(first)) != 0;
  while (is_word(first) && at < source.size() && (is_word(source[at]) || (is_number && source[at] == '\''))) ++at;
  return at;
}

std::vector<Token> split(std::string_view source) {
  std::vector<Token> tokens;
  for (std::size_t gap = 0, at = 0; at < source.size();) {
    if (source[at] == '#') {
      at = source.find('\n', at);
    } else if (std::isspace(static_cast<unsigned char>(source[at])) != 0) {
      ++at;
    } else {
      const std::size_t end = token_end(source, at);
      tokens.push_back({source.substr(gap, at - gap), std::string{source.substr(at, end - at)}});
      gap = at = end;
    }
  }
  return tokens;
}

/// Source that is not valid is left for the compiler to explain.
class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : tokens_{split(source)} {}

  std::string run() {
    for (std::size_t at = 0, statement = 0; at < tokens_.size(); ++at) {
      if (is(at, "__global__")) rewrite_kernel(statement, at);
      if (is(at, "__shared__")) rewrite_shared(statement, at);
      if (is(at, ";") || is(at, "{") || tokens_[at].text.starts_with('}')) statement = at + 1;
    }
    std::string text;
    for (const Token& token : tokens_) text.append(token.gap).append(token.text);
    return text + '\n';
  }

 private:
  bool is(std::size_t at, std::string_view text) const { return at < tokens_.size() && tokens_[at].text == text; }

  std::size_t closer_of(std::size_t opener, std::string_view closing) const {
    std::size_t at = opener;
    for (int depth = 0; at < tokens_.size(); ++at) {
      depth += static_cast<int>(is(at, tokens_[opener].text)) - static_cast<int>(is(at, closing));
      if (depth == 0) break;
    }
    return at;
  }

  /// Removes `__launch_bounds__(...)` and returns what was in the brackets.
  std::string take_bounds(std::size_t keyword) {
    const std::size_t closer = closer_of(keyword + 1, ")");
    std::string bounds;
    for (std::size_t at = keyword; at <= closer && closer < tokens_.size(); ++at) {
      if (at > keyword + 1 && at < closer) bounds += (tokens_[at].gap.empty() ? "" : " ") + tokens_[at].text;
      tokens_[at].text.clear();
    }
    return bounds;
  }

  void rewrite_kernel(std::size_t statement, std::size_t keyword) {
    tokens_[keyword].text = "__attribute__((noinline))";
    std::string name;
    std::string bounds;
    bool is_template = false;
    std::size_t at = statement;
    for (; at < tokens_.size() && !is(at, "{") && !is(at, ";"); ++at) {
      is_template = is_template || is(at, "template");
      if (!is(at + 1, "(")) continue;
      if (is(at, "__launch_bounds__")) {
        bounds = take_bounds(at);
      } else {
        if (name.empty() && !is(at, "__attribute__")) name = tokens_[at].text;
        at = closer_of(at + 1, ")");
      }
    }
    if (!is(at, "{") || is_template || name.empty()) return;
    const std::size_t end = closer_of(at, "}");
    if (end == tokens_.size()) return;
    tokens_[end].text +=
        fmt::format(" static ::__reprise::Registration<&{}> __reprise_kernel_{}{{{}}};", name, end, bounds);
  }

  // A host thread runs one block at a time.
  void rewrite_shared(std::size_t statement, std::size_t keyword) {
    tokens_[keyword].text = "thread_local";
    bool is_dynamic = false;
    bool is_named = false;
    std::size_t at = statement;
    for (; at < tokens_.size() && !is(at, ";"); ++at) {
      if (is(at, "extern")) {
        tokens_[at].text = "static";
        is_dynamic = true;
      } else if (is_dynamic && !is_named && is(at + 1, "[") && is(at + 2, "]")) {
        tokens_[at].text = fmt::format("(*const {})", tokens_[at].text);
        tokens_[at + 1].text = tokens_[at + 2].text = "";
        is_named = true;
      }
    }
    if (is_named && at < tokens_.size()) tokens_[at - 1].text += " = ::__reprise::DynamicShared{}";
  }

  std::vector<Token> tokens_;
};

}  // namespace

std::string rewrite(std::string_view preprocessed) { return Rewriter{preprocessed}.run(); }

}  // namespace reprise::driver::cpu
